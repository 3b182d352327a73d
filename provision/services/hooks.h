/* Takes the ledger's messages to the site's hooks while a run goes on. Each hook has a thread, so one that is
 * down holds up no other. */
#pragma once

#include "pool/ledger/ledger.h"

typedef struct Hooks Hooks;

Hooks *hooks_start(const Site *site, Ledger *ledger);
void hooks_free(Hooks *hooks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hooks, hooks_free)

/* Makes a last attempt, and adds an alarm for each hook whose messages have failed and still wait. In haste,
 * a hook that has hung gets no further message, so the wait is at most one timeout. */
void hooks_finish(Hooks *hooks, bool is_in_haste, GPtrArray *alarms);
