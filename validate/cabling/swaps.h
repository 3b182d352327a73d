/* Names swapped cables, which takes the findings of two ports and often of two hosts. */
#pragma once

#include "inventory/finding.h"

typedef struct {
    const char *host;
    GPtrArray *findings;
} HostFindings;

/* Where two `cabling.wrong-port` findings each see what the other expects, makes both `cabling.swapped`. */
void swaps_name(const HostFindings *hosts, guint count);
