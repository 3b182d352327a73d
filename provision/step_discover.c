/* Reads the machine's facts from its BMC, and changes nothing on it. */
#include "provision/contact.h"
#include "provision/steps.h"
#include "validate/triage.h"

/* A host that only ever pointed at another host's machine has no identity of its own to keep. */
static void forget_mistaken_identity(Task *task)
{
    Record *record = task->record;
    if (record->has_os || record->os_id || record->install ||
        same(record->bmc_address, task->host->bmc.address) ||
        !findings_find(record->findings, CODE_IDENTITY_DUPLICATE))
        return;
    set_text(&record->serial, NULL);
    set_text(&record->uuid, NULL);
    set_text(&record->bmc_certificate, NULL);
    hardware_free(record->hardware);
    record->hardware = hardware_new();
}

static Outcome discover(Task *task)
{
    if (!task->host->bmc.address)
        return OUTCOME_DONE;
    forget_mistaken_identity(task);
    set_text(&task->record->hardware->power, NULL); /* never shown stale beside an error */
    FactParts parts = task->job->parts;
    g_autoptr(GError) error = NULL;
    if (parts != FACTS_IDENTITY && !bmc_login(contact_bmc(task), &error))
        return contact_bmc_failed(task, error);
    Outcome outcome;
    g_autoptr(json_t) system = contact_system(task, &outcome);
    if (!system)
        return outcome;
    if (!facts_read_parts(task->bmc, system, parts, task->record->hardware, &error))
        return contact_bmc_failed(task, error);
    task->record->stage = MAX(task->record->stage, STAGE_DISCOVERED);
    triage_judge(task->record->hardware, task->found);
    return OUTCOME_DONE;
}

/* A step of its own, since `power` must work on a host with a failed part. */
static Outcome triage(Task *task)
{
    if (task->host->bmc.address)
        triage_judge(task->record->hardware, task->found);
    return findings_worst(task->found) == RESULT_FAIL ? OUTCOME_STOP : OUTCOME_DONE;
}

const Step triage_step = {"triage", triage, false, NULL};
const Step discover_step = {"discover", discover, false, WORDS("bmc", "identity")};
