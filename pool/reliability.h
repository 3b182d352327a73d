/* How well each host has served, from its history. */
#pragma once

#include "pool/ledger/ledger.h"

#define OFFENDER_FAULTS 3
#define OFFENDER_DAYS 90

/* The kind of the event for a restart that nobody asked for. */
#define RESTART_EVENT "restart"

typedef struct {
    const Host *host;
    guint index; /* in the list that was asked for */
    bool has_served;
    double service_seconds; /* in the pool, in all */
    double clean_seconds;   /* in the pool since its last fault */
    double last_fault;
    /* A fault is a stay out of the pool for a cause of the host's own, or a restart that nobody asked for. A
     * stop during bring-up is not one, and nor is a dead switch or a power cut. */
    int faults, recent_faults;
} Reliability;

bool reliability_is_offender(const Reliability *reliability);

/* One for each host, the most reliable first: by time in service without a fault, with repeat offenders last.
 */
GArray *reliability_read(Ledger *ledger, const GPtrArray *hosts);

/* How many hosts the pool has held, as [seconds since 1970, count]: at most some thousands, over its whole
 * history. */
json_t *reliability_pool_sizes(Ledger *ledger);

/* By code, how many hosts a fault has taken out of the pool since then, with nobody to confirm it. */
json_t *reliability_count_removals(Ledger *ledger, double since);
