/* Raises one alarm for all the hosts of a run about which the scheduler could not be told or asked. */
#pragma once

#include "provision/engine/run.h"

Service *scheduler_alarm_new(Run *run);
