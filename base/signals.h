/* SIGINT, SIGTERM and SIGHUP, which ask a run to wind down. */
#pragma once

#include <stdbool.h>

/* Keeps them waiting, or lets them end the process. Hold them before starting a thread, which inherits that.
 */
void signals_hold(bool hold);

/* Whether one that is held arrives within this time. */
bool signals_await(double seconds);
