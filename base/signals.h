/* SIGINT, SIGTERM and SIGHUP, which ask a run to wind down. */
#pragma once

#include <stdbool.h>

/* Keeps them waiting, or lets them end the process. Hold them before starting a thread, which inherits that.
 */
void signals_hold(bool hold);

/* From now on the first one does not end the process even while they are not held. The second does. */
void signals_spare_first(void);

/* Whether one has been spared, or one that is held has arrived or arrives within this time. */
bool signals_await(double seconds);
