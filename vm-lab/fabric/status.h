/* The truth about the links, for `rackwake-lab status`. Each locks the fabric. */
#pragma once

#include "vm-lab/lab.h"

/* The routing, the faults and, if asked for, each link with what it has carried. */
json_t *fabric_describe(const Lab *lab, bool with_links);

/* A list of the faults of one machine's adapters and cables. */
json_t *fabric_describe_faults(const Machine *machine);
