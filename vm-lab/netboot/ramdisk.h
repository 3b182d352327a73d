/* Answers the functions of templates/netboot/ramdisk-disk.sh on a simulated machine. There is no shell: it
 * reads the variables that a script sets and the functions that it calls, and prints what the built-in script
 * would. */
#pragma once

#include "vm-lab/netboot/netboot.h"

/* NULL for input that is no such script. Call with the machine locked. */
char *ramdisk_answer(Netboot *netboot, const char *script);
