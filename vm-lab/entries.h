/* Reads the lab file's `hosts` into machines, with the faults that they start with. */
#pragma once

#include "base/node.h"
#include "vm-lab/lab.h"

#define MAX_MACHINES 16384

void entries_read(Lab *lab, Problems *problems, const Node *hosts);
