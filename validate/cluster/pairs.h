/* The search of `test pairs`, which does no I/O. docs/test-pairs.md has its rules.
 *
 * In a round, each endpoint has at most one partner, of its own rail. The trials of a round run in waves, so
 * that those which must be alone are. Every conclusion is drawn afresh from all the trials so far. */
#pragma once

#include "inventory/finding.h"
#include "validate/cluster/endpoints.h"
#include "validate/parse/bandwidth.h"

#define PAIRS_MOST_ROUNDS 6

typedef enum {
    STANDING_OPEN, /* It has yet to pass, or has a failure that nothing explains. */
    STANDING_CLEAR,
    STANDING_STEADY, /* It is convicted, and has never passed. */
    STANDING_INTERMITTENT,
} Standing;

/* An endpoint, and what is known of it. */
typedef struct {
    const Endpoint *endpoint;
    double mark; /* the least rate that its profile allows; 0 for none */
    GPtrArray *trials;

    double best;
    guint passes;
    GPtrArray *rivals; /* the distinct Contenders with which it has a failure that counts */
    guint witnesses;   /* those of them that have passed, and have fewer rivals */
    Standing standing;
} Contender;

typedef enum {
    TRIAL_PASSED,
    TRIAL_FAILED,
    TRIAL_IN_DOUBT, /* It failed across leaves, where other pairs may have shared its path. */
    TRIAL_VOID,     /* It failed, and the other pairs are known to be why. */
} TrialResult;

/* Two endpoints send to each other, one after the other. */
typedef struct {
    Contender *ends[2];
    int round;
    bool is_across; /* It is meant to try the path between two leaves. */
    bool shares_host, is_alone;

    FlowResult flow; /* of the worse direction */
    TrialResult result;
} PairTrial;

typedef struct {
    GPtrArray *contenders, *trials;
    GPtrArray *rails; /* each one's contenders */
    int rounds;
    double tolerance; /* the share of the median that a pair may lack */

    double median;          /* of each endpoint's best rate, as a share of its nominal one if that is known */
    bool has_nominal_rates; /* as all endpoints do, or it counts for none */
    bool is_slow_throughout; /* Few endpoints reach their mark, so only the median can tell them apart. */
    bool needs_idle_host;    /* So it was while all the rails of each host were busy. */
} Pairs;

/* pairs_judge.c */

/* `mark` replaces the profiles' figures, unless it is 0. The endpoints are borrowed. */
Pairs *pairs_new(const GPtrArray *endpoints, double mark, double tolerance);
void pairs_free(Pairs *pairs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pairs, pairs_free)

/* Call once the trials of a round have their flows. */
void pairs_judge(Pairs *pairs);

/* The least rate at which the trial passes. */
double pairs_threshold(const Pairs *pairs, const PairTrial *trial);
Contender *trial_partner(const PairTrial *trial, const Contender *contender);
bool trial_is_within_leaf(const PairTrial *trial);
bool contender_is_convicted(const Contender *contender);

/* Whether it has passed within its leaf, and never failed there. That convicts no adapter, since with static
 * routes all that comes to it from other leaves may take one link between switches. */
bool contender_fails_only_across(const Contender *contender);

/* pairs_rounds.c */

/* Adds the trials of the next round, and gives them as an array for each wave. NULL when the search is over.
 */
GPtrArray *pairs_next_round(Pairs *pairs);

/* pairs_report.c */

/* Gives the findings of a host. */
typedef GPtrArray *(*FindingsOf)(void *data, const Host *host);

/* The result's keys `grid`, `faults` and `paths`, and the figures. Sentences that concern no one host are
 * appended to `alarms`. */
json_t *pairs_report(const Pairs *pairs, const GPtrArray *rail_names, FindingsOf findings_of, void *data,
                     json_t *alarms);
