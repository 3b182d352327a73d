/* A port's transceiver and bit errors, from `mlxlink -m -c`, as JSON or as text, or from `ethtool -m`. */
#pragma once

#include "base/common.h"

#define MODULE_MAX_LANES 16

/* Any figure that the tool does not give is NAN, and so fails every comparison. */

/* The light in one direction, in dBm. */
typedef struct {
    double lanes[MODULE_MAX_LANES];
    int count;
    double low, high, low_warning; /* the module's own limits */
} Light;

/* Since the port's counters were last cleared. */
typedef struct {
    double ratio, errors;
} BitErrors;

typedef struct {
    bool is_down;
    bool lacks_light; /* a copper cable, or a module that measures nothing */
    int width;        /* the link's electrical lanes; 0 when it is not told */
    double temperature, temperature_limit;
    Light received, sent;
    BitErrors raw, effective, symbol; /* before error correction, after it, and after retransmission */
    bool has_bad_signal;              /* in the opinion of the adapter's firmware */
} Module;

/* The format is told from the text. Fails when the text describes neither a link nor a module, or when
 * mlxlink reports an error; `module` then has what could be read. */
bool module_parse(const char *text, Module *module, GError **error);
