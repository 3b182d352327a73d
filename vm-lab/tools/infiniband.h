/* What sysfs shows of a simulated machine's RDMA adapters. Call with the machine locked. */
#pragma once

#include "vm-lab/lab.h"

/* infiniband.txt and counters-infiniband.txt. */
char *answers_infiniband_ports(const Machine *machine);
char *answers_infiniband_counters(const Machine *machine);
