/* From the story of UFM's events to faults, with the rules for switches and hosts.
 *
 * Events of earlier readings add to the counts, but a fault is reported only if this reading has one of its
 * events. Events from before a link's or a device's last repair count for nothing. Whether something is down
 * or slow is left to the reading, if that is live and can tell. */
#include "validate/fabric/events/judging.h"

#include "base/text.h"
#include "validate/fabric/events/ends.h"

#include <math.h>

#define MOST_NOTES 20

void judging_note(const Survey *survey, char *text)
{
    json_t *notes = json_ensure(survey->verdict->result, "notes", json_array());
    if (json_array_size(notes) < MOST_NOTES)
        json_array_append_new(notes, json_from_text(text));
    g_free(text);
}

/* UFM's clock may be ahead of ours, so the events of a fault that has been closed are too old in any case. */
double judging_mended_at(const Judging *judging, const char *name)
{
    const FabricEvidence *evidence = judging->survey->evidence;
    g_autofree char *key = g_ascii_strdown(name, -1);
    double closed = json_number_value(json_object_get(evidence->closed, key));
    const json_t *reported = json_object_get(evidence->reported, key);
    return closed > 0 && closed >= json_quantity(reported, "at")
               ? MAX(closed, json_quantity(reported, "until"))
               : closed;
}

/* The same event may come again with its milliseconds. */
void judging_remember(const Judging *judging, const char *name, double until)
{
    g_autofree char *key = g_ascii_strdown(name, -1);
    json_object_set_new(
        judging->survey->verdict->reported, key,
        json_pack("{sf sf}", "at", judging->survey->evidence->time, "until", floor(until) + 1));
}

char *judging_quote(const UfmEvent *event)
{
    g_autofree char *time = text_from_time(event->time);
    const char *peer = strstr(event->message, " Peer info");
    int length = (int)(peer ? peer - event->message : (long)strlen(event->message));
    while (length > 0 && event->message[length - 1] == '.')
        length--;
    return g_strdup_printf("UFM's event %d at %s: %.*s", event->code, time, length, event->message);
}

Charge charge_new(Code code, const UfmEvent *last, const char *what)
{
    g_autofree char *quoted = last ? judging_quote(last) : NULL;
    return (Charge){code, last, last ? g_strdup_printf("%s (%s)", what, quoted) : NULL};
}

/* With lost events, only a live reading can tell that nothing has come back. */
bool judging_may_lack_return(const Judging *judging, const UfmEvent *down)
{
    const UfmEvent *gap = judging->story->last_gap;
    return gap && gap->time >= down->time && !judging->is_live;
}

/* A later reading may know the device by nothing else. */
static void add_guid(SubjectFinding *fault, const UfmEvent *event)
{
    g_auto(EventEnds) ends;
    event_ends_read(event, &ends);
    if (event_is_of_device(event) && ends.ends[0].guid)
        json_object_set_new(fault->more, "guid",
                            json_sprintf("0x%016" G_GINT64_MODIFIER "x", ends.ends[0].guid));
}

static void report_device(const Judging *judging, const Device *device, Charge found)
{
    g_autofree char *what = found.what;
    if (!found.last || found.last->is_recalled ||
        found.last->time <= judging_mended_at(judging, device->name))
        return;
    g_autofree char *message =
        g_strdup_printf("The %s %s %s.", device->is_switch ? "switch" : "host", device->name, what);
    SubjectFinding *fault =
        survey_add_fault(judging->survey, found.code,
                         (Subject){device->is_switch ? SUBJECT_SWITCH : SUBJECT_HOST, device->name}, message);
    add_guid(fault, found.last);
    GPtrArray *findings = device->is_switch ? NULL : survey_host_named(judging->survey, device->name);
    if (findings)
        findings_add(findings, found.code, NULL, "%s", what);
    const UfmEvent *newest =
        device->events->len ? device->events->pdata[device->events->len - 1] : found.last;
    judging_remember(judging, device->name, MAX(newest->time, found.last->time));
}

/* UFM loses sight of a host when the switches of all its links are down. */
static bool is_behind_dead_switches(const Judging *judging, const Device *host)
{
    guint dark = 0;
    FOR_EACH (const Trail, trail, host->trails)
        dark += trail->devices[0]->is_switch && trail->devices[0]->left;
    if (host->trails->len)
        return dark == host->trails->len;
    return story_lost_switch_near(judging->story, host->left->time);
}

static bool is_missed(const Judging *judging, const Device *device)
{
    const FabricEvidence *evidence = judging->survey->evidence;
    g_autofree char *key = g_ascii_strdown(device->name, -1);
    if (g_hash_table_contains(judging->present, key) || (judging->is_live && judging->has_plan))
        return false;
    if (device->is_switch)
        return !survey_lacks_planned_switch(judging->survey, device->name);
    return evidence->time - device->left->time > evidence->site->timeouts.boot &&
           !json_object_get(evidence->resting, device->name) &&
           !judging_may_lack_return(judging, device->left) && !is_behind_dead_switches(judging, device);
}

static void judge_device(const Judging *judging, const Device *device)
{
    if (device->left && is_missed(judging, device)) {
        g_autofree char *time = text_from_time(device->left->time);
        report_device(judging, device,
                      (Charge){device->is_switch ? CODE_FABRIC_SWITCH_DOWN : CODE_FABRIC_HOST_DOWN,
                               device->left,
                               g_strdup_printf("left the fabric at %s, and has not come back", time)});
    }
    const UfmEvent *hot = NULL, *module = NULL;
    FOR_EACH (const UfmEvent, event, device->events)
        if (event->kind == UFM_HOT)
            hot = event;
        else if (event->kind == UFM_MODULE && !text_matches(event->message, "status is (ok|active)"))
            module = event;
    if (device->is_switch)
        report_device(judging, device, charge_new(CODE_FABRIC_SWITCH_MODULE, module, "has a failed module"));
    report_device(judging, device,
                  device->is_switch
                      ? charge_new(CODE_FABRIC_HOT_SWITCH, hot, "is too hot")
                      : charge_new(CODE_FABRIC_HOT_ADAPTER, hot, "has an adapter that is too hot"));
}

static void add_notes(const Survey *survey, const Story *story)
{
    const EventLog *log = survey->evidence->events;
    g_autofree char *gap =
        story->last_gap && !story->last_gap->is_recalled ? judging_quote(story->last_gap) : NULL;
    json_object_set_new(survey->verdict->result, "events", json_integer(log->read));
    if (gap)
        judging_note(survey, g_strdup_printf("Some events may be missing (%s).", gap));
    if (log->unreadable + story->unplaced)
        judging_note(survey,
                     g_strdup_printf("%u events were passed over, since they lack a time, a code or the "
                                     "name of a port.",
                                     log->unreadable + story->unplaced));
    if (log->newest > survey->evidence->time + 10 * 60)
        judging_note(survey, g_strdup("Some events are dated in the future. If UFM's time zone is not this "
                                      "machine's, give it as `fabric.time_zone`."));
}

void survey_events(const Survey *survey)
{
    g_autoptr(GHashTable) found = survey_index_faults(survey->verdict->faults),
                          open = survey_index_faults(survey->evidence->open),
                          present = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool is_live = survey->evidence->is_live && survey->topology->links->len;
    FOR_EACH (const IbNode, node, is_live ? survey->topology->nodes : NULL)
        g_hash_table_add(present, g_ascii_strdown(node->name, -1));
    Judging judging = {survey, survey->story, found, open, present, is_live, survey_has_matched_plan(survey)};
    add_notes(survey, survey->story);
    FOR_EACH (const Device, device, survey->story->devices)
        judge_device(&judging, device);
    FOR_EACH (const Trail, trail, survey->story->trails)
        judging_link(&judging, trail);
}
