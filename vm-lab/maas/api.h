/* The stand-in's HTTP side, on 127.0.0.1: OAuth, routes, and the faults that concern MAAS as a whole.
 * The users are `admin` and `other`, who are administrators, and `viewer`. A key is NAME:token:secret. */
#pragma once

#include "vm-lab/maas/region.h"

bool api_start(Region *region, GError **error);
void api_stop(Region *region);

/* These lock the region. */
bool api_set_fault(Region *region, const char *name, const char *value, bool present, GError **error);
json_t *api_describe(Region *region);

/* A line of help for each fault. */
char *api_describe_faults(void);
