/* A disk image, as the netboot installer must know it before writing. */
#pragma once

#include "inventory/disk.h"

typedef struct {
    char *path;
    const char *unpack; /* the filter that turns the file into the raw disk */
    gint64 bytes;       /* of the raw disk */
    char *checksum;     /* of the raw disk, as `cksum` prints it */
    char *stamp;        /* what image_stamp gave before the file was read */
    int sector_size;
    char **names; /* what its system may find its partitions by: their UUIDs and labels */
} Image;

/* Reads the whole file. Refuses all but a complete GPT disk, raw or compressed with zstd, xz or gzip. */
Image *image_inspect(const char *path, GError **error);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* A text that changes whenever the file is written or replaced; NULL when there is no such file. */
char *image_stamp(const char *path);

bool image_fits(const Image *image, const Disk *disk, GError **error);
