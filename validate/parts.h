/* What a machine is made of, as its system tells. */
#pragma once

#include "inventory/hardware.h"
#include "validate/snapshot.h"

#define SYSTEM_FILE "system.txt" /* which every whole probe makes, whatever the profile asks for */

/* Serials, or else other ids, each with where the part sits. They are empty when the snapshot does not tell.
 */
json_t *parts_disks(const Snapshot *snapshot);
json_t *parts_gpus(const Snapshot *snapshot);

typedef struct {
    double total, crash_kernel; /* MemTotal, and what is set aside for the crash kernel, in bytes */
} SystemMemory;

/* Each gives NULL or 0 when the snapshot does not tell. */
char *parts_cpu_model(const Snapshot *snapshot);
int parts_threads(const Snapshot *snapshot);
SystemMemory parts_memory(const Snapshot *snapshot);

/* The model of the machine, its CPU and its GPU, by which hosts with no profile are peers; or NULL. */
char *parts_kind(const Snapshot *snapshot);

/* Sets those of threads, sockets, cores, memory_mib and gpus that are known. */
void parts_shape(const Snapshot *snapshot, const Hardware *hardware, Shape *shape);
