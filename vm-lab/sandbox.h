/* The lab's private user, network, PID and mount namespaces, and its directory. None of it needs root.
 * There is no route out, and when the lab's first process ends, however it does, everything in it ends. */
#pragma once

#include "base/common.h"

#include <signal.h>

/* The directory of the lab of this name. */
char *sandbox_directory(const char *name, GError **error);

/* Returns only in a new process inside the namespaces, with the stop signals and SIGCHLD blocked. The
 * caller's process waits for that one, removes the directory, and exits with its status. Call before any
 * thread starts. */
bool sandbox_enter_new(const char *directory, GError **error);

/* Joins a running lab's network, with the right to serve DHCP there. */
bool sandbox_join(const char *directory, GError **error);

/* Waits for the child, or with 0 for a stop signal, and gives the exit status. Stop signals are passed on. */
int sandbox_wait(pid_t child, bool reap_others);

/* Once inside: puts these files out of reach of every command in the lab. Those that are not there are passed
 * over. */
bool sandbox_hide(const char *directory, const char *const *paths, GError **error);
