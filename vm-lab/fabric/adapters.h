/* The RDMA adapters of a simulated machine, as its platform and cards give them. Each has one port. */
#pragma once

#include "vm-lab/lab.h"

/* As many as the platform has or, if it does not say, one for each Mellanox card. */
guint adapter_count(const Machine *machine);

/* Such as "mlx5_0", for g_free. */
char *adapter_name(const Machine *machine, guint index);

/* Of the adapter, and of its port too. */
guint64 adapter_guid(const Machine *machine, guint index);

/* These are the same for all of a machine's adapters. The rate is in Gb/s, on all four lanes. */
double adapter_rate(const Machine *machine);
bool adapter_is_roce(const Machine *machine);

/* Of each of its Ethernet ports, in Mb/s. */
int adapter_ethernet_speed(const Machine *machine);

/* The name of the generation whose four lanes give this rate, such as "NDR". */
const char *adapter_generation(double rate);
