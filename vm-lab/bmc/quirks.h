/* The ways in which real BMCs stray from the standard. They are switched like faults. */
#pragma once

#include "vm-lab/machine/faults.h"

/* Ends with an empty row. */
extern const Fault quirks[];
