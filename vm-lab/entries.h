/* Reads the lab file's `hosts` into machines, with the faults that they start with. */
#pragma once

#include "base/node.h"
#include "vm-lab/lab.h"

#define MAX_MACHINES 16384

/* Gives the faults that they start with, which are injected once the lab has its fabric. */
GPtrArray *entries_read(Lab *lab, Problems *problems, const Node *hosts);
void entries_inject_faults(Problems *problems, const GPtrArray *faults);
