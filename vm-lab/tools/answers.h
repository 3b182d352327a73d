/* What a simulated machine's tools would print. There is no shell: it knows `date`, and it answers a probe
 * script section by section, going by each section's file name. */
#pragma once

#include "vm-lab/lab.h"

/* NULL for a command that it does not know. Call with the machine locked. */
char *answer_command(Machine *machine, const char *command, const char *input);

/* Appends what the shell function `section` of templates/probe/sections.sh prints for one command. */
void answer_section(GString *stream, const char *boundary, const char *name, const char *output, int status,
                    const char *errors);

/* What lsblk prints, in the system or in a ramdisk. */
char *answers_block_devices(const Machine *machine);
