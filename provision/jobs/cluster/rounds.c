#include "provision/jobs/cluster/rounds.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <glib/gstdio.h>

#define SETTLE_SECONDS 180.0 /* for a cancelled job to go, or a resumed node to answer */
#define SCHEDULER_TRIES 3

static char *logs_directory(const Shared *shared, const RoundSettings *settings)
{
    g_autofree char *usual = g_strconcat(shared->ledger_path, "-runs", NULL);
    return g_canonicalize_filename(settings->logs ? settings->logs : usual, NULL);
}

bool rounds_check_logs(const Run *run, const RoundSettings *settings, GError **error)
{
    g_autofree char *path = logs_directory(run->shared, settings), *nearest = g_strdup(path);
    while (!g_file_test(nearest, G_FILE_TEST_EXISTS)) {
        g_autofree char *child = nearest;
        nearest = g_path_get_dirname(child);
    }
    if (g_file_test(nearest, G_FILE_TEST_IS_DIR) && g_access(nearest, W_OK | X_OK) == 0)
        return true;
    return fail(error, ERR_INPUT, "the runs' output cannot be kept in %s; give another directory with --logs",
                path);
}

/* A job may print secrets, so only we may read it, unless it runs as a user who must read its list of hosts.
 */
static void make_directory(Rounds *rounds, const char *name)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *parent = logs_directory(group_shared(rounds->group), rounds->settings),
                    *time = g_date_time_format(now, "%Y%m%d-%H%M%S");
    rounds->directory = g_strdup_printf("%s/%s-%s-XXXXXX", parent, name, time);
    int mode = rounds->settings->job_user ? 0711 : 0700;
    if (g_mkdir_with_parents(parent, 0777) == 0 && g_mkdtemp_full(rounds->directory, mode))
        group_say(rounds->group, "the output of each run is kept in %s", rounds->directory);
    else
        rounds_give_up(rounds,
                       g_strdup_printf("no directory can be made in %s: %s", parent, g_strerror(errno)));
}

void rounds_give_up(Rounds *rounds, char *trouble)
{
    if (rounds->trouble)
        g_free(trouble);
    else
        rounds->trouble = trouble;
}

void rounds_leave_out(Rounds *rounds, const Host *host, char *why)
{
    guint index;
    if (g_ptr_array_find((GPtrArray *)rounds->hosts, host, &index) && !rounds->left_out[index]) {
        group_say(rounds->group, "%s takes no further part: %s", host->name, why);
        rounds->left_out[index] = why;
    } else {
        g_free(why);
    }
}

static bool is_open(const Rounds *rounds, guint host)
{
    return !rounds->left_out[host] && !rounds->proof[host];
}

guint rounds_count_open(const Rounds *rounds)
{
    guint open = 0;
    for (guint host = 0; host < rounds->hosts->len; host++)
        open += is_open(rounds, host);
    return open;
}

static GPtrArray *list_open_names(const Rounds *rounds)
{
    GPtrArray *names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    FOR_EACH (const Host, host, rounds->hosts)
        if (is_open(rounds, host_i))
            g_ptr_array_add(names, (char *)host->name);
    return names;
}

static bool may_become_ready(json_t *unready)
{
    const char *name;
    json_t *node;
    json_object_foreach (unready, name, node)
        if (json_at(node, "may_pass"))
            return true;
    return false;
}

/* A batch job outlives its sbatch. And a run on a node that Slurm has meanwhile drained would only wait,
 * which says nothing about the other hosts of its group. */
static void clear_loan(Rounds *rounds)
{
    g_autoptr(GPtrArray) names = list_open_names(rounds);
    g_autoptr(json_t) unready = NULL;
    g_autoptr(GError) error = NULL;
    double began = clock_now();
    int errors = 0;
    do {
        json_decref(unready);
        g_clear_error(&error);
        unready = scheduler_clear_loan(group_shared(rounds->group)->scheduler, rounds->loan,
                                       (const char *const *)names->pdata, &error);
        if (unready ? !may_become_ready(unready) : ++errors == SCHEDULER_TRIES)
            break;
    } while (clock_now() - began < SETTLE_SECONDS &&
             group_sleep(rounds->group, clock_backoff(clock_now() - began, 0.2, 5)));
    if (error)
        rounds_give_up(rounds, g_strdup(error->message));
    FOR_EACH (const Host, host, group_is_cancelled(rounds->group) ? NULL : rounds->hosts) {
        const char *why = json_text(json_object_get(unready, host->name), "why");
        if (why)
            rounds_leave_out(rounds, host, g_strdup(why));
    }
}

static void borrow(Rounds *rounds)
{
    Scheduler *scheduler = group_shared(rounds->group)->scheduler;
    if (!scheduler || !scheduler_can_lend(scheduler) || rounds->settings->no_reservation || rounds->trouble)
        return;
    g_autoptr(GPtrArray) names = list_open_names(rounds);
    g_autoptr(GError) error = NULL;
    rounds->loan = scheduler_name_loan();
    if (!scheduler_lend(scheduler, rounds->loan, (const char *const *)names->pdata,
                        rounds->settings->job_user, &error)) {
        rounds_give_up(rounds, g_strconcat("the hosts could not be reserved: ", error->message, NULL));
        return;
    }
    group_say(rounds->group, "the hosts are in the reservation %s", rounds->loan);
    clear_loan(rounds);
}

static void group_run_free(void *data)
{
    GroupRun *run = data;
    g_free(run->trial);
    g_ptr_array_unref(run->hosts);
    g_free(run->names);
    g_free(run->output);
    g_free(run->list);
    g_free(run->failure);
    g_free(run);
}

Rounds *rounds_begin(Group *group, const char *name, const RoundSettings *settings, bool borrows)
{
    const GPtrArray *hosts = group_hosts(group);
    Rounds *rounds = g_new(Rounds, 1);
    *rounds = (Rounds){.group = group,
                       .hosts = hosts,
                       .settings = settings,
                       .runs = g_ptr_array_new_with_free_func(group_run_free),
                       .left_out = g_new0(char *, hosts->len),
                       .proof = g_new0(GPtrArray *, hosts->len),
                       .trials = g_ptr_array_new()};
    make_directory(rounds, name);
    if (borrows)
        borrow(rounds);
    return rounds;
}

/* If the loan cannot be ended now, the hosts' own steps end it as they drain or resume them. */
void rounds_end(Rounds *rounds)
{
    g_autoptr(GError) error = NULL;
    if (rounds->loan && !scheduler_end_loan(group_shared(rounds->group)->scheduler, rounds->loan, &error))
        group_say(rounds->group, "the reservation %s could not be ended yet: %s", rounds->loan,
                  error->message);
    for (guint host = 0; host < rounds->hosts->len; host++) {
        g_free(rounds->left_out[host]);
        g_clear_pointer(&rounds->proof[host], g_ptr_array_unref);
    }
    search_free(rounds->search);
    g_ptr_array_unref(rounds->trials);
    g_ptr_array_unref(rounds->runs);
    g_free(rounds->left_out);
    g_free(rounds->proof);
    g_free(rounds->directory);
    g_free(rounds->loan);
    g_free(rounds->trouble);
    g_free(rounds);
}

/* Takes the trial. */
static GroupRun *add_run(Rounds *rounds, Trial *trial)
{
    GroupRun *run = g_new(GroupRun, 1);
    guint number = rounds->runs->len + 1;
    *run = (GroupRun){.number = number,
                      .round = rounds->count,
                      .trial = trial,
                      .hosts = g_ptr_array_new(),
                      .output = g_strdup_printf("%s/%04u.log", rounds->directory, number),
                      .list = g_strdup_printf("%s/%04u.hosts", rounds->directory, number)};
    g_ptr_array_add(rounds->runs, run);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; i < trial->size; i++) {
        Host *host = rounds->hosts->pdata[trial->hosts[i]];
        g_ptr_array_add(run->hosts, host);
        g_string_append_printf(lines, "%s\n", host->name);
    }
    run->names = g_strdelimit(g_strndup(lines->str, lines->len - 1), "\n", ',');
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents_full(run->list, lines->str, -1, G_FILE_SET_CONTENTS_NONE, 0644, &error))
        rounds_give_up(rounds, g_strdup(error->message));
    return run;
}

static void play_round(Rounds *rounds)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    rounds->count++;
    while (rounds->search->next->len)
        g_ptr_array_add(runs, add_run(rounds, g_ptr_array_steal_index(rounds->search->next, 0)));
    group_say(rounds->group, "round %u has %u run%s", rounds->count, runs->len, runs->len == 1 ? "" : "s");
    if (!rounds->trouble)
        rounds->run_round(rounds, runs);
    if (rounds->loan && !rounds->trouble && !group_is_cancelled(rounds->group))
        clear_loan(rounds);
    FOR_EACH (GroupRun, run, runs)
        for (guint i = 0; i < run->trial->size; i++)
            run->is_void |= rounds->trouble || (run->failure && rounds->left_out[run->trial->hosts[i]]);
}

static void assess(Rounds *rounds, const SearchRules *rules)
{
    g_clear_pointer(&rounds->search, search_free);
    g_ptr_array_set_size(rounds->trials, 0);
    FOR_EACH (GroupRun, run, rounds->runs) {
        if (run_i < rounds->first_run || run->is_void)
            continue;
        run->trial->failed = run->failure;
        g_ptr_array_add(rounds->trials, run->trial);
    }
    g_autofree bool *absent = g_new(bool, rules->hosts);
    for (guint host = 0; host < rules->hosts; host++)
        absent[host] = !is_open(rounds, host);
    rounds->search = search_assess(rules, rounds->trials, absent);
}

static void keep_proof(Rounds *rounds)
{
    for (guint host = 0; host < rounds->hosts->len; host++) {
        const Candidate *candidate = &rounds->search->candidates[host];
        if (candidate->standing != HOST_CONVICTED)
            continue;
        rounds->proof[host] = g_ptr_array_new();
        FOR_EACH (GroupRun, run, rounds->runs)
            if (g_ptr_array_find(candidate->proof, run->trial, NULL))
                g_ptr_array_add(rounds->proof[host], run);
    }
}

bool rounds_search(Rounds *rounds, guint least, guint most, guint multiple)
{
    SearchRules rules = {.hosts = rounds->hosts->len,
                         .least = least,
                         .most = MAX(least, most - most % multiple),
                         .multiple = multiple,
                         .repeats = rounds->settings->repeats,
                         .most_rounds = rounds->settings->most_rounds};
    rounds->first_run = rounds->runs->len;
    for (;;) {
        if (group_is_cancelled(rounds->group))
            return false;
        assess(rounds, &rules);
        if (rounds->trouble || rounds->search->next->len == 0)
            break;
        play_round(rounds);
    }
    keep_proof(rounds);
    return !rounds->trouble;
}
