#include "redfish/dell.h"

#include "base/text.h"
#include "redfish/system.h"

static JobState state_of(const json_t *job)
{
    const char *state = json_text(job, "JobState");
    return text_matches(state, "^(Scheduled|ReadyForExecution)$")                ? JOB_SCHEDULED
           : text_matches(state, "^(Running|Starting|Waiting|Paused)$")          ? JOB_RUNNING
           : text_matches(state, "^Completed$")                                  ? JOB_COMPLETED
           : text_matches(state, "Failed|Error|Exception|Killed|Cancel|Deleted") ? JOB_FAILED
                                                                                 : JOB_NEW;
}

/* iDRAC8 has no link to the queue. */
static char *find_queue(Tree *tree, const json_t *system, const json_t *pending)
{
    if (link_uri(pending, "Oem/Dell/Jobs"))
        return g_strdup(link_uri(pending, "Oem/Dell/Jobs"));
    if (!text_fits_glob(json_text(system, "Manufacturer"), "Dell*"))
        return NULL;
    const json_t *manager = system_manager(tree, system);
    const char *linked = link_uri(manager, "Links/Oem/Dell/Jobs");
    return linked ? g_strdup(linked) : uri_below(uri_of(manager), "Jobs");
}

void dell_read_job(Tree *tree, const json_t *system, const json_t *pending, const char *id, BiosJob *job)
{
    *job = (BiosJob){.queue = find_queue(tree, system, pending)};
    if (!job->queue)
        return;
    g_autoptr(json_t) link = json_pack("{s{ss}}", "Jobs", "@odata.id", job->queue);
    JSON_EACH (entry, tree_list(tree, link, "Jobs")) {
        bool open = state_of(entry) < JOB_COMPLETED;
        if (!same(json_text(entry, "JobType"), "BIOSConfiguration") || !json_text(entry, "Id") ||
            dell_job_is_open(job) || !(open || same(json_text(entry, "Id"), id)))
            continue;
        job->state = state_of(entry);
        set_text(&job->id, json_text(entry, "Id"));
        set_text(&job->uri, uri_of(entry));
        set_text(&job->message, json_text(entry, "Message") ? json_text(entry, "Message") : "no message");
    }
}

void dell_clear_job(BiosJob *job)
{
    g_free(job->queue);
    g_free(job->id);
    g_free(job->uri);
    g_free(job->message);
}

bool dell_job_is_open(const BiosJob *job)
{
    return job->state != JOB_NONE && job->state < JOB_COMPLETED;
}

bool dell_make_job(Bmc *bmc, const BiosJob *job, const char *settings_uri, GError **error)
{
    g_autoptr(json_t) body = json_pack("{ss}", "TargetSettingsURI", settings_uri);
    return bmc_post(bmc, job->queue, body, error);
}

bool dell_check_ready(Bmc *bmc, const json_t *system, GError **error)
{
    g_autoptr(Tree) tree = tree_new(bmc);
    const json_t *service = tree_follow(tree, system_manager(tree, system), "Links/Oem/Dell/DellLCService");
    const char *action = json_text(service, "Actions/#DellLCService.GetRemoteServicesAPIStatus/target");
    if (!tree_check(tree, false, error) || (action && !bmc_post(bmc, action, NULL, error)))
        return false;
    const char *status = action ? json_text(bmc_last_body(bmc), "LCStatus") : NULL;
    return !status || same(status, "Ready") ||
           fail(error, ERR_BUSY, "the Lifecycle Controller is %.40s, not Ready", status);
}
