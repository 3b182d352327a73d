/* Builds the ramdisk and a small Debian disk image with mmdebstrap. */
#pragma once

#include "base/common.h"

typedef struct {
    const char *kernel; /* "generic" or "cloud" */
    const char *directory;
    const char *mirror; /* NULL for mmdebstrap's default */
    bool force;
} BuildOptions;

/* Where a kernel's files go by default. It is outside any site or checkout. */
char *builder_cache(const char *kernel);

/* `part` is "ramdisk" or "disk". Does nothing when the part is there and was made by the same recipe.
 * Progress goes to stderr. Returns the path that a site file would name. */
char *builder_build(const char *part, const BuildOptions *options, GError **error);
