/* Whose boot a host is in, and whether its system is still on its way up.
 *
 * `up` may cut the power only of a boot that an install of ours started. The record keeps the time of that
 * start as the BMC gives it, so a later run can tell that somebody has restarted the host since. With a BMC
 * that gives no such time, a boot stays ours only until its install fails, or for timeouts.boot after a
 * crash. */
#pragma once

#include "provision/engine/task.h"

/* Call before the intent of whatever starts the host. */
void boots_begin(Task *task);

/* Brings the record up to date with a System that has just been read. */
void boots_see(Task *task, const json_t *system);

/* The install has failed, so from now on only the BMC's time can show that a boot is ours. */
void boots_give_up(Task *task);

bool boots_is_ours(const Task *task);

/* Whether rackwake has started the host so lately that its system may not answer yet. */
bool boots_is_awaited(const Task *task);
