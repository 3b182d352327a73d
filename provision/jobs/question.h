/* What the operator is shown before a run erases, restarts or starts anything: each machine as its BMC gives
 * it now. The identity gate then holds the run to the machines that were shown. */
#pragma once

#include "provision/engine/task.h"

/* Reads the tasks' BMCs, and sets each one's `shown_as` and `shown_on`. It stores nothing. */
void question_look(const GPtrArray *tasks);
