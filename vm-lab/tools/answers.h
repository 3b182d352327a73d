/* What a simulated machine's tools would print. There is no shell: it knows `date`, and it answers a probe
 * script section by section, going by each section's file name. */
#pragma once

#include "vm-lab/lab.h"

/* NULL for a command that it does not know. Call with the machine locked. */
char *answer_command(Machine *machine, const char *command, const char *input);
