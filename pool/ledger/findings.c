/* The stored findings. A finding is known by its subject, code and part. It keeps its row from the moment
 * that it opens, and that row stays once it has closed. */
#include "base/clock.h"
#include "inventory/waiver.h"
#include "pool/ledger/private.h"

#define FINDING_COLUMNS "code, result, part, message, remedy, expected, seen"
enum { CODE, RESULT, PART, MESSAGE, REMEDY, EXPECTED, SEEN, MORE, SUBJECT_KIND, SUBJECT_NAME };

/* Its texts last until the next row is read. */
static Finding borrow_finding(sqlite3_stmt *row)
{
    return (Finding){.code = (char *)column_text(row, CODE),
                     .result = result_from_name(column_text(row, RESULT)),
                     .subject = (char *)column_text(row, PART),
                     .message = (char *)column_text(row, MESSAGE),
                     .remedy = (char *)column_text(row, REMEDY),
                     .expected = (char *)column_text(row, EXPECTED),
                     .seen = (char *)column_text(row, SEEN)};
}

static void add_event(Ledger *ledger, Subject about, const Finding *finding, EventAction action)
{
    const char *part = finding->subject;
    g_autofree char *text = g_strdup_printf("%s%s%s: %s", finding->code, part ? " " : "", part ? part : "",
                                            action == EVENT_OPENED ? finding->message : "closed");
    subject_add_event(
        ledger, about,
        &(Event){.kind = "finding", .text = text, .code = finding->code, .part = part, .action = action});
}

/* The row of the subject's open finding that has this code and part, or 0. */
static gint64 find_open(Ledger *ledger, SubjectRow about, const Finding *finding)
{
    sqlite3_stmt *row = database_query(
        ledger->database,
        "SELECT id FROM findings WHERE host = ?1 AND closed IS NULL AND code = ?3 AND part IS ?4 UNION ALL"
        " SELECT id FROM findings WHERE subject = ?2 AND closed IS NULL AND code = ?3 AND part IS ?4",
        "iitt", about.host, about.subject, finding->code, finding->subject);
    return database_number(ledger->database, row);
}

static void close_finding(Ledger *ledger, Subject about, const Finding *finding)
{
    database_run(ledger->database, "UPDATE findings SET closed = ? WHERE id = ?", "ri", clock_wall(),
                 find_open(ledger, subject_find(ledger, about), finding));
    add_event(ledger, about, finding, EVENT_CLOSED);
}

/* Opens the finding, or brings its texts up to date. */
static void store_finding(Ledger *ledger, Subject about, const Finding *finding, const json_t *more)
{
    Database *database = ledger->database;
    SubjectRow row = subject_find(ledger, about);
    gint64 id = find_open(ledger, row, finding);
    if (!id) {
        id = database_number(database,
                             database_query(database,
                                            "INSERT INTO findings (host, subject, code, part, opened)"
                                            " VALUES (nullif(?, 0), nullif(?, 0), ?, ?, ?) RETURNING id",
                                            "iittr", row.host, row.subject, finding->code, finding->subject,
                                            clock_wall()));
        add_event(ledger, about, finding, EVENT_OPENED);
    }
    g_autofree char *more_text = more ? json_to_text(more) : NULL;
    bool waived = waiver_bare_result(finding) != finding->result;
    database_run(
        database,
        "UPDATE findings SET result = ?, waived = ?, message = ?, remedy = ?, expected = ?, seen = ?,"
        " more = ? WHERE id = ?",
        "tittttti", result_name(finding->result), (gint64)waived, finding->message, finding->remedy,
        finding->expected, finding->seen, more_text, id);
}

GPtrArray *findings_load(Ledger *ledger, gint64 host)
{
    GPtrArray *findings = findings_new();
    sqlite3_stmt *row = database_query(
        ledger->database,
        "SELECT " FINDING_COLUMNS " FROM findings WHERE host = ? AND closed IS NULL ORDER BY id", "i", host);
    while (database_next(ledger->database, row)) {
        Finding borrowed = borrow_finding(row);
        g_ptr_array_add(findings, finding_copy(&borrowed));
    }
    return findings;
}

void findings_save(Ledger *ledger, const char *host, const GPtrArray *findings)
{
    Subject about = {SUBJECT_HOST, host};
    g_autoptr(GPtrArray) stored = findings_load(ledger, ledger_host_id(ledger, host));
    FOR_EACH (const Finding, old, stored)
        if (!findings_have(findings, old))
            close_finding(ledger, about, old);
    FOR_EACH (const Finding, finding, findings)
        store_finding(ledger, about, finding, NULL);
}

static void subject_finding_free(void *data)
{
    SubjectFinding *entry = data;
    g_free((char *)entry->about.name);
    finding_free(entry->finding);
    json_decref(entry->more);
    g_free(entry);
}

GPtrArray *subject_findings_new(void)
{
    return g_ptr_array_new_with_free_func(subject_finding_free);
}

void subject_findings_add(GPtrArray *list, Subject about, const Finding *finding, json_t *more)
{
    SubjectFinding entry = {.about = {about.kind, g_strdup(about.name)},
                            .finding = finding_copy(finding),
                            .more = json_incref(more)};
    g_ptr_array_add(list, g_memdup2(&entry, sizeof entry));
}

GPtrArray *subject_findings_load(Ledger *ledger, const char *check)
{
    GPtrArray *list = subject_findings_new();
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT " FINDING_COLUMNS ", more, kind, name FROM subjects CROSS JOIN findings"
                       " ON subject = subjects.id WHERE closed IS NULL ORDER BY findings.id",
                       "");
    while (database_next(ledger->database, row)) {
        Finding borrowed = borrow_finding(row);
        if (!finding_of_check(&borrowed, check))
            continue;
        Subject about = {subject_kind_from_name(column_text(row, SUBJECT_KIND)),
                         column_text(row, SUBJECT_NAME)};
        g_autoptr(json_t) more = column_text(row, MORE) ? database_json(ledger->database, row, MORE) : NULL;
        subject_findings_add(list, about, &borrowed, more);
    }
    return list;
}

static char *key_of(const SubjectFinding *entry)
{
    g_autofree char *name = g_ascii_strdown(entry->about.name, -1);
    const char *part = entry->finding->subject;
    return g_strdup_printf("%d %s %s%s%s", entry->about.kind, entry->finding->code, name, part ? "\n" : "",
                           part ? part : "");
}

void subject_findings_save(Ledger *ledger, const char *check, const GPtrArray *list)
{
    g_autoptr(GPtrArray) stored = subject_findings_load(ledger, check);
    g_autoptr(GHashTable) open = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (const SubjectFinding, entry, list)
        g_hash_table_add(open, key_of(entry));
    FOR_EACH (const SubjectFinding, old, stored) {
        g_autofree char *key = key_of(old);
        if (!g_hash_table_contains(open, key))
            close_finding(ledger, old->about, old->finding);
    }
    FOR_EACH (const SubjectFinding, entry, list) {
        subject_enrol(ledger, entry->about);
        store_finding(ledger, entry->about, entry->finding, entry->more);
    }
}
