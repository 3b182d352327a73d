/* What can be made to go wrong with a machine, and put right again. */
#pragma once

#include "vm-lab/lab.h"

/* Most faults are only a flag that the BMC or the machine looks at. */
typedef struct {
    const char *name, *value, *meaning;
    bool (*apply)(Machine *machine, const char *value, bool present, GError **error);
    const char *pattern; /* that the whole value must match */
} Fault;

/* Ends with an empty row. */
extern const Fault machine_faults[];

/* Injects the fault, or repairs it, or repairs "all". `value` may be NULL. It locks the machines concerned.
 */
bool fault_set(Machine *machine, const char *name, const char *value, bool present, GError **error);

/* Gives this many healthy simulated machines one fault each. The same seed gives the same faults. */
void faults_scatter(Lab *lab, guint seed, guint count);

/* A line of help for each row of a table. */
char *faults_describe(const Fault *table);
