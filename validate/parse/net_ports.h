/* A host's physical network ports, as net.txt shows them. */
#pragma once

#include "validate/checks.h"

/* `interfaces` is net.txt as sysfs_read gives it, or NULL in a snapshot without that file. */

/* A file in the interface's directory, or in the one `below` it, such as "/bonding_slave". */
const char *ports_fact(json_t *interfaces, const char *interface, const char *below, const char *file);

/* Where RDMA adapters are named by their place, as rocep26s0, what mlx5 would have called this interface's;
 * or NULL. */
char *ports_adapter_alias(json_t *interfaces, const char *interface);

/* The OS name of a port that the plan gives by OS name, Redfish id, MAC or RDMA adapter. */
const char *ports_find(json_t *interfaces, const Hardware *hardware, const char *port);

bool ports_is_disabled(json_t *interfaces, const char *interface);
bool ports_lacks_carrier(json_t *interfaces, const char *interface);
