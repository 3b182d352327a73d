#include "pool/repairs/repairs.h"

#include "base/clock.h"
#include "base/text.h"
#include "pool/ledger/outbox.h"
#include "pool/ledger/private.h"
#include "pool/ledger/sharing.h"

static void stamp(json_t *item, gint64 id, double opened)
{
    json_object_set_new(item, "id", json_integer(id));
    json_give(item, "opened", text_from_time(opened));
}

/* The notes are kept apart from the stored item, and added to it for whoever reads it. */
static void add_notes(Ledger *ledger, json_t *item)
{
    json_object_del(item, "notes");
    sqlite3_stmt *row = database_query(
        ledger->database, "SELECT time, actor, kind, text FROM repair_notes WHERE repair = ? ORDER BY id",
        "i", json_int(item, "id"));
    while (database_next(ledger->database, row)) {
        json_t *note = json_object();
        json_give(note, "time", text_from_time(sqlite3_column_double(row, 0)));
        json_put(note, "actor", column_text(row, 1));
        json_put(note, "kind", column_text(row, 2));
        json_put(note, "text", column_text(row, 3));
        json_array_append_new(json_ensure(item, "notes", json_array()), note);
    }
}

/* The row has the id, the item, and when it opened and closed. */
static json_t *read_repair(Ledger *ledger, sqlite3_stmt *row)
{
    json_t *item = database_json(ledger->database, row, 1);
    if (!item)
        return NULL;
    stamp(item, sqlite3_column_int64(row, 0), sqlite3_column_double(row, 2));
    json_give(item, "closed", column_text(row, 3) ? text_from_time(sqlite3_column_double(row, 3)) : NULL);
    add_notes(ledger, item);
    return item;
}

json_t *repairs_load(Ledger *ledger, gint64 id)
{
    json_t *item = NULL;
    sqlite3_stmt *row = database_query(ledger->database,
                                       "SELECT id, item, opened, closed FROM repairs WHERE id = ?", "i", id);
    while (database_next(ledger->database, row))
        item = read_repair(ledger, row);
    return item;
}

json_t *repairs_load_closed(Ledger *ledger)
{
    json_t *items = json_object();
    sqlite3_stmt *row = database_query(
        ledger->database, "SELECT id, item, opened, closed FROM repairs WHERE closed IS NOT NULL ORDER BY id",
        "");
    while (database_next(ledger->database, row)) {
        json_t *item = read_repair(ledger, row);
        json_object_set_new(items, column_text(row, 0), item);
    }
    return items;
}

static json_t *load_open(Ledger *ledger)
{
    json_t *open = json_object();
    sqlite3_stmt *row = database_query(
        ledger->database, "SELECT id, cause, item, opened FROM repairs WHERE closed IS NULL", "");
    while (database_next(ledger->database, row)) {
        json_t *item = database_json(ledger->database, row, 2);
        stamp(item, sqlite3_column_int64(row, 0), sqlite3_column_double(row, 3));
        json_object_set_new(open, column_text(row, 1), item);
    }
    return open;
}

static void copy_stamp(json_t *item, const json_t *stored)
{
    for (const char *const *key = WORDS("id", "opened"); stored && *key; key++)
        json_object_set(item, *key, json_at(stored, *key));
}

void repairs_recall(Ledger *ledger, json_t *items)
{
    g_autoptr(json_t) open = load_open(ledger);
    const char *cause;
    json_t *item;
    json_object_foreach (items, cause, item) {
        copy_stamp(item, json_object_get(open, cause));
        add_notes(ledger, item);
    }
}

/* A run drops a host's old findings before the host queues for its install, so a repair stays open meanwhile.
 * A new fault of a host that only queues is real. */
static bool is_in_other_hands(Ledger *ledger, const json_t *item, bool or_queued)
{
    JSON_EACH (name, json_at(item, "hosts")) {
        const char *host = json_string_value(name);
        if (or_queued ? ledger_holder(ledger, host) != 0 : ledger_is_locked(ledger, host))
            return true;
    }
    return false;
}

static bool names_host(const json_t *item, const json_t *host)
{
    JSON_EACH (named, json_at(item, "hosts"))
        if (json_equal(named, host))
            return true;
    return false;
}

char *repairs_subject(const json_t *item, SubjectKind *kind)
{
    const char *device = json_text(item, "device"), *part = json_text(item, "part");
    const json_t *finding = json_array_get(json_at(item, "findings"), 0);
    *kind = SUBJECT_GROUP;
    if (same(part, "rack") || same(part, "airflow"))
        return g_strconcat("rack ", device, NULL);
    if (same(part, "many hosts"))
        return g_strdup("site");
    if (names_host(item, json_at(item, "device"))) {
        *kind = SUBJECT_HOST;
    } else if (same(part, "switch")) {
        *kind = SUBJECT_SWITCH;
    } else if (json_at(finding, "ends")) {
        *kind = SUBJECT_LINK;
        return g_strdup(json_text(finding, "subject"));
    }
    return g_strdup(device);
}

/* Tells the hosts that `before`, which may be NULL, does not name. A host's own repair is an event of each
 * host that it names. Any other is one event of its subject. */
static void add_event(Ledger *ledger, const json_t *item, const json_t *before, Event event)
{
    SubjectKind kind;
    g_autofree char *name = repairs_subject(item, &kind);
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    JSON_EACH (host, json_at(item, "hosts"))
        if (!names_host(before, host))
            g_ptr_array_add(hosts, (char *)json_string_value(host));
    event.repair = json_int(item, "id");
    if (kind == SUBJECT_HOST) {
        FOR_EACH (const char, host, hosts)
            subject_add_event(ledger, (Subject){SUBJECT_HOST, host}, &event);
    } else if (!before || hosts->len) {
        g_ptr_array_add(hosts, NULL);
        event.hosts = (const char *const *)hosts->pdata;
        subject_add_event(ledger, (Subject){kind, name}, &event);
    }
}

/* A host's own repair is a "repair" event, and counts against it. Any other is an "outage", and does not. */
static void add_events(Ledger *ledger, const json_t *item, const json_t *before, EventAction action)
{
    SubjectKind kind;
    g_free(repairs_subject(item, &kind));
    bool own = kind == SUBJECT_HOST;
    g_autofree char *text =
        g_strdup_printf("repair %" G_GINT64_FORMAT " %s: %s%s%s", json_int(item, "id"),
                        action == EVENT_OPENED ? "opened" : "closed", json_text(item, "part"), own ? "" : " ",
                        own ? "" : json_text(item, "device"));
    add_event(ledger, item, before,
              (Event){.kind = own ? "repair" : "outage", .text = text, .action = action});
}

static void tell_hooks(Ledger *ledger, HookEvent event, json_t *item)
{
    g_autofree char *topic = g_strdup_printf("repair %" G_GINT64_FORMAT, json_int(item, "id"));
    add_notes(ledger, item);
    outbox_post(ledger, event, topic, json_pack("{sO}", "repair", item));
}

/* A hook that takes any other message for an open repair is not misled by a note on a closed one. */
void repairs_add_note(Ledger *ledger, gint64 id, NoteKind kind, const char *text)
{
    g_autoptr(json_t) item = repairs_load(ledger, id);
    if (!item)
        return;
    const char *word = kind == NOTE_DID ? "did" : "note";
    database_run(ledger->database,
                 "INSERT INTO repair_notes (repair, time, actor, kind, text) VALUES (?, ?, ?, ?, ?)", "irttt",
                 id, clock_wall(), sharing_actor(), word, text);
    g_autofree char *line = g_strdup_printf("repair %" G_GINT64_FORMAT ", %s: %s", id, word, text);
    add_event(ledger, item, NULL, (Event){.kind = "repair-note", .text = line});
    tell_hooks(ledger, json_at(item, "closed") ? HOOK_REPAIR_CLOSED : HOOK_REPAIR_NOTED, item);
}

static void open_repair(Ledger *ledger, const char *cause, json_t *item)
{
    g_autofree char *text = json_to_text(item);
    sqlite3_stmt *row = database_query(
        ledger->database, "INSERT INTO repairs (cause, item, opened) VALUES (?, ?, ?) RETURNING id", "ttr",
        cause, text, clock_wall());
    while (database_next(ledger->database, row))
        stamp(item, sqlite3_column_int64(row, 0), clock_wall());
    add_events(ledger, item, NULL, EVENT_OPENED);
    tell_hooks(ledger, HOOK_REPAIR_OPENED, item);
}

static void update_repair(Ledger *ledger, json_t *item, const json_t *stored)
{
    copy_stamp(item, stored);
    g_autofree char *text = json_equal(item, stored) ? NULL : json_to_text(item);
    if (text)
        database_run(ledger->database, "UPDATE repairs SET item = ? WHERE id = ?", "ti", text,
                     json_int(item, "id"));
    add_events(ledger, item, stored, EVENT_OPENED);
}

static void close_repair(Ledger *ledger, json_t *item)
{
    database_run(ledger->database, "UPDATE repairs SET closed = ? WHERE id = ?", "ri", clock_wall(),
                 json_int(item, "id"));
    json_give(item, "closed", text_from_time(clock_wall()));
    add_events(ledger, item, NULL, EVENT_CLOSED);
    tell_hooks(ledger, HOOK_REPAIR_CLOSED, item);
}

bool repairs_is_by_hand(const json_t *item)
{
    JSON_EACH (finding, json_at(item, "findings"))
        if (code_find(json_text(finding, "code"))->flags & IS_BY_HAND)
            return true;
    return false;
}

void repairs_store(Ledger *ledger, json_t *items)
{
    g_autoptr(json_t) open = load_open(ledger);
    const char *cause;
    json_t *item;
    json_object_foreach (open, cause, item)
        if (!json_object_get(items, cause) && !is_in_other_hands(ledger, item, true))
            close_repair(ledger, item);
    json_object_foreach (items, cause, item)
        if (json_object_get(open, cause))
            update_repair(ledger, item, json_object_get(open, cause));
        else if (!is_in_other_hands(ledger, item, false) || repairs_is_by_hand(item))
            open_repair(ledger, cause, item);
}

json_t *repairs_tally(Ledger *ledger)
{
    json_t *tally = json_array();
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT item ->> '$.findings[0].code', sum(closed IS NULL), count(closed) FROM repairs"
                       " GROUP BY 1 ORDER BY count(*) DESC, 1",
                       "");
    while (database_next(ledger->database, row))
        json_array_append_new(tally,
                              json_pack("{ss si si}", "code", column_text(row, 0), "open",
                                        sqlite3_column_int(row, 1), "closed", sqlite3_column_int(row, 2)));
    return tally;
}
