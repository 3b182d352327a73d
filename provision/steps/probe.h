/* Taking a snapshot of a host that has proved to be the right one. */
#pragma once

#include "provision/engine/task.h"
#include "validate/probe.h"

/* The checks that the job asks for. */
Choice probing_choice(const Task *task);

/* A connection that is logged in. On NULL, return *outcome. */
Ssh *probing_open(Task *task, Outcome *outcome);

/* On NULL, return *outcome. The host's key is bound only once the machine has proved to be the right one. */
Snapshot *probing_take(Task *task, const Choice *choice, Outcome *outcome);
