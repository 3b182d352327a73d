/* Plays the erases of templates/netboot/ramdisk-erase.sh. A simulated drive has no bytes, so no marks are
 * written. */
#pragma once

#include "vm-lab/netboot/netboot.h"

/* Starts the erase that the variables name, unless it has begun. Call it with the machine locked. */
void erase_start(Netboot *netboot, const json_t *variables);
