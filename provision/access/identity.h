/* The gate before every write: the BMC, the system at the host's address, the installer's record and the
 * ledger must all mean one machine.
 *
 * bmc_connection.c compares the BMC with the ledger at every contact. The rest is compared here, once in a
 * run. The dispatcher puts every intent through the gate, so a step need call it only to pass it earlier. */
#pragma once

#include "provision/options.h"

Outcome identity_confirm(Task *task);

/* Stops the task when the ledger holds another SSH key, unless the system with that key has been released and
 * none deployed since. What answers then is the installer's own. */
Outcome identity_check_key(Task *task, const Ssh *ssh);

/* From now on the gate passes only the machine that the operator was shown under this label. */
void identity_hold_to(Task *task, const char *label);

/* The gate is to be passed again, since the host has been unlocked. */
void identity_doubt(Task *task);

/* The gate for a machine that is not the one on record, and is to be accepted in its place. `seen` is what
 * its BMC gave in `system`; both are NULL for a host without one. It also accepts a new SSH key, which it
 * gives in *key. It changes nothing in the record. */
Outcome identity_confirm_new(Task *task, const json_t *system, Hardware *seen, char **key);

/* Stops the task when the BMC's machine, which the host has yet to be bound to, is known to be another's. */
Outcome identity_check_first(Task *task, const Hardware *seen);

/* Keeps what a host's own system says of its machine. */
void identity_see_system(Task *task, const char *serial, const char *uuid);
