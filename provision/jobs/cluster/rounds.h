/* Carries out the search of validate/cluster/search.h with real runs, for `bisect` and `test nccl`.
 *
 * All of this is for the group test's own thread. rounds.c runs the rounds, rounds_here.c runs a round's
 * commands as our own processes, and rounds_result.c says what came of them. */
#pragma once

#include "provision/services/group.h"
#include "validate/cluster/search.h"

/* What the flags of both commands set. */
typedef struct {
    double timeout; /* of one run */
    guint parallel, repeats, most_rounds;
    const char *logs;     /* where the directory of the runs is made; NULL for beside the ledger */
    const char *job_user; /* whose jobs the scheduler lets in; NULL for ours */
    bool no_reservation;
} RoundSettings;

/* One run of the job, on one group. */
typedef struct {
    guint number, round;
    Trial *trial;
    GPtrArray *hosts;
    char *names;         /* joined by commas */
    char *output, *list; /* the files with what it printed, and with its hosts */

    int status;
    bool timed_out;
    double seconds;

    char *failure; /* why it did not pass; NULL if it did */
    bool is_void;  /* It failed, and one of its hosts has had to leave the search. */
    double busbw;
} GroupRun;

typedef struct Rounds Rounds;

/* Carries out the runs, which share no host. It sets or clears the `failure` of these, and may of earlier
 * ones. */
typedef void (*RoundRunner)(Rounds *rounds, GPtrArray *runs);

struct Rounds {
    Group *group;
    const GPtrArray *hosts;
    const RoundSettings *settings;
    RoundRunner run_round;
    void *data;

    char *directory;
    char *loan;    /* NULL unless the scheduler has been asked to lend the hosts */
    char *trouble; /* ours, which has ended the search */
    GPtrArray *runs;
    guint count;

    /* For each host. */
    char **left_out;   /* why it takes no further part */
    GPtrArray **proof; /* the GroupRuns that have convicted it; NULL for any other */

    /* The last search, of which the runs begin at this index. */
    GPtrArray *trials;
    Search *search;
    guint first_run;
};

/* For a test's `prepare`: whether the runs' directory can be made. */
bool rounds_check_logs(const Run *run, const RoundSettings *settings, GError **error);

/* `name` goes into that of the directory. With `borrows`, jobs can be run on the hosts through the scheduler.
 */
Rounds *rounds_begin(Group *group, const char *name, const RoundSettings *settings, bool borrows);
/* Gives the hosts back to the scheduler. */
void rounds_end(Rounds *rounds);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rounds, rounds_end)

/* Searches among the hosts that are left, with groups of these sizes. False when it was cut short. */
bool rounds_search(Rounds *rounds, guint least, guint most, guint multiple);

/* How many hosts are neither convicted nor left out. */
guint rounds_count_open(const Rounds *rounds);

/* Each takes the text, and keeps the first that it is given. */
void rounds_give_up(Rounds *rounds, char *trouble);
void rounds_leave_out(Rounds *rounds, const Host *host, char *why);

/* Gives the command line of a run, for g_strfreev. It may add to the environment. */
typedef char **(*RunCommand)(Rounds *rounds, const GroupRun *run, char ***environment, GError **error);

/* Runs them on this machine, and sets how each has ended. The commands must be supervised ones. */
void rounds_run_here(Rounds *rounds, GPtrArray *runs, RunCommand command, guint most_at_once);

/* Up to this many bytes from the end of what a run has printed. */
char *group_run_read(const GroupRun *run, size_t most);

/* Adds the finding for a convicted host. `evidence` is a clause about its runs. False if it is no fault of
 * the host after all. */
typedef bool (*Accuser)(const Rounds *rounds, GPtrArray *findings, const GPtrArray *proof,
                        const char *evidence);

/* Judges the hosts, and fills the group's result. `job` is what ran, such as "the job". */
void rounds_conclude(Rounds *rounds, const char *job, Accuser accuse, Code unknown);
