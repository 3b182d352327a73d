#include "pool/ledger/drains.h"

#include "pool/ledger/private.h"
#include "pool/ledger/readings.h"
#include "pool/ledger/sharing.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define TAKEN_IN "drains"

/* site.drains for site.db, so that it outlives `rm site.db*`. */
static char *journal_path(const Ledger *ledger)
{
    g_autofree char *real = realpath(ledger->path, NULL);
    GString *path = g_string_new(real ? real : ledger->path);
    if (g_str_has_suffix(path->str, ".db"))
        g_string_truncate(path, path->len - strlen(".db"));
    return g_string_free(g_string_append(path, ".drains"), FALSE);
}

static gint64 size_of(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? info.st_size : 0;
}

static gint64 bytes_taken_in(Ledger *ledger)
{
    g_autoptr(json_t) reading = readings_load(ledger, TAKEN_IN);
    return json_int(reading, "bytes");
}

static void set_taken_in(Ledger *ledger, gint64 bytes)
{
    g_autoptr(json_t) reading = json_pack("{sI}", "bytes", (json_int_t)bytes);
    readings_put(ledger, TAKEN_IN, reading);
}

/* A line begins with its line break, so that one that a crash cut short spoils no other. */
bool drains_note(Ledger *ledger, const Record *record, GError **error)
{
    g_autofree char *path = journal_path(ledger);
    g_autoptr(json_t) entry = json_pack("{ss}", "host", record->name);
    json_put(entry, "site", ledger->site->name);
    json_put(entry, "serial", record->serial);
    json_put(entry, "service_tag", record_identity(record)->service_tag);
    const Host *host = site_find_host(ledger->site, record->name);
    json_put(entry, "bmc", host ? host->bmc.address : record->planned_bmc);
    json_put(entry, "address", host ? host->address : record->address);
    json_put(entry, "drain", record->drain);
    if (record->drain)
        json_object_set(entry, "drains", record->drains);
    g_autofree char *text = json_to_text(entry), *line = g_strconcat("\n", text, NULL);
    gint64 before = size_of(path);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    bool written = fd >= 0 && write(fd, line, strlen(line)) == (ssize_t)strlen(line);
    int cause = errno;
    if (fd >= 0)
        close(fd);
    if (!written)
        return fail(error, ERR_SYSTEM, "cannot write %s: %s", path, g_strerror(cause));
    if (before == 0)
        sharing_share_with(ledger->path, path);
    if (bytes_taken_in(ledger) == before)
        set_taken_in(ledger, size_of(path));
    return true;
}

static const Host *find_by_serial(Ledger *ledger, const char *serial)
{
    const Host *host = NULL;
    sqlite3_stmt *row = database_query(
        ledger->database, "SELECT name FROM identities JOIN hosts ON id = host WHERE value = 'serial ' || ?",
        "t", serial);
    while (database_next(ledger->database, row))
        host = host ? host : site_find_host(ledger->site, column_text(row, 0));
    return host;
}

static const Host *find_by_place(const Site *site, const json_t *entry)
{
    FOR_EACH (const Host, host, site->hosts)
        if (same(host->bmc.address, json_text(entry, "bmc")))
            return host;
    FOR_EACH (const Host, host, site->hosts)
        if (same(host->address, json_text(entry, "address")))
            return host;
    return NULL;
}

/* The name that the entry's machine has now. */
static const char *name_of(Ledger *ledger, const json_t *entry)
{
    const Site *site = ledger->site;
    const Host *host = site_find_identity(site, json_text(entry, "service_tag"));
    if (!host)
        host = site_find_identity(site, json_text(entry, "serial"));
    if (!host)
        host = find_by_serial(ledger, json_text(entry, "serial"));
    if (!host)
        host = site_find_host(site, json_text(entry, "host"));
    if (!host)
        host = find_by_place(site, entry);
    return host ? host->name : json_text(entry, "host");
}

static json_t *read_last_entries(Ledger *ledger, const char *text)
{
    json_t *last = json_object();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autoptr(json_t) entry = json_loads(*line, 0, NULL);
        const char *site = json_text(entry, "site");
        if (json_text(entry, "host") && (!site || same(site, ledger->site->name)))
            json_object_set(last, name_of(ledger, entry), entry);
    }
    return last;
}

/* Those of the entry's drains that the record lacks. A line of release 0.1.0 has one reason and no owner. */
static json_t *lost_drains(const Record *record, const json_t *entry)
{
    g_autoptr(json_t) none = json_array(), listed = drain_list_with(none, json_at(entry, "drains"));
    if (json_array_size(listed) == 0 && !record->drain)
        json_array_append_new(listed, drain_new(DRAIN_OWNER_UNKNOWN, json_text(entry, "drain"), 0));
    return drain_list_without(listed, record->drains);
}

static void restore(Ledger *ledger, const char *name, const json_t *entry)
{
    const Host *host = site_find_host(ledger->site, name);
    if (!ledger_host_id(ledger, name))
        ledger_enrol(ledger, name);
    g_autoptr(Record) record = ledger_load(ledger, name);
    g_autoptr(json_t) lost = lost_drains(record, entry);
    if (json_array_size(lost) == 0 || !ledger_host_id(ledger, name))
        return;
    if (!record->address && !record->planned_bmc) { /* so that it follows a rename */
        set_text(&record->address, host ? host->address : json_text(entry, "address"));
        set_text(&record->planned_bmc, host ? host->bmc.address : json_text(entry, "bmc"));
    }
    record_add_drains(record, lost);
    g_autofree char *reasons = drain_list_sum_up(lost),
                    *text = g_strconcat("drained, as the journal of drains shows, for: ", reasons, NULL);
    ledger_add_event(ledger, name, "drain", text);
    ledger_save(ledger, record);
}

static bool take_in(Ledger *ledger, const char *path, GError **error)
{
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, error))
        return false;
    gint64 from = bytes_taken_in(ledger);
    if (from < 0 || from > (gint64)size) /* it is not the journal that the ledger knew */
        from = 0;
    for (gsize i = 0; i < size; i++) /* a power cut may leave zeros at its end */
        text[i] = (char)(text[i] ? text[i] : '\n');
    g_autoptr(json_t) last = read_last_entries(ledger, text + from);
    const char *name;
    json_t *entry;
    json_object_foreach (last, name, entry)
        if (json_text(entry, "drain"))
            restore(ledger, name, entry);
    set_taken_in(ledger, (gint64)size);
    return true;
}

/* A ledger whose journal is missing starts one with the drains that it has. */
static bool begin_journal(Ledger *ledger, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    sqlite3_stmt *row =
        database_query(ledger->database, "SELECT name FROM hosts WHERE drain IS NOT NULL", "");
    while (database_next(ledger->database, row))
        g_ptr_array_add(names, g_strdup(column_text(row, 0)));
    if (bytes_taken_in(ledger))
        set_taken_in(ledger, 0);
    FOR_EACH (const char, name, names) {
        g_autoptr(Record) record = ledger_peek(ledger, name, SECTION_COLUMNS);
        if (!drains_note(ledger, record, error))
            return false;
    }
    return true;
}

bool drains_recall(Ledger *ledger, bool writable, GError **error)
{
    g_autofree char *path = journal_path(ledger);
    gint64 size = size_of(path);
    if (size ? size == bytes_taken_in(ledger) : !writable)
        return ledger_check(ledger, error);
    ledger_begin(ledger);
    bool read = size_of(path) ? take_in(ledger, path, error) : begin_journal(ledger, error);
    return ledger_commit(ledger, read ? error : NULL) && read;
}
