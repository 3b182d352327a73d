/* Standard output, made so that a result that is lost can never end in status 0. */
#pragma once

/* To be called first. From then on the first write that fails is reported on stderr at once, and turns an
 * exit status of 0 into 1, wherever the program ends. A reader that has left a pipe is no failure. */
void stdout_guard(void);

/* For a result that cannot be finished. It says why, writes no more, and turns a status of 0 into 1. */
void stdout_abandon(const char *reason);
