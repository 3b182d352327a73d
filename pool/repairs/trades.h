/* For each finding code: which part it is about, and who can act on its remedy. */
#pragma once

#include "base/common.h"

/* In the order that a host's repair prefers them. */
#define TRADE_NAMES "vendor", "technician", "operator"
typedef enum { TRADE_VENDOR, TRADE_TECHNICIAN, TRADE_OPERATOR } Trade;

typedef enum {
    STANDS_ALONE,
    FOLLOWS_CARD, /* a faulty GPU, NIC or drive of the host explains it */
    FOLLOWS_ANY,  /* any other repair of the host does, as it is switched off and opened for that */
} Follows;

typedef struct {
    const char *codes; /* a pattern, as for fnmatch with FNM_EXTMATCH */
    const char *part;
    Trade who;
    Follows follows;
} Work;

const Work *work_for(const char *code);
