#include "tests/fuzz/targets.h"
#include "validate/fabric/judge.h"

#define READING "\nREADING\n"

/* UFM's events, and after a line "READING" perhaps the output of ibnetdiscover. */
void fuzz_events(const char *text, G_GNUC_UNUSED size_t size)
{
    g_auto(GStrv) parts = g_strsplit(text, READING, 2);
    g_autoptr(EventLog) log = event_log_new("UTC"), later = event_log_new("UTC");
    if (!parts[0] || !event_log_parse(log, parts[0], NULL))
        return;
    g_autoptr(Snapshot) snapshot = snapshot_new();
    snapshot_put(snapshot, "ibnetdiscover.txt", parts[1] ? parts[1] : "", 0);
    g_autoptr(json_t) none = json_object();
    FabricEvidence evidence = {.site = fuzz_site(),
                               .snapshot = snapshot,
                               .time = 2e9,
                               .guids = none,
                               .changed = none,
                               .events = log};
    g_autoptr(FabricVerdict) first = fabric_judge(&evidence);

    event_log_parse(later, parts[0], NULL);
    event_log_trim(later, 60, evidence.time);
    event_log_recall(later, first->recent);
    evidence.events = later;
    evidence.is_live = true;
    evidence.earlier = first->reading;
    evidence.open = first->open;
    evidence.reported = first->reported;
    fabric_verdict_free(fabric_judge(&evidence));
}
