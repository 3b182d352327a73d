/* Reads a failed job's files for `blame`, several at a time, and keeps only a summary of each. A file is told
 * by what it holds. In a directory, scripts, sources and other data are passed over. */
#pragma once

#include "validate/blame/blame.h"

#define JOB_MAX_FILES 200000
#define JOB_MAX_LOG_BYTES ((gint64)16 << 30)

/* Fills in the logs, the dumps, `unread` and `last_written`. It fails for a path that is not there, past a
 * limit, and when no log or dump could be read. */
bool job_files_read(JobFiles *files, const char *const *paths, GError **error);

void job_files_clear(JobFiles *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobFiles, job_files_clear)
