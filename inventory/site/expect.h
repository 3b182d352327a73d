/* Reads the `expect` key of a profile or host. */
#pragma once

#include "base/node.h"
#include "inventory/site.h"

void expect_read(Site *site, Problems *problems, const Node *node, Expect *expect);

/* Each key that `over` has replaces the same one. */
void expect_merge(Site *site, Expect *expect, const Expect *over);

/* The keys that choose a disk: serial, wwn, model and size. */
void disk_match_read(Problems *problems, const Node *node, DiskMatch *match);
