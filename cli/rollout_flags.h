/* The flags of the commands that roll through the pool. */
#pragma once

#include "cli/command.h"
#include "provision/options.h"

void rollout_flags_add(GOptionContext *context, RolloutFlags *flags);
void rollout_flags_add_for_group(GOptionContext *context, RolloutFlags *flags);
void rollout_flags_clear(RolloutFlags *flags);

/* Sets the options from the site file and the flags, once the site is loaded.
 * It fails for a bad value, and for a flag that the job has no use for. */
bool rollout_flags_apply(const Cli *cli, Options *options, GError **error);

/* The command line as an operator would type it, with only what chooses the hosts, for g_free. */
char *rollout_flags_name_command(const Cli *cli, const Options *options);
