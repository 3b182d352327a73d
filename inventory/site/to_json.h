/* The expanded site as JSON, with no secret in it. */
#pragma once

#include "inventory/site.h"

json_t *site_describe(const Site *site);
json_t *host_describe(const Host *host);

json_t *describe_expect(const Expect *expect);
json_t *describe_disk(const DiskMatch *match);
