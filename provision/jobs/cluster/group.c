/* The job of every test across hosts. */
#include "provision/services/group.h"

#include "inventory/site/custom_checks.h"
#include "provision/jobs/jobs.h"
#include "provision/steps/steps.h"

static bool check_hosts(const Job *job, G_GNUC_UNUSED const Site *site, const GPtrArray *hosts,
                        GError **error)
{
    const GroupTest *test = job->options.test;
    FOR_EACH (const Host, host, hosts)
        if (own_check_find(host, test->check))
            return fail(error, ERR_INPUT,
                        "%s has a check of its own called '%s', and its findings and those of `%s` would "
                        "close each other; rename that check",
                        host->name, test->check, test->action);
    return hosts->len >= test->least_hosts ||
           fail(error, ERR_INPUT, "`%s` needs at least %u hosts, and %u %s chosen", test->action,
                test->least_hosts, hosts->len, hosts->len == 1 ? "is" : "are");
}

static bool prepare(Run *run, GError **error)
{
    const GroupTest *test = run->options->test;
    return !test->prepare || test->prepare(run, test->data, error);
}

/* The load may have shown what no quick check did, and a host that owed the test may now enter the pool. */
void job_group_test(Job *job)
{
    static const Step *const steps[] = {
        &group_reach_step,    &await_turn_step,  &vacate_step,          &group_test_step,
        &group_clean_up_step, &group_judge_step, &validate_system_step, NULL};
    const GroupTest *test = job->options.test;
    job_roll(job, test->action);
    job->steps = steps;
    job->needs = test->gives_orders ? NEED_SSH : 0;
    job->check = check_hosts;
    job->prepare = prepare;
    job->needs_selection = !job->options.selected;
    job->names_spared = true;
    job->spares_drained = !job->options.named;
    job->warning = g_strdup(test->warning);
    job->how_to_confirm = "give the same command again with --remove-failed";
}
