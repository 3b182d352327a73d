/* What the tools of a simulated machine print, beyond its ports and disks. Call with the machine locked. */
#pragma once

#include "vm-lab/machine/faults.h"

/* Each gives the output of the probe's section of this name, or NULL if that is not one of its own.
 * *status is the tool's exit status, and starts as 0. */
char *answers_gpu(const Machine *machine, const char *file, int *status);
char *answers_host(const Machine *machine, const char *file, int *status);
char *answers_load(const Machine *machine, const char *file, int *status);

/* The first version that the platform allows under this key, with its wildcards filled in; or the usual one.
 */
char *platform_version(const Machine *machine, const char *key, const char *usual);

/* The `apply` of a fault that a VM cannot have. */
bool simulated_only(Machine *machine, const char *value, bool present, GError **error);

/* Each ends with an empty row. */
extern const Fault gpu_faults[], host_faults[], load_faults[];
