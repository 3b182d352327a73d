/* A snapshot: what a host's tools printed, untouched, as named files with their exit statuses. */
#pragma once

#include "base/json.h"
#include "base/net/ssh.h"

typedef struct Snapshot Snapshot;

Snapshot *snapshot_new(void);
void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)

/* A status of -1 means that the tool never ended. */
void snapshot_put(Snapshot *snapshot, const char *name, const char *text, int status);

/* Runs a script that calls `section NAME COMMAND...` (templates/probe/sections.sh), as root where sudo
 * allows. What arrived before a timeout is kept. */
Snapshot *snapshot_capture(Ssh *ssh, const char *script, double timeout, GError **error);

/* The same as the user who has logged in. */
Snapshot *snapshot_capture_as_user(Ssh *ssh, const char *script, double timeout, GError **error);

/* The same on this machine, as this user. The script must bound its own time. */
Snapshot *snapshot_capture_here(const char *script, GError **error);

/* Splits what such a script printed. */
Snapshot *snapshot_from_stream(const char *stream, const char *boundary);

/* A file's text, lent. Fails, saying why, when it is missing or empty or its tool did not succeed. */
const char *snapshot_read(const Snapshot *snapshot, const char *name, GError **error);

/* A file has one parser, and is parsed once however many checks read it. So the result must not be changed.
 */
typedef json_t *(*SnapshotParser)(const Snapshot *snapshot, const char *name, GError **error);
json_t *snapshot_parse(const Snapshot *snapshot, const char *name, SnapshotParser parse, GError **error);
json_t *snapshot_read_json(const Snapshot *snapshot, const char *name, GError **error);

/* A file's text whatever its tool's exit status, lent; NULL when it is missing. *status is -1 or 124 for a
 * tool that did not end, and 0 in a snapshot put together by hand. */
const char *snapshot_output(const Snapshot *snapshot, const char *name, int *status);

/* Whether the snapshot has the file, however its tool ended. */
bool snapshot_has(const Snapshot *snapshot, const char *name);

/* Whether the file's tool did not end, or the probe was cut off before it came to that tool. */
bool snapshot_timed_out(const Snapshot *snapshot, const char *name);

/* The names of the files that fit a pattern with * and ?, sorted and lent. */
GPtrArray *snapshot_names(const Snapshot *snapshot, const char *glob);

/* What the tool that made a file printed on stderr; may be NULL. */
const char *snapshot_errors(const Snapshot *snapshot, const char *name);
bool snapshot_has_statuses(const Snapshot *snapshot);

/* What a counters-* file held at the reading before this one in the same boot, and how long before; or NULL.
 */
const char *snapshot_earlier(const Snapshot *snapshot, const char *name, double *seconds);

/* The counters-* files with the boot that they belong to, for a later snapshot_add_earlier. */
json_t *snapshot_counters(const Snapshot *snapshot);
/* Does nothing with those of another boot. */
void snapshot_add_earlier(Snapshot *snapshot, json_t *counters);

/* False only for a file that was left out of a snapshot put together by hand, which is one without statuses.
 */
bool snapshot_expects(const Snapshot *snapshot, const char *name);

/* The value of a "key=value" line, trimmed; NULL when there is none. */
char *snapshot_value(const Snapshot *snapshot, const char *name, const char *key);

/* The files that snapshot_save would write, by name. Of one past 1 MiB, only the end is kept. */
json_t *snapshot_files(const Snapshot *snapshot);

/* As DIR/NAME for each file, and DIR/status.json. A directory made by hand needs no status.json. */
bool snapshot_save(const Snapshot *snapshot, const char *directory, GError **error);
Snapshot *snapshot_load(const char *directory, GError **error);
