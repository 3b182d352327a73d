/* `test nccl`: nccl-tests in growing groups. nccl.c runs and judges it, and nccl_launch.c starts the program.
 */
#pragma once

#include "provision/jobs/cluster/rounds.h"

/* What is 0 or NULL is taken from the hosts' profile, or else has its default. */
typedef struct {
    RoundSettings rounds;
    const char *program, *launcher;
    guint ranks; /* on each host */
    guint most_hosts;
    double busbw, ring_busbw;
    bool by_name; /* mpirun is given the hosts' names, and not their addresses. */
} NcclTest;

/* Fills in the program, the launcher and the ranks, which then point into the site. */
bool nccl_test_settle(NcclTest *nccl, const Site *site, const GPtrArray *hosts, GError **error);

/* For settings that have been settled, which it borrows. */
GroupTest nccl_test(NcclTest *nccl);

bool nccl_uses_srun(const NcclTest *nccl);
/* Carries out the runs, and leaves the output of each in its file. */
void nccl_launch(Rounds *rounds, const NcclTest *nccl, GPtrArray *runs);
