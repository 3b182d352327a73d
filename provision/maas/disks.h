/* Which disks a deployment may write. MAAS's installer wipes every disk in the machine's record, and finds
 * each by looking for its serial in the names under /dev/disk/by-id. Afterwards the host boots by PXE, and
 * MAAS starts the first loader that it finds on any disk. */
#pragma once

#include "provision/install/install.h"

typedef struct {
    const GPtrArray *all;      /* every disk of the machine, from one boot */
    const GPtrArray *with_fat; /* those that have a FAT filesystem, and so may hold a loader */
    const Disk *root;
    const char *const *old_roots; /* ids that are wiped wherever they are found; may be NULL */
    const char *const *named;     /* ids that may be wiped if they must be; may be NULL */
} DiskPlan;

/* Whether the deployment writes this disk. It must not know of any other. */
bool disks_is_written(const DiskPlan *plan, const Disk *disk);

/* Stops the task when the installer could take a disk for another, or a disk that is kept could boot. */
Outcome disks_judge(Task *task, const DiskPlan *plan);

/* The same for a working host, before the reprovision has claimed it. */
Outcome disks_judge_working(Task *task, const Disk *root, const GPtrArray *disks, const GPtrArray *with_fat);
