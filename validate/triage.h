/* What can be judged from a BMC's facts alone, before any time goes into an install. */
#pragma once

#include "inventory/finding.h"
#include "inventory/hardware.h"

void triage_judge(const Hardware *hardware, GPtrArray *findings);
