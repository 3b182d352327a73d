/* The jobs that replace BMC passwords and SSH keys. The site file gives the new and the previous one. */
#include "base/net/public_key.h"
#include "base/range.h"
#include "provision/access/passwords.h"
#include "provision/jobs/jobs.h"
#include "provision/jobs/selection.h"
#include "provision/steps/rotation/rotation.h"

#define AT_ONCE 32
#define HALT_AFTER 2

static void turn_away(Task *task, Code code)
{
    run_alarm(task->run, g_strdup_printf("The first %d hosts failed and none has passed, so no more were "
                                         "changed. If the trouble is their own, name the others.",
                                         HALT_AFTER));
    findings_add(task->report_findings, code, NULL, "not tried, since the first %d hosts failed", HALT_AFTER);
}

static void turn_password_away(Task *task, G_GNUC_UNUSED const char *cause)
{
    turn_away(task, CODE_BMC_PASSWORD_NOT_ROTATED);
}

static void turn_key_away(Task *task, G_GNUC_UNUSED const char *cause)
{
    turn_away(task, CODE_SSH_KEY_NOT_ROTATED);
}

static void take_turns(Run *run, void (*turn_host_away)(Task *task, const char *cause))
{
    run_add_counter(run, &(CounterRule){.name = ROTATIONS,
                                        .places = AT_ONCE,
                                        .waiting = "its turn to be changed",
                                        .tries_one_first = true,
                                        .halt_after = HALT_AFTER,
                                        .turn_away = turn_host_away});
}

static bool prepare_passwords(Run *run, GError **error)
{
    g_autoptr(GPtrArray) unchanged = g_ptr_array_new();
    FOR_EACH (const Task, task, run->tasks)
        if (selection_is_taken(task) && !passwords_previous(task))
            g_ptr_array_add(unchanged, (char *)task->host->name);
    g_autofree char *range = range_compress(unchanged);
    if (unchanged->len)
        return fail(error, ERR_INPUT,
                    "%s: bmc.password is the same as bmc.previous_password; give it the new password", range);
    take_turns(run, turn_password_away);
    return true;
}

static void rotate(Job *job, const Step *const *steps, const char *warning)
{
    job->steps = steps;
    job->dry = job->options.dry_run;
    job->writes = job->own_work_only = job->only_stops = true;
    job->needs_selection = !job->dry;
    job->warning = job->dry ? NULL : g_strdup(warning);
}

void job_rotate_password(Job *job)
{
    static const Step *const steps[] = {&check_password_step, &rotate_password_step, NULL};
    rotate(job, steps, "change the BMC password of");
    job->needs = NEED_BMC;
    job->prepare = prepare_passwords;
}

static bool check_previous_key(const Shared *shared, GError **error)
{
    const char *previous = sshkey_public(shared->previous_key);
    if (same(previous, sshkey_public(shared->ssh_key)))
        return fail(error, ERR_INPUT, "ssh.key is the same as ssh.previous_key; give it the new key");
    for (char **line = shared->team_keys; line && *line; line++) {
        g_autofree char *key = public_key_bare(*line);
        if (same(key, previous))
            return fail(error, ERR_INPUT, "%s still has ssh.previous_key; replace it there too",
                        shared->site->ssh.authorized_keys);
    }
    return true;
}

static bool prepare_keys(Run *run, GError **error)
{
    Shared *shared = run->shared;
    const Site *site = run->site;
    if (!site->ssh.key)
        return fail(error, ERR_INPUT, "the site file must give ssh.key, the key that is to stay");
    if (!site->ssh.previous_key && !site->ssh.authorized_keys && !run->options->remove_unlisted)
        return fail(error, ERR_INPUT,
                    "there is nothing to rotate: give the new key as ssh.key and the old one as "
                    "ssh.previous_key, or the team's keys as ssh.authorized_keys");
    if (site->ssh.authorized_keys &&
        !(shared->team_keys = public_keys_read(site->ssh.authorized_keys, error)))
        return false;
    if (!sshkey_check_agent(shared->ssh_key, error) ||
        (shared->previous_key && !check_previous_key(shared, error)))
        return false;
    take_turns(run, turn_key_away);
    return true;
}

static bool has_keys(const Record *record)
{
    return record->has_os || record->operation;
}

void job_rotate_keys(Job *job)
{
    static const Step *const steps[] = {&check_keys_step, &rotate_keys_step, NULL};
    rotate(job, steps,
           job->options.remove_unlisted ? "remove EVERY SSH key that the site file does not list from"
                                        : "add the site file's SSH keys, and remove its former ones, on");
    job->needs = NEED_SSH;
    job->takes = has_keys;
    job->prepare = prepare_keys;
}
