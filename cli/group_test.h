/* What the commands of the tests across hosts share. */
#pragma once

#include "cli/writers/output.h"
#include "provision/services/group.h"

/* Runs the test on the chosen hosts, and prints its result. The writer shows the test's own keys; the hosts'
 * findings follow. Returns the exit status. */
int group_test_launch(Cli *cli, const GroupTest *test, TextWriter writer, GError **error);

/* The kinds of `rackwake test`. Each is given the command line without its own name. */
extern const Command test_pairs_command, test_fabric_command, test_nccl_command, test_storage_command;
