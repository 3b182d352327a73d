/* Why a job failed, from its logs and dumps. docs/blame.md has the rules and the result's keys. */
#pragma once

#include "base/json.h"
#include "inventory/site.h"
#include "validate/blame/dump.h"
#include "validate/blame/hostfile.h"
#include "validate/blame/log.h"

typedef struct {
    GPtrArray *logs;  /* JobLog, whose clues get their hosts */
    GPtrArray *dumps; /* Dump */
    json_t *unread;   /* {file, why, perhaps rank}: logs and dumps that could not be read */
    double last_written;
    const Hostfile *hostfile; /* may be NULL */
    int ranks_per_host;       /* 0 when it was not given */
    const char *job;          /* its id; may be NULL */
    const Site *site;         /* may be NULL */
} JobFiles;

json_t *blame_judge(const JobFiles *files);

/* The rank that a path gives, as "logs/rank_12/out.txt" does; or NO_NUMBER. */
int blame_rank_of_path(const char *path);
