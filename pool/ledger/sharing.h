/* A ledger's files, where several users share them. */
#pragma once

#include "base/common.h"

/* Refuses a path on a network filesystem, where SQLite's write-ahead log is unsafe. */
bool sharing_check_local(const char *path, GError **error);

/* Makes an empty ledger that its directory's group may write. One that is already there is left as it is. */
bool sharing_create(const char *path, GError **error);

/* If the ledger is group-writable, so is every file that this process makes from now on. */
void sharing_adopt_mode(const char *path);

/* Gives the files beside the ledger its group, for directories that do not pass theirs on. */
void sharing_adopt_group(const char *path);
/* The same for one more file. */
void sharing_share_with(const char *path, const char *beside);

/* Who is acting: under sudo, the user who called it. */
const char *sharing_actor(void);
