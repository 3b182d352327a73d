/* The steps of `rotate`. Each kind has a step that looks at a host, and one that changes it. The second runs
 * only where there is something to change, under the counter ROTATIONS, so that a host which is dark or
 * already done never passes for the first to be tried. */
#pragma once

#include "provision/options.h"

#define ROTATIONS "rotations"

/* rotate_password.c */
extern const Step check_password_step, rotate_password_step;
/* rotate_key.c */
extern const Step check_keys_step, rotate_keys_step;

/* What the first step sets for the second, and the test of it. */
void rotation_set_due(Task *task, bool is_due);
bool rotation_is_due(const Task *task);

/* Adds to the result, and to the host's history unless the run is dry. */
void rotation_report(Task *task, const char *change);

/* Says in the result that a fresh login has shown the host to be as the site file wants it. */
Outcome rotation_finish(Task *task, Code closes);

/* Gives a step's outcome. What has stopped it becomes this warning, since a rotation that fails says nothing
 * against the host. Only a finding about identity stays as it is. */
Outcome rotation_end(Task *task, Outcome outcome, Code warning);
