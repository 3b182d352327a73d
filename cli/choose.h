/* Which hosts a command line means. They come in the site file's order. */
#pragma once

#include "cli/command.h"

/* Sets cli->hosts from HOSTS, --all, --rack and --profile. */
bool choose_by_plan(Cli *cli, GError **error);

/* Narrows them by --in. */
bool choose_by_state(Cli *cli, GError **error);
