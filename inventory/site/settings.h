/* The keys of a site file that hold for the whole site. */
#pragma once

#include "inventory/site.h"

#define HOST_COUNT_FORM "a number from 1, or a share such as 10%%" /* for a format */

bool settings_parse_host_count(const char *text, HostCount *count);

void settings_set_defaults(Site *site);

/* Reads one file's settings over those that the site has so far. False if the root is not a mapping. */
bool settings_read(Site *site, Problems *problems, const Node *root);

/* Checks the settings against each other and the hosts, once all the files have been read. */
void settings_cross_check(const Site *site, Problems *problems, const GPtrArray *roots);
