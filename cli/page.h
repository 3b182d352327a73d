/* The report page of the chosen hosts. */
#pragma once

#include "cli/command.h"

/* Replaces the file in one step, so that a reader never sees half of it. NULL is stdout. */
bool page_write(const Cli *cli, const char *path, GError **error);
