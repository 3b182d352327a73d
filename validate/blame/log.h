/* One log of a job, boiled down to the lines that matter. It takes the output of Slurm, torchrun, Open MPI,
 * NCCL and gloo, a kernel's log, `scontrol show job`, or a list of addresses like /etc/hosts. */
#pragma once

#include "base/common.h"

#define JOB_MAX_RANKS (1 << 20)
#define JOB_MAX_RANKS_PER_HOST 1024
#define LOG_MAX_LINE_BYTES 16384 /* A longer line is read in pieces. */
#define LOG_MAX_FACTS 500000     /* clues, placements and addresses */
#define NO_NUMBER (-1)

typedef enum {
    CLUE_NONE,
    /* These accuse a host. */
    CLUE_ECC,
    CLUE_NODE_FAILURE,
    CLUE_PORT,
    CLUE_XID,
    CLUE_NVLINK,
    CLUE_KILLED,
    CLUE_NO_ADAPTER,
    CLUE_SOCKETS,
    /* These may be the hardware's doing or the program's. */
    CLUE_GPU_ERROR,
    CLUE_BAD_ACCESS,
    CLUE_RETRIES, /* RDMA's error 12 */
    CLUE_RDMA_SETUP,
    CLUE_CRASH,
    /* These accuse the program, or its limits. */
    CLUE_EXCEPTION,
    CLUE_GPU_MEMORY,
    CLUE_HOST_MEMORY,
    CLUE_KERNEL_OOM,
    CLUE_LIMIT,
    /* Victims say these. */
    CLUE_TIMEOUT,
    CLUE_LOST_PEER,
    CLUE_TERMINATED,  /* one rank or host */
    CLUE_TERMINATION, /* Slurm has begun to end the step */
    CLUE_CANCELLED,
    CLUE_TROUBLE,  /* an error that we cannot place */
    CLUE_STANDING, /* how far it had come when another rank timed out */
    /* These tell of no failure. */
    CLUE_RDMA,  /* it uses a network other than sockets */
    CLUE_CHORE, /* work that one rank often does alone */
    CLUE_FINISHED,
    CLUE_KINDS
} ClueKind;

/* A time as a log gives it: in no known zone, and often with no year. */
typedef struct {
    int year;      /* 0 when it is not given */
    double moment; /* seconds into a leap year, from 1; 0 for no time */
} Stamp;

/* Who wrote a line, as far as the line says. Numbers may be NO_NUMBER, and names NULL. */
typedef struct {
    int rank, local_rank, task, pid;
    int group_rank;    /* which is the global rank only in the default group */
    const char *name;  /* of its host or container */
    const char *label; /* a word before the line that may be a host's name */
} Speaker;

typedef struct JobLog JobLog;

typedef struct Clue {
    ClueKind kind;
    const JobLog *log;
    gint64 line;
    char *text;
    Stamp stamp;
    Speaker speaker;
    gint64 steps;       /* how many lines of progress came before it */
    const char *peer;   /* a name or address; may be NULL */
    const char *job;    /* the id that the line itself gives; may be NULL */
    bool is_root_cause; /* in torchrun's report of its host */
    bool is_uncaught;   /* If it is an exception, it ended its rank. */

    /* Of a collective, where the line gives them. */
    const char *group, *operation;
    bool names_group; /* or else `group` is the default one by assumption */
    gint64 number, elements, entered, completed;

    /* Set once all the files are known; see rank_map.h. */
    const char *host;
    int rank;
    const struct Clue *report; /* torchrun's, if only that names the speaker */
    bool is_survived;          /* The job went on after it. */
} Clue;

/* A line that puts a rank or one of srun's tasks on a host. */
typedef struct {
    const JobLog *log;
    gint64 line;
    Speaker speaker;
    int world;        /* how many ranks there are; 0 when it does not say */
    bool is_of_group; /* The rank is within a communicator of that size, which may be a part of the job. */
    bool is_at_exit;
    guint failures;   /* how many clues of a failure came before it */
    const char *host; /* see rank_map.h */
} Placement;

typedef struct {
    const char *address, *name;
    bool is_listed; /* in a list of addresses, and not by a process that may be in a container */
} Naming;

struct JobLog {
    const char *path;
    GPtrArray *clues, *placements, *namings;
    GHashTable *ranks; /* those that wrote to it, each plus 1 */
    gint64 lines;      /* that are not blank */
    gint64 steps;
    int year, tasks;             /* the latest year that it gives, and one more than its highest task; or 0 */
    const char *job, *node_list; /* may be NULL */
    bool is_of_torchrun, has_subgroups, is_address_list;
    bool is_cut; /* It stops within a rank's line. */
    GStringChunk *texts;
};

void job_log_free(JobLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobLog, job_log_free)

static inline guint job_log_facts(const JobLog *log)
{
    return log->clues->len + log->placements->len + log->namings->len + g_hash_table_size(log->ranks);
}

typedef struct LogReader LogReader;

LogReader *log_reader_new(const char *path);
void log_reader_free(LogReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogReader, log_reader_free)

/* Takes any bytes, in pieces of any size. False once the log has more than LOG_MAX_FACTS. */
bool log_reader_feed(LogReader *reader, const char *bytes, size_t size);

/* Gives the log away. */
JobLog *log_reader_finish(LogReader *reader);
