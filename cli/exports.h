/* The pool, in the formats that other programs read. */
#pragma once

#include "cli/output.h"

typedef struct {
    const char *name;
    TextWriter write; /* of a result of provision/offer.h */
    bool has_all_hosts, has_switches;
} Export;

/* NULL gives the plain list. */
const Export *export_find(const char *name, GError **error);
