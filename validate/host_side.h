/* What the host's own checks tell of a machine, beyond findings. */
#pragma once

#include "validate/snapshot.h"

/* Each adds to `expect` the groups that describe this known-good host, as a user would type them. */
void pcie_learn(const Snapshot *snapshot, json_t *expect);
void disks_learn(const Snapshot *snapshot, json_t *expect);
void cpu_learn(const Snapshot *snapshot, json_t *expect);
void memory_learn(const Snapshot *snapshot, json_t *expect);
void zfs_learn(const Snapshot *snapshot, json_t *expect);
void software_learn(const Snapshot *snapshot, json_t *expect);

/* Adds the short texts that identical hosts share: kernel, os, bios, cpu, threads, memory and pcie.
 * One that the snapshot does not show is left out. */
void host_traits(const Snapshot *snapshot, json_t *traits);

/* The model of the machine, its CPU and its GPU, by which hosts with no profile are peers; or NULL. */
char *host_kind(const Snapshot *snapshot);

/* The counts of validate/tally.h. Each is -1 when the snapshot does not tell. */
gint64 pcie_count_nics(const Snapshot *snapshot);
gint64 disks_count(const Snapshot *snapshot);
gint64 memory_count_gib(const Snapshot *snapshot);
gint64 zfs_count(const Snapshot *snapshot);

/* The memory that is fitted, as in "2TiB", going by MemTotal and the crash kernel's share, in bytes. */
char *memory_fitted(double total, double crash_kernel);
