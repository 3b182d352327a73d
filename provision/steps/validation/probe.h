/* Taking a snapshot of a host that has proved to be the right one. */
#pragma once

#include "provision/options.h"
#include "validate/probe.h"

/* The checks that the job asks for. */
CheckSelection probe_selection(const Task *task);

/* A connection that is logged in. On NULL, return *outcome. */
Ssh *probe_host_open(Task *task, Outcome *outcome);

/* On NULL, return *outcome. The host's key is bound only once the machine has proved to be the right one. */
Snapshot *probe_host_take(Task *task, const CheckSelection *choice, Outcome *outcome);

/* Reads the error counters, so that the next validation judges only their growth from now on. */
Outcome probe_keep_counters(Task *task);
