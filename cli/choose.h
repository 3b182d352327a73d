/* Which hosts a command line means. They come in the site file's order. */
#pragma once

#include "cli/command.h"

/* Whether it has HOSTS, --all or a selector. */
bool choose_is_explicit(const Cli *cli);

/* Sets cli->hosts from HOSTS, --all, --rack and --profile. */
bool choose_by_plan(Cli *cli, GError **error);

/* Narrows them by --in, and leaves cli->states with a state in each word. */
bool choose_by_state(Cli *cli, GError **error);

/* Narrows them to those for which `status` shows a code of --finding, and leaves cli->codes with a code in
 * each word. */
bool choose_by_finding(Cli *cli, GError **error);
