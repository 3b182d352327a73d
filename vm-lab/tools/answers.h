/* What a simulated machine's tools would print. There is no shell: it knows `date`, and it answers a probe
 * script section by section, going by each section's file name. The functions of flows.sh and fabric.sh go by
 * their arguments. */
#pragma once

#include "vm-lab/lab.h"

/* What a command prints, and its exit status. */
typedef struct {
    GString *out, *err;
    int status;
} Reply;

/* NULL for a command that it does not know. Call with the machine locked; that is undone while it waits for a
 * flow. */
char *answer_command(Machine *machine, const char *command, const char *input);

/* Appends what the shell function `section` of templates/probe/sections.sh prints for one command. */
void answer_section(GString *stream, const char *boundary, const char *name, const char *output, int status,
                    const char *errors);

/* What lsblk prints, in the system or in a ramdisk. */
char *answers_block_devices(const Machine *machine);
