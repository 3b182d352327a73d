/* The question before a run that erases, restarts, cuts power or starts a drained host. */
#pragma once

#include "cli/launch.h"

/* Lists the machines, if there is anything to ask, and fails unless the operator agrees. */
bool confirm_run(const Cli *cli, const Run *run, const Launch *launch, GError **error);
