/* The end of turns. Every run that writes has this service, since it also gives back the hosts that a rollout
 * was waiting for when it crashed. */
#pragma once

#include "provision/options.h"

Service *turns_new(Run *run);

/* Before the steps, and after rollout_begin. */
void turns_give_back_abandoned(Run *run);
