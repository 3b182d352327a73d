/* The readers of a plan's formats. `path` must live as long as the site. Each is false once the plan is too
 * large to go on. */
#pragma once

#include "inventory/site.h"

typedef bool (*PlanReader)(Site *site, const char *path, const Node *named_by, Problems *problems);

bool plan_read_yaml(Site *site, const char *path, const Node *named_by, Problems *problems);
bool plan_read_csv(Site *site, const char *path, const Node *named_by, Problems *problems);
bool plan_read_dot(Site *site, const char *path, const Node *named_by, Problems *problems);
