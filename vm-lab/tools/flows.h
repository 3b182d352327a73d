/* The functions of templates/probe/flows.sh, on a simulated machine. */
#pragma once

#include "vm-lab/tools/answers.h"

/* Runs `describe`, `launch`, `listening`, `result` or `stop_flows`; false for any other command. Call with
 * the machine locked. It is unlocked while a function waits, so the machine may be off when this returns. */
bool flows_run(Machine *machine, char **words, Reply *reply);
