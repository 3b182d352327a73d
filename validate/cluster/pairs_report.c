/* Puts the outcome of the search into findings, alarms and the grid. */
#include "validate/cluster/pairs.h"

#include <math.h>

#define MANY_ON_LEAF 3
#define MOST_OF_LEAF 0.75

typedef struct {
    const Pairs *pairs;
    json_t *alarms;
    json_t *bad_leaves;
    bool has_passes;
} Report;

/* Three figures, whether the link carries megabits or hundreds of gigabits. */
static char *format_rate(double rate)
{
    return rate >= 100 ? g_strdup_printf("%.0f", rate) : g_strdup_printf("%.3g", rate);
}

static json_t *rate_to_json(double rate)
{
    return json_real(round(rate * 1e6) / 1e6);
}

static char *describe_failures(const Contender *contender)
{
    GString *text = g_string_new(NULL);
    FOR_EACH (const PairTrial, trial, contender->trials) {
        if (trial->result != TRIAL_FAILED)
            continue;
        g_autofree char *rate = format_rate(trial->flow.rate);
        g_string_append_printf(text, "%s%s%s (%s%s)", text->len ? ", " : "",
                               trial_partner(trial, contender)->endpoint->host->name,
                               trial->is_alone ? ", alone" : "", trial->flow.why ? trial->flow.why : rate,
                               trial->flow.why ? "" : " Gb/s");
    }
    return g_string_free(text, FALSE);
}

/* The failure that says most against the link; NULL when it has none. */
static const PairTrial *worst_trial(const Contender *contender)
{
    const PairTrial *worst = NULL;
    FOR_EACH (const PairTrial, trial, contender->trials) {
        if (trial->result != TRIAL_FAILED)
            continue;
        if (!worst || trial->flow.ending < worst->flow.ending ||
            (trial->flow.ending == worst->flow.ending && trial->flow.rate < worst->flow.rate))
            worst = trial;
    }
    return worst;
}

/* A tool that would not start, or could not connect, shows nothing of the link. */
static bool has_failed_on_the_wire(const Contender *contender)
{
    guint count = 0;
    FOR_EACH (const PairTrial, trial, contender->trials)
        count += trial->result == TRIAL_FAILED && trial->flow.ending != FLOW_NOT_RUN;
    return count >= 2;
}

static bool is_guilty(const Contender *contender)
{
    return contender_is_convicted(contender) && has_failed_on_the_wire(contender);
}

static Code code_of(const Contender *contender)
{
    if (!contender->endpoint->device)
        return CODE_TEST_PAIRS_ETHERNET;
    if (contender->standing == STANDING_INTERMITTENT)
        return CODE_TEST_PAIRS_INTERMITTENT;
    return contender->best > 0 ? CODE_TEST_PAIRS_SLOW : CODE_TEST_PAIRS_NO_TRAFFIC;
}

static bool has_only_left_its_leaf(const Contender *contender)
{
    FOR_EACH (const PairTrial, trial, contender->trials)
        if (trial_is_within_leaf(trial))
            return false;
    return contender->endpoint->leaf;
}

static const Finding *accuse(const Report *report, const Contender *contender, GPtrArray *findings)
{
    const Endpoint *endpoint = contender->endpoint;
    const PairTrial *worst = worst_trial(contender);
    g_autofree char *failures = describe_failures(contender),
                    *least = format_rate(pairs_threshold(report->pairs, worst)),
                    *seen = format_rate(worst->flow.rate),
                    *passes =
                        contender->passes ? g_strdup_printf("; it passed %u times", contender->passes) : NULL;
    Finding *finding = findings_add(
        findings, code_of(contender), endpoint->name, "%s%s needs %s Gb/s, and failed with %s%s%s",
        endpoint->leaf ? "its link to " : "it", endpoint->leaf ? endpoint->leaf : "", least, failures,
        passes ? passes : "",
        has_only_left_its_leaf(contender) ? "; no partner was on its leaf, so an uplink may be the cause"
                                          : "");
    finding_set_values(finding, least, seen);
    return finding;
}

/* One failure that nothing explains is most likely a partner's that comes and goes. */
static bool is_unsettled(const Contender *contender)
{
    guint rivals = contender->rivals->len;
    return contender->standing == STANDING_OPEN &&
           (contender->witnesses >= 2 || (rivals >= 2 && rivals > contender->passes));
}

/* Why the endpoint has neither passed nor failed; NULL when it has passed. */
static char *explain_doubt(const Report *report, const Contender *contender)
{
    g_autofree char *failures = describe_failures(contender), *mark = format_rate(contender->mark);
    if (contender->trials->len == 0)
        return g_strdup("no other host has this rail, so it had no partner");
    if (contender->endpoint->leaf && json_object_get(report->bad_leaves, contender->endpoint->leaf))
        return g_strdup_printf("most links to %s fail", contender->endpoint->leaf);
    if (contender_is_convicted(contender))
        return g_strdup_printf("the tool did not run with %s", failures);
    if (!contender->passes && !report->has_passes)
        return g_strdup("no pair at all has passed");
    if (!contender->passes)
        return g_strdup_printf(
            "it has not passed, and too few sound partners were left to tell whose fault that "
            "is%s%s",
            *failures ? ": it failed with " : "", failures);
    if (is_unsettled(contender) && contender_fails_only_across(contender))
        return g_strdup_printf("it passed within its leaf, and failed across leaves with %s", failures);
    if (is_unsettled(contender))
        return g_strdup_printf("it passed %u times, and failed with %s, which is too little to convict it",
                               contender->passes, failures);
    if (contender->best < contender->mark)
        return g_strdup_printf("like most, it stays below %s Gb/s", mark);
    return NULL;
}

static json_t *judge_cell(const Report *report, const Contender *contender, GPtrArray *findings,
                          json_t *faults)
{
    const Endpoint *endpoint = contender->endpoint;
    bool is_behind_bad_leaf = endpoint->leaf && json_object_get(report->bad_leaves, endpoint->leaf);
    const char *result = result_name(RESULT_PASS);
    double rate = contender->best;
    if (is_guilty(contender) && !is_behind_bad_leaf) {
        json_t *fault = finding_to_json(accuse(report, contender, findings), endpoint->host->name);
        json_put(fault, "host", endpoint->host->name);
        json_put(fault, "leaf", endpoint->leaf);
        json_array_append_new(faults, fault);
        result = contender->passes ? "intermittent" : result_name(RESULT_FAIL);
        rate = contender->passes ? worst_trial(contender)->flow.rate : rate;
    } else {
        g_autofree char *doubt = explain_doubt(report, contender);
        if (doubt) {
            findings_add(findings, CODE_TEST_PAIRS_UNKNOWN, endpoint->name, "%s", doubt);
            result = result_name(RESULT_UNKNOWN);
        }
    }
    return json_pack("{ss ss so si}", "adapter", endpoint->name, "result", result, "rate", rate_to_json(rate),
                     "trials", contender->trials->len);
}

static void find_bad_leaves(const Report *report)
{
    g_autoptr(json_t) all = json_object(), guilty = json_object();
    FOR_EACH (const Contender, contender, report->pairs->contenders) {
        const char *leaf = contender->endpoint->leaf;
        if (leaf)
            json_append_to(all, leaf, "");
        if (leaf && is_guilty(contender))
            json_append_to(guilty, leaf, "");
    }
    const char *leaf;
    json_t *list;
    json_object_foreach (guilty, leaf, list) {
        size_t count = json_array_size(list), of = json_array_size(json_object_get(all, leaf));
        if (count < MANY_ON_LEAF || (double)count < MOST_OF_LEAF * (double)of)
            continue;
        json_object_set_new(report->bad_leaves, leaf, json_true());
        json_array_append_new(
            report->alarms,
            json_sprintf("%zu of the %zu tested links to %s fail, so look at that switch before "
                         "any of them. No host was faulted for them.",
                         count, of, leaf));
    }
}

static bool seems_sound(const Contender *contender)
{
    return contender->rivals->len == 1 || contender_fails_only_across(contender);
}

/* The pairs that were slow across leaves even alone, although nothing speaks against either end. */
static json_t *list_slow_paths(const Report *report)
{
    json_t *paths = json_array();
    FOR_EACH (const PairTrial, trial, report->pairs->trials) {
        if (!trial->is_across || trial->result != TRIAL_FAILED || !seems_sound(trial->ends[0]) ||
            !seems_sound(trial->ends[1]))
            continue;
        json_t *ends = json_array();
        for (int side = 0; side < 2; side++) {
            const Endpoint *end = trial->ends[side]->endpoint;
            json_array_append_new(ends, json_pack("{ss ss ss*}", "host", end->host->name, "adapter",
                                                  end->name, "leaf", end->leaf));
        }
        json_array_append_new(paths, json_pack("{so so ss*}", "ends", ends, "rate",
                                               rate_to_json(trial->flow.rate), "error", trial->flow.why));
    }
    if (json_array_size(paths))
        json_array_append_new(
            report->alarms,
            json_sprintf(
                "%zu of the pairs across leaves failed even alone, although both ends passed with others. "
                "The cause is between the switches, or comes and goes; `rackwake test fabric` can tell.",
                json_array_size(paths)));
    return paths;
}

static double median_rate(const Pairs *pairs)
{
    const Contender *first = pairs->contenders->pdata[0];
    return pairs->median * (pairs->has_nominal_rates ? first->endpoint->nominal : 1);
}

static void judge_fleet(const Report *report)
{
    const Pairs *pairs = report->pairs;
    const PairTrial *first = pairs->trials->len ? pairs->trials->pdata[0] : NULL;
    g_autofree char *median = format_rate(median_rate(pairs)),
                    *mark = format_rate(first ? first->ends[0]->mark : 0);
    if (first && !report->has_passes)
        json_array_append_new(report->alarms,
                              json_sprintf("No pair has passed, so look for what they share. For one: %s.",
                                           first->flow.why ? first->flow.why : "it carried nothing"));
    else if (pairs->is_slow_throughout)
        json_array_append_new(
            report->alarms,
            json_sprintf("Most links stay below the mark of %s Gb/s, with a median of %s. Look for "
                         "what they share, such as ACS, an IOMMU, the MTU or the profile's figure.",
                         mark, median));
}

json_t *pairs_report(const Pairs *pairs, const GPtrArray *rail_names, FindingsOf findings_of, void *data,
                     json_t *alarms)
{
    g_autoptr(json_t) bad_leaves = json_object();
    Report report = {pairs, alarms, bad_leaves, false};
    FOR_EACH (const Contender, contender, pairs->contenders)
        report.has_passes |= contender->passes > 0;
    judge_fleet(&report);
    find_bad_leaves(&report);
    json_t *rails = json_array(), *grid = json_object(), *faults = json_array();
    FOR_EACH (const char, name, rail_names)
        json_array_append_new(rails, json_string(name));
    FOR_EACH (const Contender, contender, pairs->contenders) {
        const Endpoint *endpoint = contender->endpoint;
        json_object_set_new(json_ensure(grid, endpoint->host->name, json_object()),
                            rail_names->pdata[endpoint->rail],
                            judge_cell(&report, contender, findings_of(data, endpoint->host), faults));
    }
    return json_pack("{si si so sb so so so so}", "rounds", pairs->rounds, "pairs", pairs->trials->len,
                     "median", rate_to_json(median_rate(pairs)), "one_rail_at_a_time", pairs->needs_idle_host,
                     "rails", rails, "grid", grid, "faults", faults, "paths", list_slow_paths(&report));
}
