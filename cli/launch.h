/* Runs a job over the chosen hosts: asks if it must, shows progress, and prints the result. */
#pragma once

#include "cli/writers/output.h"
#include "provision/engine/run.h"
#include "provision/steps/steps.h"

typedef struct Launch {
    Job job;
    Needs needs;
    const Step *const *steps; /* NULL for those of `up` */
    const char *warning;      /* what the operator must agree to; NULL when there is nothing to ask */
    bool starts_hosts;        /* so it asks about those that are drained */
    /* Of the command line against the site, before anything is done; may be NULL. */
    bool (*check)(const Cli *cli, const struct Launch *launch, GError **error);
    TextWriter writer;
    bool writes_parts;  /* the writer reads the hardware's lists */
    const char *junit;  /* a file to write the result to as well; may be NULL */
    bool to_pool;       /* a host is fine only if it ends up usable, or is drained */
    bool own_work_only; /* the exit status ignores findings that this run did not raise */
} Launch;

#define CLEAR_JOBS_OPTION(flag)                                                                              \
    {                                                                                                        \
        "clear-jobs", 0, 0, G_OPTION_ARG_NONE, flag,                                                         \
            "Delete someone else's waiting Dell BIOS job if it is in the way", NULL                          \
    }

#define REMOVE_FAILED_OPTION(flag)                                                                           \
    {                                                                                                        \
        "remove-failed", 0, 0, G_OPTION_ARG_NONE, flag,                                                      \
            "Take failing hosts out of the pool even when many fail together", NULL                          \
    }

#define REPLACED_OPTION(flag)                                                                                \
    {                                                                                                        \
        "replaced", 0, 0, G_OPTION_ARG_NONE, flag, "Show and accept the new parts of repaired hosts", NULL   \
    }

/* Returns the exit status. */
int launch(Cli *cli, Launch *launch, GError **error);

/* The same, but it gives the result and prints none. */
json_t *launch_quietly(Cli *cli, Launch *launch, int *status, GError **error);
