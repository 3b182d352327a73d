/* Runs take turns at an interface. */
#pragma once

#include "base/common.h"

/* Waits until no other run installs over the interface, and says on stderr whom it waits for. Gives a
 * descriptor that holds the turn until it is closed, or -1.
 *
 * Call it with the stop signals blocked. One of them ends the wait, with ERR_CANCELLED. */
int interface_lock_take(const char *interface, GError **error);
