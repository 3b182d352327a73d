/* A rival is a disk, other than the chosen root, that could boot or be mounted in the new system's place.
 *
 * Every copy of an image has the same loader, UUIDs and labels, and every seed the same label. So an image is
 * written only once no rival is left: each is wiped under a consent that names it, or else stops the install.
 */
#pragma once

#include "provision/install/install.h"
#include "provision/system/image.h"

typedef struct {
    const char *device; /* the kernel's name */
    const Disk *disk;   /* NULL for removable and virtual media, which are never written */
    const char *name;   /* the UUID or label that the new system has too; NULL for an old root without one */
} Rival;

/* `names` is what `lsblk -J` says of each device's PARTTYPE, PARTUUID, UUID and LABEL. A rival borrows from
 * that and from `disks`. */
GPtrArray *rivals_find(const Operation *operation, const Image *image, const json_t *names,
                       const GPtrArray *disks, const Disk *root);

/* Stops the task unless the install's consent covers wiping the rival, with these contents. */
Outcome rival_check_wipe(Task *task, const Rival *rival, const GPtrArray *disks,
                         const DiskContents *contents);
