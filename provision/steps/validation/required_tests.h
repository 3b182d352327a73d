/* The tests across hosts that a profile requires before the pool. A host that is already in the pool may be
 * at work, so a new requirement does not reach it, even through a rollout. */
#pragma once

#include "provision/options.h"

/* Whether the host is kept out of the pool until it has passed one. */
bool tests_are_owed(const Task *task);

/* Says so in the run's result. */
void tests_report_owed(Task *task);

/* What the host passed with another InfiniBand adapter counts no longer. */
void tests_forget_links(Record *record);
