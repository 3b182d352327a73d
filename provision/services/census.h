/* How many parts the hosts of a site have, so that each can be compared with its peers.
 *
 * A host is judged against those in the ledger and those that the run has already seen, and waits for no
 * other. So the first to be seen may pass for want of peers. Such a host is revisited as soon as it is sure
 * to lack what its peers have, whatever the hosts that are still to come may show. */
#pragma once

#include "provision/options.h"
#include "validate/snapshot.h"

typedef struct Census Census;

/* Adds itself to the run's services. Without `with_ledger`, only the run's own hosts count. */
Census *census_start(Run *run, bool with_ledger);

/* Counts the host's parts into its record, and gives what it should have; see validate/tally.h. Any thread
 * may call it. */
json_t *census_count(Census *census, Task *task, const Snapshot *snapshot);
