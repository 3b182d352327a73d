/* What MAAS tells its installer of a machine's disks, and what the installer makes of that. */
#pragma once

#include "vm-lab/maas/region.h"

/* The disks of the storage configuration, as YAML. Every one is wiped, and is named by model and serial. */
char *curtin_config(const MaasNode *node);

/* The drive with the shortest name under /dev/disk/by-id that contains the block's serial; NULL for none. */
Drive *curtin_find_drive(const Machine *machine, const Block *block);
