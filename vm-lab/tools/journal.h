/* The journal of a simulated system: the kernel's log, and what is kept of the boot before. Call with the
 * machine locked. */
#pragma once

#include "vm-lab/lab.h"

/* Call as the installed system stops. Only a shutdown that it heard of is clean. */
void journal_end_boot(Machine *machine, bool cleanly);

/* dmesg.txt, last-boot.txt and last-boot-dmesg.txt; NULL for any other file. */
char *answers_journal(const Machine *machine, const char *file, int *status);
