/* The search for the hosts on which a job fails, in rounds of groups that share no host.
 *
 * It keeps no state: what is known, and which groups come next, follows from the trials so far. Hosts are
 * numbers from 0. search_odds.c weighs the evidence, search.c draws the conclusions, and search_plan.c makes
 * the next groups. */
#pragma once

#include "base/common.h"

#define USUAL_REPEATS 8
#define USUAL_MOST_ROUNDS 30

typedef struct {
    guint hosts;
    guint least, most, multiple; /* the sizes that a group may have; the first two are multiples too */
    guint repeats;               /* how many passes a host needs to be cleared */
    guint most_rounds;
} SearchRules;

/* One run of the job. */
typedef struct {
    guint round; /* from 1 */
    bool failed;
    guint size;
    guint hosts[]; /* in rising order */
} Trial;

bool trial_has(const Trial *trial, guint host);

typedef enum { HOST_UNSETTLED, HOST_CLEARED, HOST_CONVICTED } HostStanding;

typedef struct {
    HostStanding standing;
    double doubt; /* the chance that it is bad */
    guint passes, failures;
    bool is_absent;
    bool is_implicated; /* It was in a failure for which no host is likely to be the cause. */
    GPtrArray *trials;  /* those that it was in */
    GPtrArray *proof;   /* its failures beside partners that are trusted, and have passed without it */
} Candidate;

typedef enum {
    JOB_IS_SOUND,
    JOB_ALWAYS_FAILS,
    JOB_HAS_BROKEN, /* It passed at first, and now every group fails. */
    JOB_SOMETIMES_FAILS,
    JOB_FAILS_WHEN_LARGE,
} JobFault;

typedef struct {
    SearchRules rules;
    const GPtrArray *trials;
    guint rounds, failures;
    guint largest_pass, last_pass; /* a size and a round; 0 while nothing has passed */

    Candidate *candidates;
    guint present, convicted;
    JobFault job;
    double chance_of_noise; /* that the job fails now and then on any hosts */
    double chance_of_scale; /* that it fails in large groups of any hosts */

    GPtrArray *next; /* the Trials of the next round; empty when the search is over */
} Search;

/* Borrows the trials, which are in the order of their rounds. `absent` marks the hosts that can take no
 * further part, and may be NULL. */
Search *search_assess(const SearchRules *rules, const GPtrArray *trials, const bool *absent);
void search_free(Search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Search, search_free)

/* The rest is for the search's own files. */

/* Sets each host's doubt, and the two chances. */
void search_weigh(Search *search);
/* How much better the host's runs fit a fault of its own than a job that fails now and then. */
double search_odds_against_luck(const Search *search, guint host);
/* Fills `next`. */
void search_plan(Search *search);

static inline bool candidate_is_open(const Candidate *candidate)
{
    return !candidate->is_absent && candidate->standing != HOST_CONVICTED;
}

/* The expected number of bad hosts among those that are implicated, and what is too little to look for. */
double search_implicated_doubt(const Search *search);
#define NEGLIGIBLE_DOUBT 0.1

/* From this on, a host is taken to be the reason for its failures. */
#define DOUBT_THAT_EXPLAINS 0.7
