/* What can be made to go wrong with a machine, and put right again. */
#pragma once

#include "vm-lab/lab.h"

/* Injects the fault, or repairs it. `value` may be NULL. It locks the machines concerned. */
bool fault_set(Machine *machine, const char *name, const char *value, bool present, GError **error);

/* A line of help for each fault. */
char *faults_describe(void);
