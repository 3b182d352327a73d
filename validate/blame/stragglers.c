/* A slow job. Step times are the same on all ranks, but the dumps say when each rank came to each collective.
 * Those times are by the hosts' own clocks, so a rank is accused only where a clock cannot explain it. */
#include "validate/blame/case.h"

#define LEAST_COLLECTIVES 4
#define LEAST_SECONDS 0.1
#define LEAST_SHARE_OF_PAUSE 0.25
#define MAX_MEETINGS 100000

/* One collective, and who came to it when. */
typedef struct {
    GArray *times; /* double */
    double usual;  /* their median */
    double last;
    double longest; /* that it took any rank, by that rank's own clock; 0 when that is not known */
} Meeting;

typedef struct {
    const Dump *dump;
    const char *host;
    guint met, late,
        waited;  /* collectives: all, those that it came late to, and those where it awaited a late rank */
    guint brief; /* those that it came late to, and that took it far less time than a peer */
    double lateness; /* their sum */
    double pause;    /* its longest between two collectives */
} Runner;

static void meeting_free(void *meeting)
{
    g_array_unref(((Meeting *)meeting)->times);
    g_free(meeting);
}

static Meeting *find_meeting(GHashTable *meetings, const Dump *dump, const Arrival *arrival, bool may_add)
{
    char key[160];
    g_snprintf(key, sizeof key, "%" G_GINT64_FORMAT " %s", arrival->number,
               g_array_index(dump->standings, Standing, arrival->group).name);
    Meeting *meeting = g_hash_table_lookup(meetings, key);
    if (!meeting && may_add && g_hash_table_size(meetings) < MAX_MEETINGS) {
        meeting = g_memdup2(&(Meeting){.times = g_array_new(FALSE, FALSE, sizeof(double))}, sizeof(Meeting));
        g_hash_table_insert(meetings, g_strdup(key), meeting);
    }
    return arrival->entered_at > 0 ? meeting : NULL;
}

static int compare_times(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

static void sum_up(G_GNUC_UNUSED void *key, void *value, G_GNUC_UNUSED void *data)
{
    Meeting *meeting = value;
    GArray *times = meeting->times;
    g_array_sort(times, compare_times);
    meeting->usual = times->len ? g_array_index(times, double, (times->len - 1) / 2) : 0;
    meeting->last = times->len ? g_array_index(times, double, times->len - 1) : 0;
}

static GHashTable *find_meetings(const Case *job)
{
    GHashTable *meetings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, meeting_free);
    FOR_EACH (const Dump, dump, job->dumps)
        for (guint i = 0; dump && i < dump->arrivals->len; i++) {
            const Arrival *arrival = &g_array_index(dump->arrivals, Arrival, i);
            Meeting *meeting = find_meeting(meetings, dump, arrival, true);
            if (!meeting)
                continue;
            g_array_append_val(meeting->times, arrival->entered_at);
            if (arrival->finished_at > 0)
                meeting->longest = MAX(meeting->longest, arrival->finished_at - arrival->entered_at);
        }
    g_hash_table_foreach(meetings, sum_up, NULL);
    return meetings;
}

/* The upper quartile, so that one checkpoint does not count. */
static double usual_pause(const Dump *dump)
{
    g_autoptr(GArray) pauses = g_array_new(FALSE, FALSE, sizeof(double));
    const Arrival *arrivals = (const Arrival *)dump->arrivals->data;
    for (guint i = 1; i < dump->arrivals->len; i++)
        g_array_append_vals(pauses, &(double){arrivals[i - 1].entered_at - arrivals[i].entered_at}, 1);
    g_array_sort(pauses, compare_times);
    return pauses->len ? g_array_index(pauses, double, 3 * pauses->len / 4) : 0;
}

static Runner *time_runner(const Case *job, GHashTable *meetings, const Dump *dump)
{
    Runner *runner =
        g_memdup2(&(Runner){.dump = dump, .host = rank_map_host_of(job->map, dump->rank)}, sizeof(Runner));
    double margin = MAX(LEAST_SECONDS, LEAST_SHARE_OF_PAUSE * usual_pause(dump));
    for (guint i = 0; i < dump->arrivals->len; i++) {
        const Arrival *arrival = &g_array_index(dump->arrivals, Arrival, i);
        const Meeting *meeting = find_meeting(meetings, dump, arrival, false);
        if (i)
            runner->pause = MAX(runner->pause, arrival[-1].entered_at - arrival->entered_at);
        if (!meeting || meeting->times->len < 2)
            continue;
        double lateness = arrival->entered_at - meeting->usual;
        runner->met++;
        runner->waited += meeting->last - arrival->entered_at > margin && lateness <= margin;
        if (lateness <= margin)
            continue;
        runner->late++;
        runner->lateness += lateness;
        runner->brief += arrival->finished_at > 0 &&
                         meeting->longest - (arrival->finished_at - arrival->entered_at) > lateness / 2;
    }
    return runner;
}

/* A rank may meet others in several groups in a step, and be late for only the first. One that is late
 * because it waited elsewhere is a victim. Peers cannot have waited for longer than any step took. */
static bool is_always_late(const Runner *runner)
{
    guint groups = MAX(MIN(runner->dump->standings->len, 2), 1);
    return runner->late >= LEAST_COLLECTIVES && 5 * runner->late * groups >= 4 * runner->met &&
           4 * runner->waited < runner->late && runner->lateness / runner->late <= runner->pause;
}

static json_t *evidence_of_runner(const Runner *runner)
{
    return evidence_of_file(runner->dump->path,
                            "rank %d came to %u of its last %u collectives about %.2f s after the others",
                            runner->dump->rank, runner->late, runner->met, runner->lateness / runner->late);
}

bool blame_stragglers(Case *job)
{
    g_autoptr(GHashTable) meetings = find_meetings(job), punctual = g_hash_table_new(NULL, NULL),
                          hosts = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) late = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (const Dump, dump, job->dumps) {
        g_autofree Runner *runner = dump ? time_runner(job, meetings, dump) : NULL;
        if (runner && is_always_late(runner)) {
            g_hash_table_add(hosts, (char *)runner->host);
            g_ptr_array_add(late, g_steal_pointer(&runner));
        } else if (runner && runner->met && (runner->late < runner->met || runner->waited)) {
            g_hash_table_add(punctual, (char *)runner->host);
        }
    }
    bool are_few = case_is_few(job, g_hash_table_size(hosts));
    FOR_EACH (const Runner, runner, late) {
        int rank = runner->dump->rank;
        bool is_no_clock = g_hash_table_contains(punctual, runner->host) || 2 * runner->brief > runner->late;
        if (are_few && is_no_clock && (rank > 0 || late->len > 1))
            case_accuse(job, runner->host, rank, WEAK,
                        "a rank comes late to the collectives, which slows the whole job",
                        evidence_of_runner(runner));
        else
            case_add_lead(job, runner->host, rank,
                          "a rank comes late to the collectives, by its host's clock",
                          evidence_of_runner(runner));
    }
    return case_convict(job) ||
           (late->len && case_conclude(job, "inconclusive", NULL,
                                       "Some ranks come late. A slow host can cause that, but so can a clock "
                                       "that is ahead, or a rank's own work.",
                                       "Check the clocks and the hosts with `rackwake validate {leads}`, and "
                                       "then load them with --long."));
}
