/* The jobs that keep the pool true. */
#include "provision/jobs/jobs.h"
#include "provision/steps/exec.h"
#include "provision/steps/steps.h"

static void validate_saved(Job *job)
{
    static const Step *const steps[] = {&judge_saved_step, NULL};
    job->steps = steps;
    job->dry = true;
}

static void validate_under_load(Job *job)
{
    static const Step *const steps[] = {&await_turn_step, &vacate_step, &burn_in_step, &judge_burn_in_step,
                                        NULL};
    job_roll(job, "validate --long");
    job->options.gives_burn_in = true;
    job->steps = steps;
    job->needs = NEED_SSH;
    job->needs_selection = true;
    job->warning = g_strdup("take out of the pool, and put under full load");
}

/* The `bmc` check runs only when it is named. */
static void validate_quickly(Job *job)
{
    static const Step *const system_only[] = {&validate_step, NULL},
                             *const bmc_only[] = {&discover_step, NULL},
                             *const both[] = {&discover_step, &validate_step, NULL};
    const char *const *only = job->options.only_checks;
    if (!only || !g_strv_contains(only, "bmc")) {
        job->steps = system_only;
        job->needs = NEED_SSH;
    } else if (!only[1]) {
        job->steps = bmc_only;
        job->needs = NEED_BMC;
    } else {
        job->steps = both;
        job->needs = NEED_BMC | NEED_SSH;
    }
}

void job_validate(Job *job)
{
    job->options.parts = FACTS_ALL;
    if (job->options.judge_from)
        validate_saved(job);
    else if (job->options.burn_in)
        validate_under_load(job);
    else
        validate_quickly(job);
}

void job_profile(Job *job)
{
    static const Step *const steps[] = {&learn_step, NULL};
    job->steps = steps;
    job->needs = job->options.judge_from ? 0 : NEED_SSH;
    job->dry = job->own_work_only = true;
}

void job_exec(Job *job)
{
    static const Step *const steps[] = {&exec_step, NULL};
    job->steps = steps;
    job->needs = NEED_SSH;
    job->dry = job->needs_selection = true;
}

static bool is_watched(const Record *record)
{
    return record->has_os && !record->operation && !record->drain && !record->is_set_aside;
}

void job_watch(Job *job)
{
    static const Step *const steps[] = {&discover_optional_step, &await_boot_step, &validate_step, NULL};
    job->options.parts = FACTS_ALL;
    job->options.rests_after_refusal = job->options.rechecks_scheduler = true;
    job->steps = steps;
    job->needs = NEED_BMC_IF_ANY | NEED_SSH;
    job->takes = is_watched;
    job->when_busy = BUSY_SKIP;
    job->is_passing = true;
    job->how_to_confirm = "run `rackwake watch --once` with --remove-failed";
}

static void drain(Task *task)
{
    task_drain(task, task->options->drain_reason);
}

/* A drain waits for nobody. The installer is told of it even while another run holds the host. */
void job_drain(Job *job)
{
    job->amend = drain;
    job->when_busy = BUSY_RUN_DRY;
    job->needs_selection = job->own_work_only = true;
}

static bool is_drained(const Record *record)
{
    return record->drain;
}

void job_resume(Job *job)
{
    static const Step *const steps[] = {&choose_drains_step, &discover_optional_step, &validate_step, NULL};
    job->options.parts = FACTS_ALL;
    job->options.resumes = true;
    job->steps = steps;
    job->needs = NEED_BMC_IF_ANY | NEED_SSH;
    job->needs_selection = !job->options.selected;
    job->takes = job->options.named ? NULL : is_drained;
    job->to_pool = true;
}
