/* Reading the members of a Redfish collection, in as few requests as the BMC allows. */
#pragma once

#include "redfish/bmc.h"

#define COLLECTION_MAX_MEMBERS 1024

/* An array of the collection's whole resources, across its pages. */
json_t *collection_read(Bmc *bmc, const char *uri, GError **error);

/* Appends the resource of each link in an array to `resources`, once. Fetches those that are not expanded. */
bool collection_follow(Bmc *bmc, const json_t *links, json_t *resources, GError **error);
