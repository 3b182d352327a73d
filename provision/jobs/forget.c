#include "provision/jobs/forget.h"

#include "pool/ledger/roster.h"
#include "provision/jobs/job.h"
#include "provision/services/strays.h"

static bool check_told(const Run *run, const char *name, GError **error)
{
    if (!strays_is_untold(run->shared, run->ledger, name))
        return true;
    if (ledger_holder(run->ledger, name))
        return fail(error, ERR_BUSY, "another run is at work on %s; wait for it to end", name);
    g_autoptr(Record) record = ledger_peek(run->ledger, name, SECTION_COLUMNS);
    const Finding *stale = findings_find(record->findings, CODE_MIRROR_STALE);
    const char *why = stale ? stale->message : "it was interrupted";
    if (run->alarms->len)
        why = run->alarms->pdata[0];
    return fail(error, ERR_REFUSED, "nothing was forgotten, since %s may still be in service: %s", name, why);
}

bool forget_hosts(const Site *site, Ledger *ledger, const char *ledger_path, const GPtrArray *records,
                  bool is_confirmed, json_t *result, GError **error)
{
    if (records->len == 0)
        return true;
    if (!is_confirmed && strays_are_many(site, records))
        return fail(error, ERR_INPUT,
                    "that would take many hosts out of the pool; make sure that this is the whole site, and "
                    "give --yes");
    const Job job = {.options.forgotten = records};
    g_autoptr(GPtrArray) no_hosts = g_ptr_array_new();
    g_autoptr(JobRun) job_run = job_prepare(&job, site, ledger, ledger_path, no_hosts, error);
    if (!job_run || !job_play(job_run, NULL, error))
        return false;
    const Run *run = job_engine(job_run);
    FOR_EACH (const Record, record, records)
        if (!check_told(run, record->name, error))
            return false;
    FOR_EACH (const char, alarm, run->alarms)
        json_append_to(result, "alarms", alarm);
    return roster_forget(ledger, records, error);
}
