/* The lab file's `racks`: subnets behind a router, and the switch settings of the hosts in them. */
#pragma once

#include "base/node.h"
#include "vm-lab/lab.h"

typedef struct Racks Racks;

/* Call once every machine is read. */
Racks *racks_read(Lab *lab, Problems *problems, const Node *node);
void racks_free(Racks *racks);
