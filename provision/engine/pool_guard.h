/* Takes hosts that have failed out of the pool, unless the trouble is more likely ours than theirs.
 *
 * A finding that our side could cause is held back when its code hits many of the hosts that a run has
 * judged. Any other removes its host at once, until its code has removed many of the site's hosts in a day. A
 * host stays in the pool only while every finding that stops it is held back. Only the scheduler's thread
 * calls this. */
#pragma once

#include "pool/ledger/ledger.h"
#include "provision/engine/task.h"

typedef struct Guard Guard;

Guard *guard_new(Ledger *ledger, const Job *job);
void guard_free(Guard *guard);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Guard, guard_free)

/* Before the task's first step. */
void guard_watch(Guard *guard, Task *task);

/* After each of its steps. It removes the host for a finding that our side cannot have caused. */
void guard_see(Guard *guard, Task *task);

/* After its last. Once every usable host has finished, it decides on the rest, and may return an alarm. */
char *guard_finish(Guard *guard, Task *task);
