/* How many parts the hosts of a site have, so that each can be compared with its peers.
 *
 * A host is judged against those in the ledger and those that the run has already seen, and waits for no
 * other. So the first to be seen are compared once more when the run ends. */
#pragma once

#include "pool/ledger/ledger.h"
#include "provision/engine/task.h"
#include "validate/snapshot.h"

typedef struct Census Census;

/* With a NULL ledger, only the run's own hosts count. */
Census *census_new(const Site *site, Ledger *ledger);
void census_free(Census *census);

/* Counts the host's parts into its record, and gives what it should have; see validate/tally.h. Any thread
 * may call it. */
json_t *census_count(Census *census, Task *task, const Snapshot *snapshot);

/* After the last step: stops the hosts that were counted, and now turn out to lack what their peers have. */
void census_conclude(Census *census, Ledger *ledger, const GPtrArray *tasks);
