/* Reads the `expect` key of a profile or host. */
#pragma once

#include "base/node.h"
#include "inventory/site.h"

void expect_read(Site *site, Problems *problems, const Node *node, Expect *expect);

/* Takes from `over`, which was read from `node`, each key that the node names. */
void expect_merge(Expect *expect, const Expect *over, const Node *node);

/* The keys that choose a disk: serial, wwn, model and size. */
void disk_match_read(Problems *problems, const Node *node, DiskMatch *match);
