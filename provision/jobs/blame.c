#include "provision/jobs/blame.h"

#include "base/clock.h"
#include "base/text.h"
#include "pool/repairs/group.h"
#include "provision/jobs/jobs.h"
#include "provision/steps/steps.h"

#define DAY_SECONDS (24 * 3600)

static bool was_blamed_today(Ledger *ledger, const char *host)
{
    g_autoptr(json_t) stored = ledger_stored_drains(ledger, host);
    JSON_EACH (drain, stored)
        if (json_text(drain, "reason") && g_str_has_prefix(json_text(drain, "reason"), BLAME_REASON) &&
            clock_wall() - text_parse_time(json_text(drain, "time")) < DAY_SECONDS)
            return true;
    return false;
}

bool blame_may_drain(const json_t *result, const Site *site, Ledger *ledger, bool is_confirmed,
                     GError **error)
{
    g_autoptr(GHashTable) out = g_hash_table_new(NULL, NULL);
    FOR_EACH (Host, host, site->hosts)
        if (was_blamed_today(ledger, host->name))
            g_hash_table_add(out, host);
    guint before = g_hash_table_size(out);
    JSON_EACH (suspect, json_at(result, "suspects")) {
        Host *host = site_find_host(site, json_text(suspect, "host"));
        if (!host)
            return fail(error, ERR_INPUT, "the suspect %s is no host of the site, so nothing was drained",
                        json_text(suspect, "host"));
        g_hash_table_add(out, host);
    }
    guint count = g_hash_table_size(out);
    if (is_confirmed || count == before || count < MANY_HOSTS || count < MANY_SHARE * site->hosts->len)
        return ledger_check(ledger, error);
    return fail(
        error, ERR_INPUT,
        "blame would have drained %u of the site's %u hosts in a day, so the trouble may not be theirs. "
        "Nothing was drained; to go ahead, give --remove-failed",
        count, site->hosts->len);
}

void job_drain_suspects(Job *job)
{
    job_drain(job);
    job->only_stops = true;
    job->warning = g_strdup("take out of the pool");
}

void job_drain_suspects_for_tests(Job *job)
{
    job_drain_suspects(job);
    set_text(&job->warning, "take out of the pool, validate, and put under full load");
}

bool blame_record(const json_t *result, const Site *site, Ledger *ledger, GError **error)
{
    ledger_begin(ledger);
    JSON_EACH (suspect, json_at(result, "suspects")) {
        const json_t *evidence = json_array_get(json_at(suspect, "evidence"), 0);
        g_autofree char *text = g_strdup_printf("suspected because %s (%s: %s)", json_text(suspect, "why"),
                                                json_text(evidence, "file"), json_text(evidence, "text"));
        ledger_add_event(ledger, site_find_host(site, json_text(suspect, "host"))->name, "drain", text);
    }
    return ledger_commit(ledger, error);
}

/* A host that has been resumed since its drain is left out. */
static bool is_still_drained(const Record *record)
{
    return record->drain;
}

void job_test_suspects(Job *job)
{
    static const Step *const steps[] = {
        &discover_optional_step, &validate_step,      &triage_step, &await_turn_step, &vacate_step,
        &burn_in_step,           &judge_burn_in_step, NULL};
    job_roll(job, "validate --long"); /* That is the command which takes it up again. */
    job->options.parts = FACTS_ALL;
    job->options.burn_in = job->options.gives_burn_in = true;
    job->steps = steps;
    job->needs = NEED_BMC_IF_ANY | NEED_SSH;
    job->needs_selection = true;
    job->takes = is_still_drained;
    job->warning = g_strdup("validate, and put under full load");
}
