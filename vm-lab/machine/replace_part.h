/* A technician's visit: the machine is switched off, and gets a new part. */
#pragma once

#include "vm-lab/lab.h"

/* `part` is "board", "nic", "drive" or "gpu". `which` is a port or a drive's serial; NULL means the first. It
 * locks the machine. */
bool replace_part(Machine *machine, const char *part, const char *which, GError **error);
