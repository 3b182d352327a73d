/* The `fabric` key of the lab file. */
#pragma once

#include "base/node.h"
#include "vm-lab/lab.h"

/* Gives the lab its fabric, also when the key is absent. The machines and racks must have been read. */
void fabric_read(Lab *lab, Documents *documents, Problems *problems, const Node *node);

/* Its `faults` and `random_faults`. */
void fabric_read_faults(Lab *lab, Problems *problems, const Node *node);
