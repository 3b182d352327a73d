/* Runs a job over the chosen hosts: asks if it must, shows progress, and prints the result. */
#pragma once

#include "cli/writers/output.h"
#include "provision/jobs/jobs.h"

typedef struct Launch {
    JobMaker job;
    Options options; /* the command's flags */
    /* Checks the command line against the site, before anything is done. May be NULL. */
    bool (*check)(const Cli *cli, const struct Launch *launch, GError **error);
    TextWriter writer;
    bool writes_parts; /* The writer reads the hardware's lists. */
    const char *junit; /* a file to write the result to as well; may be NULL */

    bool was_interrupted; /* set by the launch */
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

/* Asks on the terminal. It fails when the operator does not agree, or there is no terminal. */
bool launch_ask(const char *prompt, GError **error);
