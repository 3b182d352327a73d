/* Runs the operator's command on a host, and puts what came of it into the task's report. */
#pragma once

#include "provision/options.h"

typedef struct RemoteCommand {
    const char *line; /* for the shell of ssh.user */
    double timeout;
    gint64 max_bytes; /* of each of its two streams */
} RemoteCommand;

extern const Step exec_step;
