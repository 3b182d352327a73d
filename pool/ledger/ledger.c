#include "base/clock.h"
#include "pool/ledger/outbox.h"
#include "pool/ledger/private.h"
#include "pool/ledger/sharing.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* False when the ledger names another site. */
static bool check_name(Ledger *ledger, const char *path, GError **error)
{
    const char *ours = ledger->site->name;
    g_autofree char *name = NULL;
    for (sqlite3_stmt *row = database_query(ledger->database, "SELECT name FROM site", "");
         database_next(ledger->database, row);)
        set_text(&name, column_text(row, 0));
    if (name && !same(name, ours))
        return fail(
            error, ERR_INPUT,
            "the ledger %s belongs to the site '%s', but this site %s '%s'; correct 'name' or use --state",
            path, name, ours ? "is" : "has no", ours ? ours : "name");
    return ledger_check(ledger, error);
}

Ledger *ledger_open(const char *path, const Site *site, bool writable, GError **error)
{
    g_autoptr(Ledger) ledger = g_new(Ledger, 1);
    sharing_adopt_mode(path);
    *ledger = (Ledger){.site = site,
                       .path = g_strdup(path),
                       .locks = -1,
                       .renamed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       .database = database_open(path, ledger_migrations, writable, error)};
    if (!ledger->database || !check_name(ledger, path, error))
        return NULL;
    /* Every spelling of the ledger's path must lead to the same locks. */
    g_autofree char *real = realpath(path, NULL),
                    *lock_path = g_strconcat(real ? real : path, "-locks", NULL);
    ledger->locks = open(lock_path, O_CLOEXEC | (writable ? O_RDWR | O_CREAT : O_RDONLY), 0666);
    sharing_adopt_group(real ? real : path);
    if (!writable)
        return g_steal_pointer(&ledger);
    if (ledger->locks < 0)
        return fail_null(error, ERR_SYSTEM, "cannot open %s: %s", lock_path, g_strerror(errno));
    ledger_begin(ledger);
    database_run(ledger->database,
                 "INSERT INTO site SELECT ?1 WHERE ?1 IS NOT NULL AND NOT EXISTS (SELECT * FROM site)", "t",
                 site->name);
    return ledger_commit(ledger, error) && check_name(ledger, path, error) ? g_steal_pointer(&ledger) : NULL;
}

void ledger_close(Ledger *ledger)
{
    if (!ledger)
        return;
    database_close(ledger->database);
    g_hash_table_unref(ledger->renamed);
    if (ledger->locks >= 0)
        close(ledger->locks);
    g_free(ledger->path);
    g_free(ledger);
}

bool ledger_check(Ledger *ledger, GError **error)
{
    return database_check(ledger->database, error);
}

void ledger_hold_view(Ledger *ledger, bool hold)
{
    database_hold_view(ledger->database, hold);
}

void ledger_begin(Ledger *ledger)
{
    database_begin(ledger->database);
}

bool ledger_commit(Ledger *ledger, GError **error)
{
    return database_commit(ledger->database, error);
}

gint64 ledger_host_id(Ledger *ledger, const char *host)
{
    g_autofree char *key = g_ascii_strdown(host, -1);
    const gint64 *alias = g_hash_table_lookup(ledger->renamed, key);
    if (alias)
        return *alias;
    gint64 id = 0;
    for (sqlite3_stmt *row =
             database_query(ledger->database, "SELECT id FROM hosts WHERE name = ?", "t", host);
         database_next(ledger->database, row);)
        id = sqlite3_column_int64(row, 0);
    return id;
}

void ledger_enrol(Ledger *ledger, const char *host)
{
    database_run(ledger->database, "INSERT OR IGNORE INTO hosts (name, since) VALUES (?, ?)", "tr", host,
                 clock_wall());
}

static GPtrArray *load_findings(Ledger *ledger, gint64 id)
{
    GPtrArray *findings = findings_new();
    sqlite3_stmt *row = database_query(ledger->database,
                                       "SELECT code, result, subject, message, remedy, expected, seen"
                                       " FROM findings WHERE host = ? AND closed IS NULL ORDER BY id",
                                       "i", id);
    while (database_next(ledger->database, row)) {
#define TEXT(column) ((char *)column_text(row, column))
        Finding borrowed = {TEXT(0), result_from_name(TEXT(1)), TEXT(2), TEXT(3), TEXT(4), TEXT(5), TEXT(6)};
#undef TEXT
        g_ptr_array_add(findings, finding_copy(&borrowed));
    }
    return findings;
}

static json_t *load_fact(Ledger *ledger, gint64 id, const char *kind, bool only_nics)
{
    json_t *value = NULL;
    sqlite3_stmt *row = database_query(
        ledger->database,
        "SELECT iif(?, json_object('nics', value -> 'nics', 'neighbours', value -> 'neighbours'), value)"
        " FROM facts WHERE host = ? AND kind = ?",
        "iit", (gint64)only_nics, id, kind);
    while (database_next(ledger->database, row))
        value = database_json(ledger->database, row, 0);
    return value;
}

static void save_fact(Ledger *ledger, gint64 id, const char *kind, const json_t *value)
{
    g_autofree char *text = json_to_text(value);
    database_run(
        ledger->database,
        "INSERT INTO facts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3 WHERE value != ?3", "itt",
        id, kind, text);
}

json_t *ledger_load_evidence(Ledger *ledger, const char *host)
{
    return load_fact(ledger, ledger_host_id(ledger, host), "evidence", false);
}

void ledger_save_evidence(Ledger *ledger, const char *host, const json_t *evidence)
{
    save_fact(ledger, ledger_host_id(ledger, host), "evidence", evidence);
}

static void add_bulk(Ledger *ledger, gint64 id, RecordSection parts, json_t *details)
{
    RecordSection part = 1;
    for (const char *const *kind = WORDS(SECTION_NAMES); *kind; kind++, part <<= 1) {
        bool only_nics = part == SECTION_HARDWARE && parts & SECTION_NICS;
        g_autoptr(json_t) value = parts & part || only_nics ? load_fact(ledger, id, *kind, only_nics) : NULL;
        if (value && json_object_update(json_object_get(details, *kind), value) < 0)
            json_object_set(details, *kind, value);
    }
}

Record *ledger_load(Ledger *ledger, const char *host)
{
    return ledger_peek(ledger, host, SECTION_ALL);
}

Record *ledger_peek(Ledger *ledger, const char *host, RecordSection parts)
{
    return ledger_load_row(ledger, ledger_host_id(ledger, host), host, parts);
}

Record *ledger_load_row(Ledger *ledger, gint64 id, const char *name, RecordSection parts)
{
    Record *record = record_new(name);
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT id, stage, since, iif(?, json_remove(details, '$.checks', '$.traits',"
                       " '$.durations', '$.asked', '$.tally', '$.passed_plan',"
                       " '$.hardware.firmware'), details) FROM hosts WHERE id = ?",
                       "ii", (gint64)(parts & SECTION_BRIEF), id);
    while (database_next(ledger->database, row)) {
        g_autoptr(json_t) details = database_json(ledger->database, row, 3);
        for (Stage stage = STAGE_NEW; stage <= STAGE_USABLE; stage++)
            if (same(column_text(row, 1), stage_name(stage)))
                record->stage = stage;
        record->since = sqlite3_column_double(row, 2);
        add_bulk(ledger, id, parts, details);
        record_set_details(record, details);
        g_ptr_array_unref(record->findings);
        record->findings = load_findings(ledger, id);
    }
    const Host *host = record->findings->len ? site_find_host(ledger->site, name) : NULL;
    if (host)
        record_renew_waivers(record, host);
    return record;
}

char *ledger_stored_drain(Ledger *ledger, const char *host)
{
    char *reason = NULL;
    sqlite3_stmt *row = database_query(ledger->database, "SELECT details ->> 'drain' FROM hosts WHERE id = ?",
                                       "i", ledger_host_id(ledger, host));
    while (database_next(ledger->database, row))
        set_text(&reason, column_text(row, 0));
    return reason;
}

void ledger_watch(Ledger *ledger, EventHook hook, void *data)
{
    ledger->hook = hook;
    ledger->hook_data = data;
}

void ledger_add_event(Ledger *ledger, const char *host, const char *kind, const char *text)
{
    database_run(
        ledger->database,
        "INSERT INTO events (host, time, actor, kind, text) SELECT id, ?, ?, ?, ? FROM hosts WHERE name = ?",
        "rtttt", clock_wall(), sharing_actor(), kind, text, host);
    if (ledger->hook)
        ledger->hook(host, text, ledger->hook_data);
}

static void add_finding_event(Ledger *ledger, const char *host, const Finding *finding, const char *what)
{
    g_autofree char *text = g_strdup_printf("%s%s%s: %s", finding->code, finding->subject ? " " : "",
                                            finding->subject ? finding->subject : "", what);
    ledger_add_event(ledger, host, "finding", text);
}

static void save_findings(Ledger *ledger, const Record *record, gint64 id)
{
    Database *database = ledger->database;
    g_autoptr(GPtrArray) stored = load_findings(ledger, id);
    FOR_EACH (const Finding, old, stored) {
        if (findings_have(record->findings, old))
            continue;
        database_run(
            database,
            "UPDATE findings SET closed = ? WHERE host = ? AND closed IS NULL AND code = ? AND subject IS ?",
            "ritt", clock_wall(), id, old->code, old->subject);
        add_finding_event(ledger, record->name, old, "closed");
    }
    FOR_EACH (const Finding, finding, record->findings) {
        if (!findings_have(stored, finding)) {
            database_run(database,
                         "INSERT INTO findings (host, code, subject, opened, result, message, remedy) VALUES "
                         "(?, ?, ?, ?, '', '', '')",
                         "ittr", id, finding->code, finding->subject, clock_wall());
            add_finding_event(ledger, record->name, finding, finding->message);
            g_ptr_array_add(stored, finding_copy(finding));
        }
        database_run(database,
                     "UPDATE findings SET result = ?, message = ?, remedy = ?, expected = ?, seen = ?"
                     " WHERE host = ? AND closed IS NULL AND code = ? AND subject IS ?",
                     "tttttitt", result_name(finding->result), finding->message, finding->remedy,
                     finding->expected, finding->seen, id, finding->code, finding->subject);
    }
}

static void add_identity(GString *lines, const char *kind, const char *value)
{
    g_autofree char *line = identity_is_real(value) ? g_strdelimit(g_strdup(value), "\n", ' ') : NULL;
    if (line)
        g_string_append_printf(lines, "\n%s %s", kind, line);
}

static void save_identities(Ledger *ledger, Record *record, gint64 id)
{
    g_autoptr(GString) lines = g_string_new(record->bmc_address);
    add_identity(lines, "serial", record->hardware->serial);
    add_identity(lines, "UUID", record->hardware->uuid);
    /* The USB link to a BMC has the same MAC in every server of some models. */
    FOR_EACH (const Nic, nic, record->hardware->nics)
        if (!same(nic->kind, "bmc-link"))
            add_identity(lines, "MAC", nic->mac);
    if (same(record->identities, lines->str))
        return;
    set_text(&record->identities, lines->str);
    database_run(ledger->database, "DELETE FROM identities WHERE host = ?", "i", id);
    g_auto(GStrv) values = g_strsplit(lines->str, "\n", -1);
    for (guint i = 1; values[0] && values[i]; i++)
        database_run(ledger->database, "INSERT OR IGNORE INTO identities VALUES (?, ?, ?)", "itt", id,
                     values[i], record->bmc_address);
}

void ledger_save(Ledger *ledger, Record *record)
{
    gint64 id = ledger_host_id(ledger, record->name);
    const char *state = record_state(record);
    save_findings(ledger, record, id);
    g_autofree char *previous = NULL;
    for (sqlite3_stmt *row = database_query(
             ledger->database, "SELECT state FROM hosts WHERE id = ? AND state != ?", "it", id, state);
         database_next(ledger->database, row);)
        set_text(&previous, column_text(row, 0));
    if (previous) {
        record->since = clock_wall();
        ledger_add_event(ledger, record->name, "state", state);
        outbox_post_state(ledger, record, previous);
    }
    RecordSection part = 1;
    for (const char *const *kind = WORDS(SECTION_NAMES); *kind; kind++, part <<= 1) {
        g_autoptr(json_t) value = record->unsaved & part ? record_section(record, part) : NULL;
        if (value)
            save_fact(ledger, id, *kind, value);
    }
    record->unsaved = SECTION_NONE;
    g_autoptr(json_t) details = record_details(record);
    g_autofree char *text = json_to_text(details);
    database_run(ledger->database,
                 "UPDATE hosts SET stage = ?, state = ?, since = ?, details = ? WHERE id = ?", "ttrti",
                 stage_name(record->stage), state, record->since, text, id);
}

json_t *ledger_history(Ledger *ledger, const char *host, int limit, bool major)
{
    json_t *events = json_array();
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT strftime('%Y-%m-%dT%H:%M:%SZ', time, 'unixepoch'), actor, kind, text FROM"
                       " (SELECT * FROM events WHERE host = ? AND NOT (? AND kind IN ('intent', 'note'))"
                       " ORDER BY id DESC LIMIT ?) ORDER BY id",
                       "iii", ledger_host_id(ledger, host), (gint64)major, (gint64)limit);
    while (database_next(ledger->database, row)) {
        json_t *event = json_object();
        const char *const *keys = WORDS("time", "actor", "kind", "text");
        for (int i = 0; keys[i]; i++)
            json_put(event, keys[i], column_text(row, i));
        json_array_append_new(events, event);
    }
    return events;
}

GPtrArray *ledger_with_finding(Ledger *ledger, const char *glob)
{
    GPtrArray *records = g_ptr_array_new_with_free_func((GDestroyNotify)record_free);
    sqlite3_stmt *row = database_query(ledger->database,
                                       "SELECT DISTINCT name FROM findings JOIN hosts ON hosts.id = host"
                                       " WHERE closed IS NULL AND code GLOB ?",
                                       "t", glob);
    while (database_next(ledger->database, row))
        g_ptr_array_add(records, ledger_peek(ledger, column_text(row, 0), SECTION_NONE));
    return records;
}

GPtrArray *ledger_with_ended_waiver(Ledger *ledger)
{
    GPtrArray *hosts = g_ptr_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    sqlite3_stmt *row = database_query(ledger->database,
                                       "SELECT DISTINCT name FROM findings JOIN hosts ON hosts.id = host"
                                       " WHERE closed IS NULL AND result = 'warn' AND message LIKE '%]'",
                                       "");
    while (database_next(ledger->database, row))
        g_ptr_array_add(names, g_strdup(column_text(row, 0)));
    FOR_EACH (const char, name, names) {
        g_autoptr(Record) record = ledger_peek(ledger, name, SECTION_BRIEF);
        if (record->waivers_changed)
            g_ptr_array_add(hosts, site_find_host(ledger->site, name));
    }
    return hosts;
}

json_t *ledger_tallies(Ledger *ledger)
{
    json_t *tallies = json_object();
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT name, iif(json_valid(details), details -> 'tally', NULL) AS tally"
                       " FROM hosts WHERE tally IS NOT NULL",
                       "");
    while (database_next(ledger->database, row))
        json_object_set_new(tallies, column_text(row, 0), database_json(ledger->database, row, 1));
    return tallies;
}

/* A sighting counts only while the site file still points that host at that BMC. */
static bool still_planned(const Ledger *ledger, const char *name, const char *bmc_address)
{
    const Host *host = site_find_host(ledger->site, name);
    return host && same(host->bmc.address, bmc_address);
}

void ledger_find_twins(Ledger *ledger, Record *record, GPtrArray *findings)
{
    const char *host = record->name;
    save_identities(ledger, record, ledger_host_id(ledger, host));
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT name, theirs.bmc_address, ours.bmc_address, max(ours.value)"
                       " FROM identities ours JOIN identities theirs ON theirs.value = ours.value AND "
                       "theirs.host != ours.host"
                       " JOIN hosts ON hosts.id = theirs.host WHERE ours.host = ? GROUP BY name LIMIT 16",
                       "i", ledger_host_id(ledger, host));
    while (database_next(ledger->database, row))
        if (still_planned(ledger, column_text(row, 0), column_text(row, 1)) &&
            still_planned(ledger, host, column_text(row, 2)))
            findings_add(findings, CODE_IDENTITY_DUPLICATE, column_text(row, 0),
                         "%s (BMC %s) also has the %s", column_text(row, 0), column_text(row, 1),
                         column_text(row, 3));
}
