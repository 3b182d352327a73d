#include "pool/reliability.h"

#include "base/clock.h"
#include "pool/ledger/private.h"
#include "pool/repairs/group.h"

#define DAY 86400.0
#define POOL_SIZES 2000
#define PERIOD_SECONDS 1800

/* A stay out of the pool. */
typedef struct {
    double failed_at; /* 0 unless a finding stopped it */
    bool own_repair, shared_repair;
} Absence;

static void add_fault(Reliability *service, double time, double now)
{
    service->faults++;
    service->recent_faults += now - time < OFFENDER_DAYS * DAY;
    service->last_fault = time;
    service->clean_seconds = 0;
}

static void end_absence(Reliability *service, const Absence *absence, double now)
{
    if (service->has_served && absence->failed_at && (absence->own_repair || !absence->shared_repair))
        add_fault(service, absence->failed_at, now);
}

/* The numbers of the half hours in which much of the site was seen to have restarted. */
static GArray *find_power_cuts(Ledger *ledger)
{
    GArray *periods = g_array_new(FALSE, FALSE, sizeof(gint64));
    sqlite3_stmt *row = database_query(ledger->database,
                                       "SELECT CAST(time / ? AS INTEGER) FROM events WHERE kind = ? GROUP BY "
                                       "1 HAVING count(DISTINCT host) >= ?",
                                       "itr", (gint64)PERIOD_SECONDS, RESTART_EVENT,
                                       MAX(MANY_HOSTS, MANY_SHARE * ledger->site->hosts->len));
    while (database_next(ledger->database, row)) {
        gint64 period = sqlite3_column_int64(row, 0);
        g_array_append_val(periods, period);
    }
    return periods;
}

/* Some of its hosts may be seen just before such a half hour, or just after. */
static bool is_in_power_cut(const GArray *cuts, double time)
{
    for (guint i = 0; i < cuts->len; i++)
        if (ABS(g_array_index(cuts, gint64, i) - (gint64)(time / PERIOD_SECONDS)) <= 1)
            return true;
    return false;
}

/* The wall clock may have been set back. */
static void add_service(Reliability *service, double from, double to)
{
    service->service_seconds += MAX(to - from, 0);
    service->clean_seconds += MAX(to - from, 0);
}

static void read_history(Ledger *ledger, const GArray *cuts, Reliability *service, double now)
{
    double joined = 0;
    Absence absence = {0};
    sqlite3_stmt *row = database_query(
        ledger->database,
        "SELECT time, kind, state FROM events WHERE id IN (SELECT event FROM host_histories WHERE host = ?)"
        " AND (kind IN ('state', ?) OR repair IS NOT NULL AND action = 'opened') ORDER BY id",
        "it", ledger_host_id(ledger, service->host->name), RESTART_EVENT);
    while (database_next(ledger->database, row)) {
        double time = sqlite3_column_double(row, 0);
        const char *kind = column_text(row, 1), *state = column_text(row, 2);
        bool restarted = same(kind, RESTART_EVENT) && !is_in_power_cut(cuts, time);
        if (restarted && joined) {
            add_service(service, joined, time);
            add_fault(service, time, now);
            joined = time;
        }
        if (same(kind, "state") && joined) {
            add_service(service, joined, time);
            joined = 0;
        }
        absence.own_repair |= same(kind, "repair");
        absence.shared_repair |= same(kind, "outage");
        if (!joined && !absence.failed_at && (same(state, "faulted") || same(kind, "repair") || restarted))
            absence.failed_at = time;
        if (same(state, "usable")) {
            end_absence(service, &absence, now);
            absence = (Absence){0};
            service->has_served = true;
            joined = time;
        }
    }
    if (joined)
        add_service(service, joined, now);
    else
        end_absence(service, &absence, now);
}

bool reliability_is_offender(const Reliability *service)
{
    return service->recent_faults >= OFFENDER_FAULTS;
}

static int most_reliable_first(const void *a, const void *b)
{
    const Reliability *one = a, *other = b;
    if (reliability_is_offender(one) || reliability_is_offender(other))
        if (one->recent_faults != other->recent_faults)
            return one->recent_faults - other->recent_faults;
    if (one->clean_seconds != other->clean_seconds)
        return one->clean_seconds > other->clean_seconds ? -1 : 1;
    return one->faults != other->faults ? one->faults - other->faults : (int)one->index - (int)other->index;
}

GArray *reliability_read(Ledger *ledger, const GPtrArray *hosts)
{
    GArray *ranking = g_array_sized_new(FALSE, FALSE, sizeof(Reliability), hosts->len);
    double now = clock_wall();
    g_autoptr(GArray) cuts = find_power_cuts(ledger);
    FOR_EACH (const Host, host, hosts) {
        Reliability service = {.host = host, .index = host_i};
        read_history(ledger, cuts, &service, now);
        g_array_append_val(ranking, service);
    }
    g_array_sort(ranking, most_reliable_first);
    return ranking;
}

json_t *reliability_pool_sizes(Ledger *ledger)
{
    json_t *sizes = json_array();
    sqlite3_stmt *row = database_query(
        ledger->database,
        "SELECT max(time), sum(sum(change)) OVER (ORDER BY max(time)) FROM"
        " (SELECT time, (state = 'usable') - lag(state = 'usable', 1, 0) OVER "
        "(PARTITION BY host ORDER BY id) AS change"
        "  FROM events WHERE kind = 'state')"
        " GROUP BY CAST(time * ? / (SELECT max(time) - min(time) + 1 FROM events) AS INTEGER) ORDER BY 1",
        "i", (gint64)POOL_SIZES);
    while (database_next(ledger->database, row))
        json_array_append_new(
            sizes, json_pack("[I i]", (json_int_t)sqlite3_column_int64(row, 0), sqlite3_column_int(row, 1)));
    return sizes;
}

json_t *reliability_count_removals(Ledger *ledger, double since)
{
    json_t *counts = json_object();
    sqlite3_stmt *row =
        database_query(ledger->database,
                       "SELECT removed_by, count(*) FROM hosts WHERE stage != 'usable' AND removed_at > ?"
                       " AND removed_by IS NOT NULL GROUP BY removed_by",
                       "r", since);
    while (database_next(ledger->database, row))
        json_object_set_new(counts, column_text(row, 0), json_integer(sqlite3_column_int64(row, 1)));
    return counts;
}
