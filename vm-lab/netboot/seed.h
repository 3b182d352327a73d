/* What cloud-init makes of a NoCloud seed: the first user and its keys, the instance id, and the network. */
#pragma once

#include "vm-lab/lab.h"

/* A file that cannot be read leaves its part out, so that the system has no user or no address. Call with the
 * machine locked. */
System *seed_make_system(const Machine *machine, const Drive *root, const char *user_data,
                         const char *meta_data, const char *network_config);
