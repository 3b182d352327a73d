/* Releasing a machine, which gives up its system and may make MAAS erase its disks. */
#pragma once

#include "provision/maas/machine.h"

/* Asks for the release, or waits for the one that is under way. */
Outcome release_machine(Task *task, const json_t *machine);

/* Stops the task with what MAAS's events say of a release that has failed. */
Outcome release_report_failure(Task *task);

/* Stops a host whose release would be refused. It is for the moment before the shutdown, since the host may
 * have waited long after it was claimed. */
Outcome release_check(Task *task);
