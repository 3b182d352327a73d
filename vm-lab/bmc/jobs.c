#include "vm-lab/bmc/jobs.h"

#include "base/clock.h"
#include "vm-lab/bmc/bios.h"

#define NEW_SECONDS 0.25
#define LATE_SECONDS 2

typedef enum { NEW, SCHEDULED, RUNNING, COMPLETED, COMPLETED_WITH_ERRORS, FAILED, DELETED } JobState;

static const struct {
    const char *name, *task_state, *message;
    int percent;
} states[] = {
    [NEW] = {"New", "New", "The job is new.", 0},
    [SCHEDULED] = {"Scheduled", "Starting", "The job will run at the next boot.", 0},
    [RUNNING] = {"Running", "Running", "The job is running.", 34},
    [COMPLETED] = {"Completed", "Completed", "The job is done.", 100},
    [COMPLETED_WITH_ERRORS] = {"CompletedWithErrors", "Exception", "The job could not set every attribute.",
                               100},
    [FAILED] = {"Failed", "Exception", "The power was cut while the job ran.", 100},
    [DELETED] = {"Deleted", NULL, NULL, 0},
};

typedef struct {
    char id[sizeof "JID_000000000000"];
    JobState state;
    double made;
    double listed_from; /* never, once it is gone */
} Job;

/* The seconds of lc-busy run from the first time that anything depends on them. */
static bool is_controller_busy(Machine *machine)
{
    const char *seconds = machine_fault(machine, "lc-busy");
    if (!seconds || !*seconds)
        return seconds;
    if (!json_at(machine->marks, "lc-busy"))
        json_object_set_new(machine->marks, "lc-busy",
                            json_real(clock_now() + g_ascii_strtod(seconds, NULL)));
    return clock_now() < json_real_value(json_at(machine->marks, "lc-busy"));
}

/* The jobs, brought up to date. */
static GPtrArray *current_jobs(Machine *machine)
{
    FOR_EACH (Job, job, machine->jobs)
        if (job->state == NEW && !is_controller_busy(machine) && clock_now() >= job->made + NEW_SECONDS)
            job->state = SCHEDULED;
    return machine->jobs;
}

static bool is_listed(const Job *job)
{
    return job->state != DELETED && clock_now() >= job->listed_from;
}

static bool has_unfinished(const Machine *machine)
{
    FOR_EACH (const Job, job, machine->jobs)
        if (job->state <= RUNNING)
            return true;
    return false;
}

static Job *add_job(Machine *machine, JobState state)
{
    Job *job = g_new(Job, 1);
    *job = (Job){.state = state, .made = clock_now()};
    if (state == NEW && machine_fault(machine, "job-late"))
        job->listed_from = job->made + LATE_SECONDS;
    g_snprintf(job->id, sizeof job->id, "JID_1%05u%06u", machine->index, machine->jobs->len + 1);
    g_ptr_array_add(machine->jobs, job);
    return job;
}

void jobs_schedule(Machine *machine)
{
    add_job(machine, SCHEDULED);
}

void jobs_cancel(Machine *machine)
{
    FOR_EACH (Job, job, machine->jobs)
        if (job->state < RUNNING) {
            job->state = DELETED;
            json_object_clear(machine->pending_bios);
        }
}

bool jobs_start(Machine *machine)
{
    bool any = false;
    const GPtrArray *jobs = current_jobs(machine);
    FOR_EACH (Job, job, jobs)
        if (job->state == SCHEDULED) {
            job->state = RUNNING;
            any = true;
        }
    if (any)
        machine->bios_before_job = json_copy(machine->bios);
    if (any && !machine_fault(machine, "ignores-bios"))
        json_object_update(machine->bios, machine->pending_bios);
    return any;
}

void jobs_end(Machine *machine, bool power_was_cut)
{
    JobState outcome = power_was_cut                         ? FAILED
                       : machine_fault(machine, "job-fails") ? COMPLETED_WITH_ERRORS
                                                             : COMPLETED;
    g_autoptr(json_t) before = g_steal_pointer(&machine->bios_before_job);
    if (outcome != COMPLETED)
        json_object_update(machine->bios, before);
    json_object_clear(machine->pending_bios);
    FOR_EACH (Job, job, machine->jobs)
        if (job->state == RUNNING) {
            job->state = outcome;
            if (machine_fault(machine, "job-vanishes"))
                job->listed_from = G_MAXDOUBLE;
        }
}

json_t *jobs_describe(Machine *machine)
{
    json_t *list = json_array();
    const GPtrArray *jobs = current_jobs(machine);
    FOR_EACH (const Job, job, jobs)
        json_array_append_new(list, json_pack("{ss ss}", "id", job->id, "state", states[job->state].name));
    return list;
}

static json_t *job_fields(const Job *job)
{
    return json_pack("{ss ss ss ss ss si sn}", "Id", job->id, "Name", "Configure: BIOS.Setup.1-1", "JobType",
                     "BIOSConfiguration", "JobState", states[job->state].name, "Message",
                     states[job->state].message, "PercentComplete", states[job->state].percent,
                     "TargetSettingsURI");
}

static json_t *task_fields(const Job *job)
{
    return json_pack("{ss ss ss ss si s{so}}", "Id", job->id, "Name", "Configure: BIOS.Setup.1-1",
                     "TaskState", states[job->state].task_state, "TaskStatus",
                     job->state > COMPLETED ? "Critical" : "OK", "PercentComplete",
                     states[job->state].percent, "Oem", "Dell", job_fields(job));
}

static json_t *list_jobs(const View *view, json_t *(*describe)(const Job *job))
{
    json_t *list = view->vendor->idrac ? json_array() : NULL;
    const GPtrArray *jobs = current_jobs(view->machine);
    FOR_EACH (const Job, job, jobs)
        if (is_listed(job))
            json_array_append_new(list, describe(job));
    return list;
}

json_t *jobs_queue(const View *view)
{
    return list_jobs(view, job_fields);
}

json_t *jobs_tasks(const View *view)
{
    return list_jobs(view, task_fields);
}

json_t *jobs_lifecycle_service(const View *view)
{
    return view->vendor->idrac
               ? json_pack("{s{s{ss++}}}", "Actions", "#DellLCService.GetRemoteServicesAPIStatus", "target",
                           view->vendor->manager, "/", LIFECYCLE_STATUS)
               : NULL;
}

bool jobs_answer_lifecycle_status(Exchange *exchange)
{
    Machine *machine = exchange->machine;
    if (!json_is_object(exchange->body))
        return exchange_refuse(exchange, 400, "MalformedJSON", "The body is not a JSON object.");
    bool busy = is_controller_busy(machine) || machine->bios_before_job;
    return exchange_reply(exchange, 200,
                          json_pack("{ss ss ss ss}", "LCStatus", busy ? "InUse" : "Ready", "RTStatus",
                                    "Ready", "ServerStatus",
                                    machine_is_on(machine) ? "OutOfPOST" : "PoweredOff", "Status",
                                    busy ? "NotReady" : "Ready"));
}

bool jobs_refuse_another(Exchange *exchange)
{
    return has_unfinished(exchange->machine) &&
           exchange_refuse(exchange, 400, ".SYS011", "The pending values are already committed to a job.");
}

static bool answer_with_job(Exchange *exchange, guint status, const char *collection)
{
    const Job *job = add_job(exchange->machine, NEW);
    if (machine_fault(exchange->machine, "job-no-location"))
        return exchange_reply(exchange, 200, json_object());
    exchange_header(exchange, "Location", "%s/%s", collection, job->id);
    return exchange_reply(exchange, status, json_object());
}

/* The Location is the job's Task, which has the same id. */
bool jobs_answer_patch(Exchange *exchange)
{
    if (same(json_text(exchange->body, "@Redfish.SettingsApplyTime/ApplyTime"), "OnReset") &&
        !machine_fault(exchange->machine, "job-by-post"))
        return answer_with_job(exchange, 202, ROOT "/TaskService/Tasks");
    return exchange_reply(exchange, 200, json_object());
}

bool jobs_post(Exchange *exchange)
{
    g_autofree char *settings = bios_settings_path(exchange->machine),
                    *slashed = g_strconcat(settings, "/", NULL);
    const char *target = json_text(exchange->body, "TargetSettingsURI");
    if (!same_nocase(target, settings) && !same_nocase(target, slashed))
        return exchange_refuse(exchange, 400, "PropertyValueNotInList", "TargetSettingsURI must be %s.",
                               settings);
    if (jobs_refuse_another(exchange))
        return true;
    if (json_object_size(exchange->machine->pending_bios) == 0)
        return exchange_refuse(exchange, 400, ".SYS030", "There are no pending values to make a job of.");
    return answer_with_job(exchange, 200, exchange->path);
}

bool jobs_delete(Exchange *exchange)
{
    Machine *machine = exchange->machine;
    FOR_EACH (Job, job, machine->jobs) {
        if (!same(job->id, path_id(exchange->path)))
            continue;
        if (job->state == RUNNING)
            return exchange_refuse(exchange, 400, "ResourceInUse", "A running job cannot be deleted.");
        bool held_values = job->state < RUNNING;
        job->state = DELETED;
        if (held_values && !has_unfinished(machine))
            json_object_clear(machine->pending_bios);
    }
    return exchange_reply(exchange, 200, json_object());
}
