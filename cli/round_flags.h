/* The flags that `bisect` and `test nccl` share. */
#pragma once

#include "cli/command.h"
#include "provision/jobs/cluster/rounds.h"

/* As they were typed. */
typedef struct {
    char *timeout, *parallel, *repeats, *max_rounds, *logs, *job_user;
    gboolean no_reservation;
} RoundFlags;

void round_flags_clear(RoundFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RoundFlags, round_flags_clear)

/* Like cli_parse, with these flags after the command's own. `settings` comes with its timeout and repeats set
 * to their defaults, and then borrows from `flags`. */
bool round_flags_parse(Cli *cli, const GOptionEntry *own, RoundFlags *flags, RoundSettings *settings,
                       GError **error);

/* Reads a number from 1 to `most`, unless the text is NULL. */
bool round_flags_count(const char *flag, const char *text, guint most, guint *count, GError **error);
