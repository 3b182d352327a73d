/* What MAAS said of a machine before an install took it, and the way back there. */
#pragma once

#include "provision/maas/machine.h"

/* Makes the machine the host's. At first sight it notes what it was like, unless this install made it. */
void takeover_begin(Task *task, const json_t *machine);

/* Deletes the machine from MAAS, and forgets it. */
Outcome takeover_delete(Task *task, const char *intent);

/* Asks once. The machine must be read again afterwards, and is New if it worked. */
Outcome takeover_abort(Task *task);
