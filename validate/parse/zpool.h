/* The output of `zpool status`. */
#pragma once

#include "base/common.h"

typedef struct {
    char *name, *state;
    char *data_errors; /* the text of its last line; NULL when the output stops before that */
    int members;       /* devices that hold its data: no logs, caches or spares */
    GString *unwell;   /* the devices that are not online, each with its state */
    GString *erring;   /* those that count errors, each with its counts */
} Zpool;

GPtrArray *zpool_parse(const char *text);
