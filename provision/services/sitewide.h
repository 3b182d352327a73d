/* Services that hold a host against the rest of the site, or the rest of the site against the calendar. */
#pragma once

#include "provision/engine/run.h"

/* Stops both hosts when two are seen with one serial, UUID or MAC. The ledger is asked after every step and
 * before every change, and a twin whose own task has already ended is revisited. */
Service *twins_new(Run *run);

/* A waiver ends by the calendar or by an edit, with no run at work on its hosts. Readers see that at once. At
 * the end of a run this stores it for the whole site, so that the history, the hooks and the installer hear
 * of it. */
Service *lapses_new(Run *run);

/* A revisit that only stores the record, and has the closing steps run. */
void revisit_as_loaded(Task *task, void *data);
