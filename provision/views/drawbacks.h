/* What speaks against giving a job to a host that is in the pool. */
#pragma once

#include "pool/pick.h"
#include "pool/reliability.h"
#include "validate/cabling/switch_tree.h"

typedef struct Drawbacks Drawbacks;

/* Reads the hosts' speeds, and the fabric's open faults on these branches. */
Drawbacks *drawbacks_read(Ledger *ledger, const GPtrArray *branches);
void drawbacks_free(Drawbacks *drawbacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Drawbacks, drawbacks_free)

/* The gravest drawback of a host below this leaf. Unless it has none, *reason says what it is. */
Drawback drawbacks_judge(Drawbacks *drawbacks, const Reliability *service, const Branch *leaf, char **reason);
