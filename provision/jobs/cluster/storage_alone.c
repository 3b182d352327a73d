/* Each host has the storage to itself. One that is slow is measured again, each time after the fastest host
 * has shown that the storage can do better. One fast run acquits it. */
#include "provision/jobs/cluster/storage_hosts.h"

#include "base/range.h"
#include "base/text.h"
#include "inventory/site/expect.h"

#include <math.h>

#define LEAST_SECONDS 1
#define MOST_SECONDS 10
#define START_SECONDS 1 /* about what a login and two starts of fio take */
#define ROUNDS 3
#define SLOW_REPEATS 2

typedef struct {
    StorageHost *host;
    Direction direction;
    double expected, median;
    int slow_repeats;
} Suspect;

/* How long each of so many runs may write, and read, within the duration. */
static int seconds_for(const Storage *storage, guint runs)
{
    return (int)CLAMP(storage->options->duration / (2.0 * runs), LEAST_SECONDS, MOST_SECONDS);
}

/* `moved` is all zero for a host that has left the test. */
static bool measure(Storage *storage, StorageHost *host, int seconds, Transfer moved[DIRECTIONS])
{
    g_autoptr(GPtrArray) jobs = storage_jobs_new();
    const StorageJob *job = storage_jobs_add(jobs, host, 2 * seconds, "alone %" G_GINT64_FORMAT " %d",
                                             storage->options->mebibytes / storage->options->jobs, seconds);
    if (host->is_in && !storage_run_surely(storage, jobs))
        return false;
    for (Direction way = 0; way < DIRECTIONS; way++) {
        moved[way] = job->answer.moved[way];
        if (transfer_rate(&moved[way]) > transfer_rate(&host->alone[way]))
            host->alone[way] = moved[way];
    }
    return true;
}

static double median_of_peers(const GPtrArray *hosts, const StorageHost *host, Direction direction)
{
    g_autoptr(GArray) rates = g_array_new(FALSE, FALSE, sizeof(double));
    FOR_EACH (const StorageHost, peer, hosts) {
        double rate = transfer_rate(&peer->alone[direction]);
        if (g_strcmp0(peer->host->profile, host->host->profile) == 0)
            g_array_append_val(rates, rate);
    }
    return rates_median(rates);
}

/* 0 once it has been fast enough, or has left. */
static double missed_rate(const Suspect *suspect)
{
    if (!suspect->host->is_in)
        return 0;
    return transfer_missed_rate(&suspect->host->alone[suspect->direction], suspect->expected,
                                suspect->median);
}

static bool is_open(const Suspect *suspect)
{
    return missed_rate(suspect) > 0 && suspect->slow_repeats < SLOW_REPEATS;
}

static GPtrArray *find_suspects(const Storage *storage)
{
    g_autoptr(GPtrArray) hosts = storage_hosts_in(storage);
    GPtrArray *suspects = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (StorageHost, host, hosts)
        for (Direction way = 0; way < DIRECTIONS; way++) {
            ExpectKey key = way == WRITING ? EXPECT_TESTS_WRITE : EXPECT_TESTS_READ;
            Suspect suspect = {host, way, expect_quantity(host->host, key), median_of_peers(hosts, host, way),
                               0};
            if (missed_rate(&suspect) > 0)
                g_ptr_array_add(suspects, g_memdup2(&suspect, sizeof suspect));
        }
    return suspects;
}

static StorageHost *fastest(const Storage *storage, Direction direction)
{
    StorageHost *best = NULL;
    FOR_EACH (StorageHost, host, storage->hosts)
        if (host->is_in &&
            (!best || transfer_rate(&host->alone[direction]) > transfer_rate(&best->alone[direction])))
            best = host;
    return best;
}

/* Gives what the storage can do now, in each direction that is in question. */
static bool measure_fastest(Storage *storage, const GPtrArray *suspects, int seconds,
                            double can_do[DIRECTIONS])
{
    const StorageHost *measured = NULL;
    Transfer moved[DIRECTIONS] = {0};
    for (Direction way = 0; way < DIRECTIONS; way++) {
        StorageHost *host = NULL;
        FOR_EACH (const Suspect, suspect, suspects)
            if (!host && suspect->direction == way && is_open(suspect))
                host = fastest(storage, way);
        if (host && host != measured && !measure(storage, host, seconds, moved))
            return false;
        measured = host ? host : measured;
        can_do[way] = transfer_rate(&moved[way]);
    }
    return true;
}

/* The suspects of one host are next to each other, and one run serves both. */
static bool repeat(Storage *storage, const GPtrArray *suspects, int seconds)
{
    double can_do[DIRECTIONS];
    if (!measure_fastest(storage, suspects, seconds, can_do))
        return false;
    const StorageHost *measured = NULL;
    FOR_EACH (Suspect, suspect, suspects) {
        if (!is_open(suspect) || can_do[suspect->direction] < missed_rate(suspect))
            continue;
        if (suspect->host != measured && !measure(storage, suspect->host, seconds, (Transfer[DIRECTIONS]){0}))
            return false;
        measured = suspect->host;
        suspect->slow_repeats++;
    }
    return true;
}

static const char *verb(Direction direction)
{
    return direction == WRITING ? "wrote" : "read";
}

/* A host that is slow both ways gets one finding. */
static void convict(Storage *storage, const Suspect *suspect)
{
    double least = missed_rate(suspect);
    g_autofree char *seen = g_strdup_printf("%.1f MB/s",
                                            transfer_rate(&suspect->host->alone[suspect->direction])),
                    *wanted = g_strdup_printf("%.1f MB/s", least),
                    *source = least > suspect->expected
                                  ? g_strdup_printf("its peers' median is %.1f MB/s", suspect->median)
                                  : g_strdup_printf("its profile asks for %s", wanted),
                    *text =
                        g_strdup_printf("it %s %s at best, and %s", verb(suspect->direction), seen, source);
    Finding *finding = (Finding *)findings_find(suspect->host->findings, CODE_TEST_STORAGE_SLOW);
    if (finding) {
        g_autofree char *both = g_strconcat(finding->message, "; ", text, NULL);
        set_text(&finding->message, both);
    } else {
        finding = storage_find(storage, suspect->host, CODE_TEST_STORAGE_SLOW, "%s", text);
        finding_set_values(finding, wanted, seen);
    }
}

/* These hosts were slow, but no other was steadily fast enough to show that the fault is theirs. */
static void leave_open(Storage *storage, const GPtrArray *suspects, Direction direction)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    double least = G_MAXDOUBLE;
    FOR_EACH (const Suspect, suspect, suspects) {
        if (suspect->direction != direction || !is_open(suspect))
            continue;
        g_ptr_array_add(names, (char *)suspect->host->host->name);
        least = MIN(least, missed_rate(suspect));
        if (!findings_find(suspect->host->findings, CODE_TEST_STORAGE_UNKNOWN))
            storage_find(storage, suspect->host, CODE_TEST_STORAGE_UNKNOWN,
                         "it %s too slowly, but so did the fastest host", verb(direction));
    }
    if (!names->len)
        return;
    g_autofree char *range = range_compress(names);
    group_alarm(
        storage->group,
        "%s %s less than %.1f MB/s in %s, and no host did better steadily; the best run gave %.1f MB/s. "
        "So the storage is slow or busy, or expect.tests.%s asks too much. No host is blamed for it.",
        range, verb(direction), least, storage->options->path,
        transfer_rate(&fastest(storage, direction)->alone[direction]), direction_name(direction));
}

static bool judge(Storage *storage)
{
    g_autoptr(GPtrArray) suspects = find_suspects(storage);
    if (!suspects->len)
        return true;
    int seconds = seconds_for(storage, ROUNDS * (suspects->len + DIRECTIONS));
    group_say(storage->group, "measuring the slow hosts again");
    for (int round = 0; round < ROUNDS; round++)
        if (!repeat(storage, suspects, seconds))
            return false;
    FOR_EACH (const Suspect, suspect, suspects)
        if (missed_rate(suspect) > 0 && !is_open(suspect))
            convict(storage, suspect);
    for (Direction way = 0; way < DIRECTIONS; way++)
        leave_open(storage, suspects, way);
    return true;
}

bool storage_test_alone(Storage *storage)
{
    g_autoptr(GPtrArray) hosts = storage_hosts_in(storage);
    int seconds = seconds_for(storage, hosts->len);
    double total = hosts->len * (2.0 * seconds + START_SECONDS);
    g_autofree char *time = text_from_seconds(total > 120 ? 60 * ceil(total / 60) : total);
    group_say(storage->group,
              "each of %u hosts alone writes for up to %ds and reads as long, which takes up to %s",
              hosts->len, seconds, time);
    FOR_EACH (StorageHost, host, hosts)
        if (!measure(storage, host, seconds, (Transfer[DIRECTIONS]){0}))
            return false;
    return judge(storage);
}
