/* Following an operation of MAAS's on a machine, from its start to its failure or end. */
#pragma once

#include "provision/maas/machine.h"

/* Whether MAAS drives the host's BMC. It can only ask for PXE, so it never drives one that boots by HTTP. */
bool maas_owns_power(const Task *task);

/* Call before asking MAAS for something that may boot the machine. */
void follow_begin(Task *task);

/* Waits while MAAS works on the machine, network-booting it where power is ours. Never OUTCOME_DONE. */
Outcome follow_machine(Task *task, const json_t *machine, const char *for_what, double limit,
                       Code timeout_code);

/* After an operation has failed: OUTCOME_DONE when another try may help. Otherwise it stops the task with
 * MAAS's event and the end of the failed script's log. */
Outcome follow_retry_once(Task *task, Status failed_in, Code code);

/* MAAS's own words for the machine's last failure. */
char *follow_last_error(Task *task);
