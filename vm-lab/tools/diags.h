/* ibnetdiscover, sminfo and ibqueryerrors of infiniband-diags, through a simulated machine's first active
 * port. */
#pragma once

#include "vm-lab/tools/answers.h"

/* Runs `diagnose SECONDS TOOL...` of templates/probe/fabric.sh. False for any other command, and on a machine
 * without adapters, which lacks the tools. Call with the machine locked. */
bool diags_run(const Machine *machine, char **words, Reply *reply);
