#include "pool/ledger/outbox.h"

#include "base/clock.h"
#include "base/text.h"
#include "pool/ledger/private.h"
#include "pool/ledger/sharing.h"

#define MAX_FAILURES 3 /* in a row */

struct OutboxReader {
    const Ledger *ledger;
    Database *database;
    const char *hook;
};

void outbox_post(Ledger *ledger, HookEvent event, const char *topic, json_t *fields)
{
    g_autoptr(json_t) message =
        json_pack("{ss ss*}", "event", WORDS(HOOK_EVENT_NAMES)[event], "site", ledger->site->name);
    json_give(message, "id", g_uuid_string_random());
    json_give(message, "time", text_from_time(clock_wall()));
    json_put(message, "actor", sharing_actor());
    json_object_update_new(message, fields);
    g_autofree char *text = json_dumps(message, JSON_COMPACT | JSON_ENSURE_ASCII);
    FOR_EACH (const Hook, hook, ledger->site->hooks)
        if (hook->events >> event & 1)
            database_run(ledger->database, "INSERT INTO outbox (hook, topic, message) VALUES (?, ?, ?)",
                         "ttt", hook->name, topic, text);
}

static json_t *describe_state(const Host *host, const Record *record, const char *previous)
{
    json_t *findings = json_array(),
           *fields = json_pack("{ss ss ss ss* so* ss* so}", "host", record->name, "state",
                               record_state(record), "previous", previous, "rack", host->rack, "unit",
                               host->unit ? json_integer(host->unit) : NULL, "address", host->address,
                               "findings", findings);
    json_put(fields, "service_tag", hardware_label(record_identity(record)));
    json_give(fields, "reason", record_why_out(record));
    json_object_set_new(fields, "drains", drain_list_describe(record->drains));
    FOR_EACH (const Finding, finding, record->findings)
        json_array_append_new(findings, finding_to_json(finding, record->name));
    return fields;
}

static json_t *describe_dropped(const char *name, const Record *record, const char *previous,
                                const char *reason)
{
    json_t *fields = describe_state(&(Host){0}, record, previous);
    json_put(fields, "host", name);
    json_put(fields, "state", "dropped");
    json_put(fields, "reason", reason);
    return fields;
}

void outbox_post_state(Ledger *ledger, const Record *record, const char *previous)
{
    if (ledger->site->hooks->len == 0)
        return;
    const Host *host = site_find_host(ledger->site, record->name);
    if (host)
        outbox_post(ledger, HOOK_STATE, record->name, describe_state(host, record, previous));
    else if (record->stage != STAGE_USABLE)
        outbox_post(ledger, HOOK_STATE, record->name,
                    describe_dropped(record->name, record, previous, DROPPED_REASON));
}

/* A former name that another host has taken gets that host's own messages. */
void outbox_post_rename(Ledger *ledger, const Record *record, const char *former_name)
{
    const Host *host = site_find_host(ledger->site, record->name);
    if (!host || ledger->site->hooks->len == 0)
        return;
    if (!site_find_host(ledger->site, former_name)) {
        g_autofree char *reason = g_strconcat("renamed to ", record->name, NULL);
        json_t *gone = describe_dropped(former_name, record, record_state(record), reason);
        json_put(gone, "renamed_to", record->name);
        outbox_post(ledger, HOOK_STATE, former_name, gone);
    }
    json_t *fields = describe_state(host, record, record_state(record));
    json_put(fields, "renamed_from", former_name);
    outbox_post(ledger, HOOK_STATE, record->name, fields);
}

json_t *outbox_summary(Ledger *ledger)
{
    json_t *hooks = json_array();
    sqlite3_stmt *row =
        database_query(ledger->database, "SELECT hook, count(*), max(error) FROM outbox GROUP BY hook", "");
    while (database_next(ledger->database, row))
        json_array_append_new(hooks, json_pack("{ss si so*}", "name", column_text(row, 0), "waiting",
                                               sqlite3_column_int(row, 1), "error",
                                               json_from_text(column_text(row, 2))));
    return hooks;
}

char *outbox_sample(Ledger *ledger, const char *hook)
{
    char *message = NULL;
    sqlite3_stmt *row = database_query(
        ledger->database, "SELECT message FROM outbox WHERE hook = ? ORDER BY error IS NULL, id LIMIT 1", "t",
        hook);
    while (database_next(ledger->database, row))
        set_text(&message, column_text(row, 0));
    return message;
}

bool outbox_drop(Ledger *ledger, const char *hook, GError **error)
{
    ledger_begin(ledger);
    database_run(ledger->database, "DELETE FROM outbox WHERE hook = ?", "t", hook);
    return ledger_commit(ledger, error);
}

OutboxReader *outbox_reader_open(const Ledger *ledger, const char *hook, GError **error)
{
    OutboxReader reader = {ledger, database_open(ledger->path, true, error), hook};
    if (!reader.database)
        return NULL;
    /* A power cut can only undo the deletion of a delivered message, which is then delivered again. */
    database_run(reader.database, "PRAGMA synchronous = NORMAL", "");
    return g_memdup2(&reader, sizeof reader);
}

void outbox_reader_close(OutboxReader *reader)
{
    if (reader)
        database_close(reader->database);
    g_free(reader);
}

/* The oldest message of each topic that has not failed in this attempt. Those that have failed least come
 * first, so that a few bad ones cannot block the rest. */
static json_t *read_heads(const OutboxReader *reader, const json_t *failed)
{
    json_t *heads = json_array();
    sqlite3_stmt *row = database_query(
        reader->database,
        "SELECT min(id), topic, message FROM outbox WHERE hook = ? GROUP BY topic ORDER BY tries, 1", "t",
        reader->hook);
    while (database_next(reader->database, row))
        if (!json_object_get(failed, column_text(row, 1)))
            json_array_append_new(heads,
                                  json_pack("{sI ss ss}", "id", (json_int_t)sqlite3_column_int64(row, 0),
                                            "topic", column_text(row, 1), "message", column_text(row, 2)));
    return heads;
}

static bool deliver_one(const OutboxReader *reader, const json_t *head, Deliver deliver, void *data,
                        bool *gives_up)
{
    g_autoptr(GError) error = NULL;
    bool delivered = deliver(json_text(head, "message"), data, &error);
    *gives_up = !delivered && error->code == ERR_CANCELLED;
    if (delivered)
        database_run(reader->database, "DELETE FROM outbox WHERE id = ?", "i", json_int(head, "id"));
    else if (!*gives_up)
        database_run(reader->database, "UPDATE outbox SET tries = tries + 1, error = ? WHERE id = ?", "ti",
                     error->message, json_int(head, "id"));
    return !error;
}

static bool has_more(const OutboxReader *reader, const json_t *failed)
{
    g_autoptr(json_t) heads = read_heads(reader, failed);
    return json_array_size(heads);
}

/* The last look comes after the lock is given up, since a process that found it taken has left its messages
 * to us. */
bool outbox_reader_deliver(OutboxReader *reader, Deliver deliver, void *data)
{
    g_autoptr(json_t) failed = json_object();
    gint64 lock = HOOK_LOCKS + g_str_hash(reader->hook);
    int in_a_row = 0;
    bool gives_up = false;
    while (!gives_up && has_more(reader, failed) && ledger_lock_byte(reader->ledger, lock, true)) {
        g_autoptr(json_t) heads = read_heads(reader, failed);
        JSON_EACH (head, heads) {
            in_a_row = deliver_one(reader, head, deliver, data, &gives_up) ? 0 : in_a_row + 1;
            if (in_a_row)
                json_object_set_new(failed, json_text(head, "topic"), json_true());
            gives_up |= in_a_row == MAX_FAILURES;
            if (gives_up)
                break;
        }
        ledger_lock_byte(reader->ledger, lock, false);
    }
    return json_object_size(failed) == 0 && database_check(reader->database, NULL);
}
