/* A job's hosts in rank order: a name or range on each line, perhaps repeated or with `slots=N`. */
#pragma once

#include "base/common.h"

typedef struct {
    GPtrArray *hosts; /* each once */
    GPtrArray *ranks; /* the host of each rank, if the file repeats names or gives slots; or else NULL */
} Hostfile;

/* `path` is for errors. */
Hostfile *hostfile_parse(const char *text, const char *path, GError **error);
void hostfile_free(Hostfile *hostfile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hostfile, hostfile_free)
