/* What can be made to go wrong with a machine, and put right again. */
#pragma once

#include "vm-lab/lab.h"

/* Injects the fault, or repairs it, or repairs "all". `value` may be NULL. It locks the machines concerned.
 */
bool fault_set(Machine *machine, const char *name, const char *value, bool present, GError **error);

/* Gives this many healthy simulated machines one fault each. The same seed gives the same faults. */
void faults_scatter(Lab *lab, guint seed, guint count);

/* A line of help for each fault. */
char *faults_describe(void);
