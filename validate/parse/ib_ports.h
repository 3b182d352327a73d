/* The ports of RDMA adapters, from sysfs as path:value lines. */
#pragma once

#include "base/json.h"

/* Maps each port's name ("mlx5_0", or "mlx5_0/2" for a later port) to its files and its adapter's, with the
 * adapter's name as "device" and the port's "counters". A text that begins with a line "begin" must end with
 * a line "end"; `file` is for the message. */
json_t *ib_ports_parse(const char *text, const char *file, GError **error);
