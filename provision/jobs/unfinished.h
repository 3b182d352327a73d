/* Carries on a rollout that crashed, was interrupted or halted, when the same command is given again. */
#pragma once

#include "provision/options.h"

/* An unfinished rollout is kept for this long after its last change. */
#define UNFINISHED_SECONDS (7 * 24 * 3600)

/* Looks for a rollout of the run's command, locks it, and notes in Shared.turns what it has left. Gives its
 * id, or 0. The hosts that it was at work on are added to `hosts`, which is kept in the site's order. */
gint64 unfinished_find(Run *run, const char *consent, GPtrArray *hosts);

/* Within a transaction. Gives the run those of its hosts that any ended rollout had drained and not yet
 * touched, so that they do not go back to work only to be drained again. */
void unfinished_adopt_hosts(Run *run, gint64 own);
