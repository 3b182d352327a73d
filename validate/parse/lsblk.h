/* The disks in the output of `lsblk -J`, of any version and set of columns. */
#pragma once

#include "inventory/disk.h"
#include "validate/snapshot.h"

/* The fixed disks of lsblk.json: no virtual media, USB, removable, loop, zram or ZFS volume. A disk holds the
 * root when "/" is anywhere above it, through partitions, md, LVM or dm-crypt.
 *
 * This is the list for whatever writes: it has every path to a disk, and network volumes, since each of them
 * could be taken for the root disk or hold someone's data. */
GPtrArray *lsblk_read(const Snapshot *snapshot, GError **error);

/* The list for whatever counts or judges the host's own disks. It has each disk once, by its first path, and
 * a network volume only if that holds the root. */
GPtrArray *lsblk_read_local(const Snapshot *snapshot, GError **error);

/* The list for whatever must account for all that the kernel sees. It lacks only devices that live in memory.
 */
GPtrArray *lsblk_read_every(const Snapshot *snapshot, GError **error);

typedef enum {
    DEVICE_DRIVE, /* local, fixed and writable */
    DEVICE_READ_ONLY,
    DEVICE_EMPTY, /* a drive with no size, as when the kernel cannot use its sectors */
    DEVICE_REMOVABLE,
    DEVICE_NETWORK,
    DEVICE_MULTIPATH,
} DeviceKind;

/* For a device of that list. It needs the column RO. */
DeviceKind lsblk_kind(const Snapshot *snapshot, const Disk *disk);

/* Whether a device, given by name or path, is a network volume or is built on such volumes alone. */
bool lsblk_is_on_network(const Snapshot *snapshot, const char *path);
bool lsblk_has_root_on_network(const Snapshot *snapshot);

/* Whether it is on the network, or is a second path to one of the `local` disks, which may be NULL. */
bool lsblk_is_not_local(const Snapshot *snapshot, const GPtrArray *local, const char *path);

/* Whether such a disk shows no partition table, signature or mount, and nothing is built on it. These two
 * need the columns FSTYPE and PTTYPE. */
bool lsblk_is_blank(const Snapshot *snapshot, const Disk *disk);

/* Whether a filesystem of this type is on the disk, or anywhere above it. */
bool lsblk_holds(const Snapshot *snapshot, const Disk *disk, const char *fstype);
