/* The pool, in the formats that other programs read. */
#pragma once

#include "cli/writers/output.h"

typedef struct {
    const char *name;
    TextWriter write; /* of a result of provision/views/pool.h */
    bool has_all_hosts, has_switches;
} Export;

/* NULL gives the plain list. */
const Export *export_find(const char *name, GError **error);
