/* The record of a wipe: what became of each device that the ramdisk sees, and of each drive that it should
 * have seen. It is worked out from a `survey` of templates/netboot/ramdisk-erase.sh, with no I/O.
 *
 * Each entry has a `result`. Only "erased" says that a method was verified. A device that is none of the
 * host's own drives is "skipped". The rest, "failed" and "unreached", make the record incomplete. */
#pragma once

#include "inventory/disk.h"
#include "pool/ledger/record.h"
#include "validate/snapshot.h"

typedef enum { ERASE_NOT_BEGUN, ERASE_RUNNING, ERASE_ENDED } EraseProgress;

/* Whether the device is a local, writable drive that has a serial or WWN to be known by. */
bool erasure_is_for(const Snapshot *survey, const Disk *device);

/* Whether every device that a command to this one's controller may reach is to be erased too. */
bool erasure_takes_whole_drive(const Snapshot *survey, const GPtrArray *devices, const Disk *device);

EraseProgress erasure_progress(const Snapshot *survey, const Disk *device);

/* The entries. `begun` are the ids of the drives whose erase was allowed; it may be NULL. */
json_t *erasure_list(const Snapshot *survey, const GPtrArray *devices, const Record *record,
                     const char *const *begun);

/* An entry as one sentence, which leaves out nothing. */
char *erasure_describe(const json_t *entry);
