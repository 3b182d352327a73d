/* The disks in the output of `lsblk -J`, of any version and set of columns. */
#pragma once

#include "inventory/disk.h"
#include "validate/snapshot.h"

/* The fixed disks of lsblk.json: no virtual media, USB, removable, loop, zram or ZFS volume. A disk holds the
 * root when "/" is anywhere above it, through partitions, md, LVM or dm-crypt. */
GPtrArray *lsblk_read(const Snapshot *snapshot, GError **error);

/* Whether such a disk shows no partition table, signature or mount, and nothing is built on it. These two
 * need the columns FSTYPE and PTTYPE. */
bool lsblk_is_blank(const Snapshot *snapshot, const Disk *disk);

/* Whether a filesystem of this type is on the disk, or anywhere above it. */
bool lsblk_holds(const Snapshot *snapshot, const Disk *disk, const char *fstype);
