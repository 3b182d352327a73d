/* What a search has come to: each host's findings, and the command's result. */
#include "base/range.h"
#include "provision/jobs/cluster/rounds.h"

#include <math.h>

#define TAIL_BYTES 4096
#define TAIL_LINES 10

static json_t *list_names(const GPtrArray *hosts)
{
    json_t *names = json_array();
    FOR_EACH (const Host, host, hosts)
        json_array_append_new(names, json_string(host->name));
    return names;
}

static json_t *describe_run(const GroupRun *run)
{
    json_t *json = json_pack("{si si so sb sb si sf}", "number", run->number, "round", run->round, "hosts",
                             list_names(run->hosts), "passed", !run->failure && !run->is_void, "counts",
                             !run->is_void, "status", run->status, "seconds", round(run->seconds * 10) / 10);
    json_put(json, "failure", run->failure);
    json_put(json, "output", run->output);
    if (run->busbw > 0)
        json_object_set_new(json, "busbw", json_real(run->busbw));
    return json;
}

static json_t *read_tail(const GroupRun *run)
{
    g_autofree char *text = group_run_read(run, TAIL_BYTES);
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    json_t *tail = json_array();
    for (guint i = g_strv_length(lines); i-- > 0 && json_array_size(tail) < TAIL_LINES;)
        if (*g_strchomp(lines[i]))
            json_array_insert_new(tail, 0, json_from_text(lines[i]));
    return tail;
}

/* The last failure of a culprit, or else the smallest, is the easiest to read. */
static const GroupRun *choose_example(const Rounds *rounds)
{
    for (guint host = 0; host < rounds->hosts->len; host++)
        if (rounds->proof[host])
            return rounds->proof[host]->pdata[rounds->proof[host]->len - 1];
    const GroupRun *example = NULL;
    FOR_EACH (const GroupRun, run, rounds->runs)
        if (run->failure && (!example || run->hosts->len <= example->hosts->len))
            example = run;
    return example;
}

static void describe_runs(const Rounds *rounds, json_t *result)
{
    json_t *runs = json_ensure(result, "runs", json_array());
    FOR_EACH (const GroupRun, run, rounds->runs)
        json_array_append_new(runs, describe_run(run));
    json_object_set_new(result, "rounds", json_integer(rounds->count));
    json_put(result, "directory", rounds->runs->len ? rounds->directory : NULL);
    const GroupRun *example = choose_example(rounds);
    if (example)
        json_object_set_new(result, "example",
                            json_pack("{si so}", "run", example->number, "tail", read_tail(example)));
}

static char *describe_evidence(const Rounds *rounds, const Host *host, const GPtrArray *proof)
{
    guint runs = 0, failures = 0;
    FOR_EACH (const GroupRun, run, rounds->runs) {
        bool counts = !run->is_void && g_ptr_array_find(run->hosts, host, NULL);
        runs += counts;
        failures += counts && run->failure;
    }
    g_autoptr(GPtrArray) partners = g_ptr_array_new();
    const GroupRun *last = proof->pdata[proof->len - 1];
    FOR_EACH (const Host, other, rounds->hosts) {
        bool is_partner = false;
        FOR_EACH (const GroupRun, run, other == host ? NULL : proof)
            is_partner |= run->hosts->len <= last->hosts->len && g_ptr_array_find(run->hosts, other, NULL);
        if (is_partner)
            g_ptr_array_add(partners, (char *)other->name);
    }
    g_autofree char *range = range_compress(partners);
    if (partners->len == 0)
        return g_strdup_printf("in %u of its %u runs, also alone, and passes on other hosts", failures, runs);
    return g_strdup_printf("in %u of its %u runs, also beside %s, which passed without it", failures, runs,
                           range);
}

/* When the job itself is at fault, a host's passes are not those of the job as it is meant to run. */
static bool can_clear(const Rounds *rounds)
{
    JobFault job = rounds->search->job;
    return !rounds->trouble && (job == JOB_IS_SOUND || job == JOB_SOMETIMES_FAILS);
}

static char *explain_unsettled(const Rounds *rounds, guint host)
{
    const Candidate *candidate = &rounds->search->candidates[host];
    if (rounds->left_out[host])
        return g_strconcat("it was left out, since ", rounds->left_out[host], NULL);
    if (!rounds->search->last_pass)
        return g_strdup("it is neither blamed nor cleared, since no run passed");
    return g_strdup_printf(
        "it is neither blamed nor cleared: it passed %u of its %u runs, and the chance that it is "
        "bad is about %.0f%%",
        candidate->passes, candidate->trials->len, MIN(100 * candidate->doubt, 99));
}

static void judge_host(Rounds *rounds, guint index, Accuser accuse, Code unknown)
{
    const Host *host = rounds->hosts->pdata[index];
    json_t *result = group_result(rounds->group);
    if (rounds->proof[index]) {
        g_autofree char *evidence = describe_evidence(rounds, host, rounds->proof[index]);
        bool is_culprit = accuse(rounds, group_judge(rounds->group, host), rounds->proof[index], evidence);
        json_append_to(result, is_culprit ? "culprits" : "unsettled", host->name);
    } else if (!rounds->left_out[index] && !can_clear(rounds)) {
        json_append_to(result, "unsettled", host->name);
    } else if (!rounds->left_out[index] && rounds->search->candidates[index].standing == HOST_CLEARED) {
        group_judge(rounds->group, host);
        json_append_to(result, "cleared", host->name);
    } else {
        g_autofree char *why = explain_unsettled(rounds, index);
        findings_add(group_judge(rounds->group, host), unknown, NULL, "%s", why);
        json_append_to(result, "unsettled", host->name);
    }
}

/* What is wrong apart from the culprits; NULL for nothing. */
static char *explain_job(const Rounds *rounds, const char *job)
{
    const Search *search = rounds->search;
    if (rounds->trouble)
        return g_strdup_printf("The search could not go on, since %s.", rounds->trouble);
    switch (search->job) {
    case JOB_ALWAYS_FAILS:
        return g_strdup_printf("Every group fails, so the cause is %s or something that all hosts share.",
                               job);
    case JOB_HAS_BROKEN:
        return g_strdup_printf(
            "Groups passed at first, and now every group fails. So %s, or something that all "
            "hosts share, has broken meanwhile.",
            job);
    case JOB_SOMETIMES_FAILS:
        return g_strdup_printf("Runs fail now and then on any hosts, so %s or something that they share is "
                               "unreliable. If runs can disturb each other, try --parallel 1.",
                               job);
    case JOB_FAILS_WHEN_LARGE:
        return g_strdup(
            "Only large groups fail, and no single host explains that. Look at the links between the "
            "switches, and at what grows with the number of ranks.");
    case JOB_IS_SOUND:
        break;
    }
    return NULL;
}

/* For a search that has found nothing wrong with any host or with the job; NULL if all is well. */
static char *explain_doubt(const Rounds *rounds, const json_t *result, guint failures)
{
    const Search *search = rounds->search;
    if (search->present < search->rules.least)
        return g_strdup("Too few hosts could take part.");
    if (failures && !search->last_pass && search->present == search->rules.least)
        return g_strdup(
            "The only group that these hosts make fails. Add some good hosts, to tell them apart.");
    if (json_array_size(json_at(result, "unsettled")))
        return g_strdup("No host is proved bad, and not all could be cleared.");
    if (failures)
        return g_strdup("The failure was too rare to be traced. Try again with a higher --repeats.");
    return NULL;
}

static const char *name_verdict(const Rounds *rounds, bool has_culprits, bool is_in_doubt)
{
    if (has_culprits)
        return "hosts";
    if (rounds->trouble)
        return "inconclusive";
    if (rounds->search->job != JOB_IS_SOUND)
        return rounds->search->job == JOB_FAILS_WHEN_LARGE ? "large-groups" : "job";
    return is_in_doubt ? "inconclusive" : "healthy";
}

void rounds_conclude(Rounds *rounds, const char *job, Accuser accuse, Code unknown)
{
    if (group_is_cancelled(rounds->group))
        return;
    json_t *result = group_result(rounds->group);
    for (const char *const *key = WORDS("culprits", "cleared", "unsettled"); *key; key++)
        json_ensure(result, *key, json_array());
    for (guint host = 0; host < rounds->hosts->len; host++)
        judge_host(rounds, host, accuse, unknown);
    guint failures = 0;
    FOR_EACH (const GroupRun, run, rounds->runs)
        failures += run->failure && !run->is_void;
    bool has_culprits = json_array_size(json_at(result, "culprits"));
    g_autofree char *reason = explain_job(rounds, job);
    if (!reason && !has_culprits)
        reason = explain_doubt(rounds, result, failures);
    json_put(result, "verdict", name_verdict(rounds, has_culprits, reason));
    json_put(result, "reason", reason);
    describe_runs(rounds, result);
    if (reason)
        group_alarm(rounds->group, "%s", reason);
}
