/* Opening the ledger, and loading and saving a host's record.
 *
 * A record is spread over four places, so that a reader pays only for what it asks for:
 *   - its row of `hosts` has what lists and searches need, in columns;
 *   - `facts` has its details as one JSON text, and each bulky section as another;
 *   - `peer_sets` has its traits and firmware, which it shares with the hosts that are like it;
 *   - `findings` has a row for each of its findings.
 *
 * cli_open opens the ledger. The engine saves a record after each step, within a transaction of its own, and
 * provision/views/ only peek. A failure sticks to the connection, so callers may make many calls and then ask
 * ledger_check or ledger_commit once. */
#include "base/clock.h"
#include "pool/ledger/outbox.h"
#include "pool/ledger/private.h"
#include "pool/ledger/readings.h"
#include "pool/ledger/sharing.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* False when the ledger names another site. */
static bool check_name(Ledger *ledger, GError **error)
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
            ledger->path, name, ours ? "is" : "has no", ours ? ours : "name");
    return ledger_check(ledger, error);
}

/* Every spelling of the ledger's path must lead to the same locks. */
static bool open_locks(Ledger *ledger, bool writable, GError **error)
{
    g_autofree char *real = realpath(ledger->path, NULL);
    const char *path = real ? real : ledger->path;
    g_autofree char *lock_path = g_strconcat(path, "-locks", NULL);
    ledger->locks = open(lock_path, O_CLOEXEC | (writable ? O_RDWR | O_CREAT : O_RDONLY), 0666);
    int cause = errno;
    sharing_adopt_group(path);
    if (ledger->locks < 0 && writable)
        return fail(error, ERR_SYSTEM, "cannot open %s: %s", lock_path, g_strerror(cause));
    return true;
}

/* A reader leaves the file in the format that it has, since an older program may still be using it. */
static bool prepare_to_read(Ledger *ledger, int format, GError **error)
{
    open_locks(ledger, false, NULL);
    if (format == LEDGER_FORMAT)
        return true;
    database_work_on_copy(ledger->database);
    return format_update(ledger, true, error);
}

/* Damage is looked for first: a write would spread it, and a run would meet it halfway through its hosts. */
static bool prepare_to_write(Ledger *ledger, bool is_known_sound, GError **error)
{
    Database *database = ledger->database;
    if (!is_known_sound)
        database_need_sound(database);
    database_switch_to_wal(database); /* a restored backup may be in another mode */
    int format =
        format_read(ledger, error); /* this read makes the write-ahead log, for open_locks to share */
    if (format < 0 || !open_locks(ledger, true, error))
        return false;
    if (format != LEDGER_FORMAT && !format_update(ledger, false, error))
        return false;
    ledger_begin(ledger);
    database_run(database,
                 "INSERT INTO site SELECT ?1 WHERE ?1 IS NOT NULL AND NOT EXISTS (SELECT * FROM site)", "t",
                 ledger->site->name);
    return ledger_commit(ledger, error) && check_name(ledger, error);
}

static Ledger *open_ledger(const char *path, const Site *site, bool writable, bool is_known_sound,
                           GError **error)
{
    g_autoptr(Ledger) ledger = g_new(Ledger, 1);
    sharing_adopt_mode(path);
    *ledger = (Ledger){.site = site,
                       .path = g_strdup(path),
                       .locks = -1,
                       .renamed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       .new_names = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
                       .database = database_open(path, writable, error)};
    if (!ledger->database)
        return NULL;
    int format = format_read(ledger, error);
    if (format < 0 || (format > 0 && !check_name(ledger, error)))
        return NULL;
    bool ready =
        writable ? prepare_to_write(ledger, is_known_sound, error) : prepare_to_read(ledger, format, error);
    return ready ? g_steal_pointer(&ledger) : NULL;
}

Ledger *ledger_open(const char *path, const Site *site, bool writable, GError **error)
{
    return open_ledger(path, site, writable, false, error);
}

Ledger *ledger_reopen(const char *path, const Site *site, bool writable, GError **error)
{
    return open_ledger(path, site, writable, true, error);
}

void ledger_close(Ledger *ledger)
{
    if (!ledger)
        return;
    database_close(ledger->database);
    g_hash_table_unref(ledger->renamed);
    g_hash_table_unref(ledger->new_names);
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

json_t *readings_load(Ledger *ledger, const char *name)
{
    json_t *reading = NULL;
    sqlite3_stmt *rows =
        database_query(ledger->database, "SELECT value FROM readings WHERE name = ?", "t", name);
    while (database_next(ledger->database, rows))
        reading = database_json(ledger->database, rows, 0);
    return reading;
}

void readings_put(Ledger *ledger, const char *name, const json_t *reading)
{
    g_autofree char *text = json_to_text(reading);
    database_run(ledger->database, "INSERT OR REPLACE INTO readings VALUES (?, ?)", "tt", name, text);
}

static const gint64 *find_alias(const Ledger *ledger, const char *name)
{
    if (g_hash_table_size(ledger->renamed) == 0)
        return NULL;
    g_autofree char *key = g_ascii_strdown(name, -1);
    return g_hash_table_lookup(ledger->renamed, key);
}

gint64 ledger_host_id(Ledger *ledger, const char *host)
{
    const gint64 *alias = find_alias(ledger, host);
    if (alias)
        return *alias;
    return database_number(
        ledger->database, database_query(ledger->database, "SELECT id FROM hosts WHERE name = ?", "t", host));
}

const char *ledger_row_name(const Ledger *ledger, gint64 id, const char *stored_name)
{
    const char *new_name = g_hash_table_lookup(ledger->new_names, &id);
    if (new_name)
        return new_name;
    return find_alias(ledger, stored_name) ? NULL : stored_name;
}

/* As text, for g_free; NULL when there is none. SQLite checks it, which is far quicker than parsing it. */
static char *load_fact(Ledger *ledger, gint64 id, const char *kind, bool only_nics)
{
    char *text = NULL;
    sqlite3_stmt *row = database_query(
        ledger->database,
        "SELECT iif(?, json_object('nics', value -> 'nics', 'neighbours', value -> 'neighbours'), value),"
        " json_valid(value) FROM facts WHERE host = ? AND kind = ?",
        "iit", (gint64)only_nics, id, kind);
    while (database_next(ledger->database, row)) {
        set_text(&text, column_text(row, 0));
        if (!sqlite3_column_int(row, 1))
            database_fail(ledger->database, SQLITE_CORRUPT, sqlite3_errstr(SQLITE_CORRUPT));
    }
    return text;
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
    g_autofree char *text = load_fact(ledger, ledger_host_id(ledger, host), "evidence", false);
    return text ? json_loads(text, 0, NULL) : NULL;
}

void ledger_save_evidence(Ledger *ledger, const char *host, const json_t *evidence)
{
    save_fact(ledger, ledger_host_id(ledger, host), "evidence", evidence);
}

/* The columns of `hosts` that hold the hardware's identity, as X(column, field). They follow RECORD_COLUMNS.
 */
#define IDENTITY_COLUMNS(X)                                                                                  \
    X(manufacturer, manufacturer)                                                                            \
    X(model, model) X(seen_serial, serial) X(service_tag, service_tag) X(seen_uuid, uuid) X(power, power)
#define TEXT_COLUMNS(X) RECORD_COLUMNS(X) IDENTITY_COLUMNS(X)
#define AS_NAME(column, field) ", " #column
#define AS_ASSIGNMENT(column, field) ", " #column " = ?"
#define IN_RECORD(column, field) &record->field,
#define IN_IDENTITY(column, field) &record_identity(record)->field,
#define TEXT_SLOTS RECORD_COLUMNS(IN_RECORD) IDENTITY_COLUMNS(IN_IDENTITY)

enum { STAGE, SINCE, HAS_OS, OPERATION_ID, REMOVED_AT, DRAINS, FIRST_TEXT };

static json_t *read_drains(Ledger *ledger, sqlite3_stmt *row, int column)
{
    g_autoptr(json_t) none = json_array(),
                      stored = column_text(row, column) ? database_json(ledger->database, row, column) : NULL;
    return drain_list_with(none, stored);
}

/* NULL when it has none. */
static char *drains_as_stored(const Record *record)
{
    return json_array_size(record->drains) ? json_to_text(record->drains) : NULL;
}

static void read_columns(sqlite3_stmt *row, Record *record)
{
    for (Stage stage = STAGE_NEW; stage <= STAGE_USABLE; stage++)
        if (same(column_text(row, STAGE), stage_name(stage)))
            record_advance(record, stage);
    record->since = sqlite3_column_double(row, SINCE);
    record->has_os = sqlite3_column_int(row, HAS_OS);
    record->removed_at = sqlite3_column_double(row, REMOVED_AT);
    if (column_text(row, OPERATION_ID) && !record->operation)
        record->operation =
            g_memdup2(&(Operation){.id = g_strdup(column_text(row, OPERATION_ID))}, sizeof(Operation));
    char **slots[] = {TEXT_SLOTS};
    for (int i = 0; i < (int)G_N_ELEMENTS(slots); i++)
        set_text(slots[i], column_text(row, FIRST_TEXT + i));
}

/* A system may give any bytes as its serial, and results are JSON, so the texts are made valid UTF-8. */
static void write_columns(Ledger *ledger, gint64 id, Record *record)
{
    enum { FIRST_TEXT_VALUE = 9 };
    g_autofree char *drains = drains_as_stored(record);
    sqlite3_stmt *update =
        database_query(ledger->database,
                       "UPDATE hosts SET stage = ?2, state = ?3, since = ?4, has_os = ?5, operation_id = ?6,"
                       " removed_at = ?7, drains = ?8" TEXT_COLUMNS(AS_ASSIGNMENT) " WHERE id = ?1",
                       "ittritit", id, stage_name(record->stage), record_state(record), record->since,
                       (gint64)record->has_os, record->operation ? record->operation->id : NULL,
                       (gint64)record->removed_at, drains);
    char **slots[] = {TEXT_SLOTS};
    for (int i = 0; update && i < (int)G_N_ELEMENTS(slots); i++)
        sqlite3_bind_text(update, FIRST_TEXT_VALUE + i, *slots[i] ? g_utf8_make_valid(*slots[i], -1) : NULL,
                          -1, g_free);
    database_next(ledger->database, update);
}

static json_t *load_details(Ledger *ledger, gint64 id, bool is_brief)
{
    json_t *details = NULL;
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT iif(?, json_remove(value, '$.checks', '$.durations', '$.asked',"
                       " '$.tally', '$.passed_plan'), value)"
                       " FROM facts WHERE host = ? AND kind = 'details'",
                       "ii", (gint64)is_brief, id);
    while (database_next(ledger->database, row))
        details = database_json(ledger->database, row, 0);
    return details ? details : json_object();
}

static void load_facts(Ledger *ledger, gint64 id, RecordSection parts, Record *record)
{
    g_autoptr(json_t) details = load_details(ledger, id, parts & SECTION_BRIEF);
    RecordSection part = 1;
    for (const char *const *kind = WORDS(SECTION_NAMES); *kind; kind++, part <<= 1) {
        bool only_nics = part == SECTION_HARDWARE && parts & SECTION_NICS;
        if (parts & part || only_nics)
            sections_take_text(record->bulky, part, load_fact(ledger, id, *kind, only_nics));
    }
    if (!(parts & SECTION_BRIEF))
        peer_sets_load(ledger, id, details);
    record_set_details(record, details);
}

/* The row's statement stays open throughout, so all of the record is read at one moment. */
Record *ledger_load_row(Ledger *ledger, gint64 id, const char *name, RecordSection parts)
{
    Record *record = record_new(name);
    record->sections = parts;
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT stage, since, has_os, operation_id, removed_at, drains" TEXT_COLUMNS(
                           AS_NAME) " FROM hosts WHERE id = ?",
                       "i", id);
    while (database_next(ledger->database, row)) {
        if (!(parts & SECTION_COLUMNS))
            load_facts(ledger, id, parts, record);
        read_columns(row, record);
        json_decref(record->drains);
        record->drains = read_drains(ledger, row, DRAINS);
        g_ptr_array_unref(record->findings);
        record->findings = findings_load(ledger, id);
    }
    const Host *host = record->findings->len ? site_find_host(ledger->site, name) : NULL;
    if (host)
        record_renew_waivers(record, host);
    return record;
}

Record *ledger_load(Ledger *ledger, const char *host)
{
    return ledger_load_row(ledger, ledger_host_id(ledger, host), host, SECTION_ALL);
}

Record *ledger_peek(Ledger *ledger, const char *host, RecordSection parts)
{
    Record *record = ledger_load_row(ledger, ledger_host_id(ledger, host), host, parts);
    record->is_peeked = true;
    return record;
}

json_t *ledger_stored_drains(Ledger *ledger, const char *host)
{
    json_t *drains = NULL;
    sqlite3_stmt *row = database_query(ledger->database, "SELECT drains FROM hosts WHERE id = ?", "i",
                                       ledger_host_id(ledger, host));
    while (database_next(ledger->database, row))
        drains = read_drains(ledger, row, 0);
    return drains ? drains : json_array();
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
    add_identity(lines, "serial", record_identity(record)->serial);
    add_identity(lines, "UUID", record_identity(record)->uuid);
    /* The USB link to a BMC has the same MAC in every server of some models. */
    FOR_EACH (const Nic, nic, record_hardware(record)->nics)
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

/* The hooks also hear of a drain that begins or ends while the state stays. */
static void note_new_state(Ledger *ledger, Record *record, gint64 id)
{
    const char *state = record_state(record);
    g_autofree char *previous = NULL, *drains = drains_as_stored(record);
    sqlite3_stmt *row = database_query(
        ledger->database, "SELECT state FROM hosts WHERE id = ? AND (state != ? OR drains IS NOT ?)", "itt",
        id, state, drains);
    while (database_next(ledger->database, row))
        set_text(&previous, column_text(row, 0));
    if (!previous)
        return;
    if (!same(previous, state)) {
        record->since = clock_wall();
        subject_add_event(ledger, (Subject){SUBJECT_HOST, record->name},
                          &(Event){.kind = "state", .text = state, .state = state});
    }
    outbox_post_state(ledger, record, previous);
}

static void save_facts(Ledger *ledger, Record *record, gint64 id)
{
    RecordSection part = 1;
    for (const char *const *kind = WORDS(SECTION_NAMES); *kind; kind++, part <<= 1) {
        g_autoptr(json_t) value = sections_take_edited(record->bulky, part);
        if (value)
            save_fact(ledger, id, *kind, value);
    }

    g_autoptr(json_t) details = record_details(record);
    save_fact(ledger, id, "details", details);
    g_autoptr(json_t) firmware =
        record_identity(record)->firmware ? parts_to_json(record_identity(record)->firmware) : NULL;
    peer_sets_store(ledger, id, record->traits, firmware, json_text(record->tally, "kind"));
}

void ledger_save(Ledger *ledger, Record *record)
{
    if (record->sections & (SECTION_BRIEF | SECTION_COLUMNS))
        database_fail(ledger->database, SQLITE_MISUSE, "a record that was read only in part cannot be saved");
    gint64 id = ledger_host_id(ledger, record->name);
    if (!id)
        return; /* the host has been forgotten */
    if (ledger->site->scheduler.kind != SCHEDULER_NONE)
        record_doubt_scheduler(record);
    findings_save(ledger, record->name, record->findings);
    note_new_state(ledger, record, id);
    save_facts(ledger, record, id);
    write_columns(ledger, id, record);
}

/* Peeks at the hosts that a statement gives as (id, name). */
static GPtrArray *peek_each(Ledger *ledger, sqlite3_stmt *row, RecordSection parts)
{
    GPtrArray *records = g_ptr_array_new_with_free_func((GDestroyNotify)record_free);
    while (database_next(ledger->database, row)) {
        const char *name = ledger_row_name(ledger, sqlite3_column_int64(row, 0), column_text(row, 1));
        if (name)
            g_ptr_array_add(records, ledger_peek(ledger, name, parts));
    }
    return records;
}

GPtrArray *ledger_with_finding(Ledger *ledger, const char *glob)
{
    sqlite3_stmt *row = database_query(ledger->database,
                                       "SELECT id, name FROM hosts WHERE id IN"
                                       " (SELECT host FROM findings WHERE closed IS NULL AND code GLOB ?)",
                                       "t", glob);
    return peek_each(ledger, row, SECTION_COLUMNS);
}

GPtrArray *ledger_untold(Ledger *ledger)
{
    GPtrArray *hosts = g_ptr_array_new();
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT name FROM hosts JOIN facts ON host = id WHERE kind = 'details'"
                       " AND (value ->> 'scheduler_drain' = ? OR value ->> 'former_names' NOT NULL)",
                       "t", SCHEDULER_UNSURE);
    while (database_next(ledger->database, row)) {
        Host *host = site_find_host(ledger->site, column_text(row, 0));
        if (host)
            g_ptr_array_add(hosts, host);
    }
    return hosts;
}

GPtrArray *ledger_with_ended_waiver(Ledger *ledger)
{
    GPtrArray *hosts = g_ptr_array_new();
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT id, name FROM hosts WHERE id IN"
                       " (SELECT host FROM findings WHERE closed IS NULL AND waived_from IS NOT NULL)",
                       "");
    g_autoptr(GPtrArray) records = peek_each(ledger, row, SECTION_COLUMNS);
    FOR_EACH (const Record, record, records)
        if (record->waivers_changed)
            g_ptr_array_add(hosts, site_find_host(ledger->site, record->name));
    return hosts;
}

json_t *ledger_tallies(Ledger *ledger)
{
    json_t *tallies = json_object();
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT name, iif(json_valid(value), value -> 'tally', NULL) FROM hosts"
                       " CROSS JOIN facts ON host = id AND kind = 'details'",
                       "");
    while (database_next(ledger->database, row))
        if (column_text(row, 1))
            json_object_set_new(tallies, column_text(row, 0), database_json(ledger->database, row, 1));
    return tallies;
}

/* What was seen at a BMC counts only while the site file still points the host at that BMC. */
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
