/* A spreadsheet of machines, as the host entries of a site file. */
#pragma once

#include "base/problems.h"

typedef struct {
    char **columns;        /* "KEY=HEADER"; any of these may be NULL */
    char *names, *profile; /* a range list, and a profile for every host */
    const char *secrets;   /* the file that entries name for their passwords; never NULL */
} SheetOptions;

typedef struct {
    json_t *hosts;     /* the entries */
    json_t *passwords; /* by their keys in the secrets file */
    json_t *unused;    /* the headers of the columns that were not read */
} Sheet;

/* Writes nothing. NULL with every mistake in the error, which never repeats a cell: it may be a password. */
Sheet *sheet_read(const char *path, const SheetOptions *options, GError **error);
void sheet_free(Sheet *sheet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sheet, sheet_free)
