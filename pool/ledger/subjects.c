/* The subjects' rows, locks and histories.
 *
 * A host has its row in `hosts`, and any other subject in `subjects`. A lock is one byte of the file
 * LEDGER-locks, so it dies with its process. An event is stored once, with its subject; `event_hosts` lists
 * the hosts whose histories show it as well, such as those behind a dead switch. */
#include "base/clock.h"
#include "pool/ledger/private.h"
#include "pool/ledger/sharing.h"

#include <fcntl.h>
#include <unistd.h>

static const char *const kind_names[] = {SUBJECT_KIND_NAMES};

SubjectKind subject_kind_from_name(const char *name)
{
    for (SubjectKind kind = SUBJECT_HOST; kind < SUBJECT_GROUP; kind++)
        if (same(name, kind_names[kind]))
            return kind;
    return SUBJECT_GROUP;
}

SubjectRow subject_find(Ledger *ledger, Subject subject)
{
    if (subject.kind == SUBJECT_HOST)
        return (SubjectRow){.host = ledger_host_id(ledger, subject.name)};
    sqlite3_stmt *row =
        database_query(ledger->database, "SELECT id FROM subjects WHERE kind = ? AND name = ?", "tt",
                       kind_names[subject.kind], subject.name);
    return (SubjectRow){.subject = database_number(ledger->database, row)};
}

void subject_enrol(Ledger *ledger, Subject subject)
{
    if (subject.kind == SUBJECT_HOST)
        database_run(ledger->database, "INSERT OR IGNORE INTO hosts (name, since) VALUES (?, ?)", "tr",
                     subject.name, clock_wall());
    else
        database_run(ledger->database, "INSERT OR IGNORE INTO subjects (kind, name) VALUES (?, ?)", "tt",
                     kind_names[subject.kind], subject.name);
}

void ledger_enrol(Ledger *ledger, const char *host)
{
    subject_enrol(ledger, (Subject){SUBJECT_HOST, host});
}

bool ledger_lock_byte(const Ledger *ledger, gint64 byte, bool take)
{
    struct flock lock = {
        .l_type = take ? F_WRLCK : F_UNLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(ledger->locks, F_SETLK, &lock) == 0;
}

/* A length of 0 reaches to the end. */
static int find_holder(const Ledger *ledger, gint64 start, gint64 length)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    if (fcntl(ledger->locks, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return 0;
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

int ledger_byte_holder(const Ledger *ledger, gint64 byte)
{
    return find_holder(ledger, byte, 1);
}

int ledger_any_holder(const Ledger *ledger)
{
    return find_holder(ledger, 0, 0);
}

static gint64 byte_of(Ledger *ledger, Subject subject)
{
    SubjectRow row = subject_find(ledger, subject);
    return subject.kind == SUBJECT_HOST ? row.host : SUBJECT_LOCKS + row.subject;
}

bool subject_lock(Ledger *ledger, Subject subject)
{
    gint64 byte = byte_of(ledger, subject);
    return byte != 0 && byte != SUBJECT_LOCKS && ledger_lock_byte(ledger, byte, true);
}

void subject_unlock(Ledger *ledger, Subject subject)
{
    ledger_lock_byte(ledger, byte_of(ledger, subject), false);
}

int subject_holder(Ledger *ledger, Subject subject)
{
    return ledger_byte_holder(ledger, byte_of(ledger, subject));
}

bool ledger_lock(Ledger *ledger, const char *host)
{
    return subject_lock(ledger, (Subject){SUBJECT_HOST, host});
}

void ledger_unlock(Ledger *ledger, const char *host)
{
    subject_unlock(ledger, (Subject){SUBJECT_HOST, host});
}

bool ledger_lock_fabric(Ledger *ledger, bool take)
{
    return ledger_lock_byte(ledger, FABRIC_LOCK, take);
}

bool ledger_mark_queued(Ledger *ledger, const char *host)
{
    return ledger_lock_byte(ledger, QUEUE_LOCKS + ledger_host_id(ledger, host), true);
}

void ledger_unmark_queued(Ledger *ledger, const char *host)
{
    ledger_lock_byte(ledger, QUEUE_LOCKS + ledger_host_id(ledger, host), false);
}

int ledger_row_holder(const Ledger *ledger, gint64 id)
{
    int holder = ledger_byte_holder(ledger, id);
    return holder ? holder : ledger_byte_holder(ledger, QUEUE_LOCKS + id);
}

int ledger_holder(Ledger *ledger, const char *host)
{
    return ledger_row_holder(ledger, ledger_host_id(ledger, host));
}

bool ledger_is_locked(Ledger *ledger, const char *host)
{
    return subject_holder(ledger, (Subject){SUBJECT_HOST, host});
}

void ledger_mark_passing(Ledger *ledger)
{
    ledger_lock_byte(ledger, PASSING_LOCKS + getpid(), true);
}

bool ledger_holder_is_passing(Ledger *ledger, const char *host)
{
    int holder = ledger_holder(ledger, host);
    return holder > 0 && ledger_byte_holder(ledger, PASSING_LOCKS + holder);
}

bool ledger_is_held_for_long(Ledger *ledger, const char *host)
{
    return ledger_is_locked(ledger, host) && !ledger_holder_is_passing(ledger, host);
}

void ledger_watch(Ledger *ledger, EventHook hook, void *data)
{
    ledger->hook = hook;
    ledger->hook_data = data;
}

static void tell_watcher(const Ledger *ledger, const char *host, const Event *event)
{
    if (ledger->hook)
        ledger->hook(host, event->text, ledger->hook_data);
}

/* A host that has no row has been forgotten, and an event does not bring it back. */
void subject_add_event(Ledger *ledger, Subject subject, const Event *event)
{
    static const char *const actions[] = {[EVENT_OPENED] = "opened", [EVENT_CLOSED] = "closed"};
    if (subject.kind == SUBJECT_HOST)
        tell_watcher(ledger, subject.name, event);
    else
        subject_enrol(ledger, subject);
    if (same(event->kind, "progress"))
        tell_watcher(ledger, NULL, event);
    SubjectRow row = subject_find(ledger, subject);
    if (!row.host && !row.subject)
        return;
    database_run(
        ledger->database,
        "INSERT INTO events (host, subject, time, actor, kind, text, state, code, part, repair, action)"
        " VALUES (nullif(?, 0), nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?)",
        "iirttttttit", row.host, row.subject, clock_wall(), sharing_actor(), event->kind, event->text,
        event->state, event->code, event->part, event->repair, actions[event->action]);
    for (const char *const *host = event->hosts; host && *host; host++) {
        /* `event_hosts` has no row ids, so the last one is still the event's. */
        database_run(
            ledger->database,
            "INSERT OR IGNORE INTO event_hosts SELECT ?1, last_insert_rowid() WHERE ?1 NOT IN (0, ?2)", "ii",
            ledger_host_id(ledger, *host), row.host);
        tell_watcher(ledger, *host, event);
    }
}

void ledger_add_event(Ledger *ledger, const char *host, const char *kind, const char *text)
{
    subject_add_event(ledger, (Subject){SUBJECT_HOST, host}, &(Event){.kind = kind, .text = text});
}

json_t *subject_history(Ledger *ledger, Subject subject, int limit, bool major)
{
    json_t *events = json_array();
    SubjectRow about = subject_find(ledger, subject);
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT strftime('%Y-%m-%dT%H:%M:%SZ', time, 'unixepoch'), actor, kind, text FROM"
                       " (SELECT * FROM events WHERE id IN (SELECT event FROM host_histories WHERE host = ?"
                       "   UNION ALL SELECT id FROM events WHERE subject = ?)"
                       "  AND NOT (? AND kind IN ('intent', 'note')) ORDER BY id DESC LIMIT ?) ORDER BY id",
                       "iiii", about.host, about.subject, (gint64)major, (gint64)limit);
    while (database_next(ledger->database, row)) {
        json_t *event = json_object();
        const char *const *keys = WORDS("time", "actor", "kind", "text");
        for (int i = 0; keys[i]; i++)
            json_put(event, keys[i], column_text(row, i));
        json_array_append_new(events, event);
    }
    return events;
}

json_t *ledger_history(Ledger *ledger, const char *host, int limit, bool major)
{
    return subject_history(ledger, (Subject){SUBJECT_HOST, host}, limit, major);
}
