/* The rules by which UFM's events convict a link. It gets one fault at most, and none if the reading has
 * given it one. */
#include "base/text.h"
#include "inventory/cabling.h"
#include "validate/fabric/events/judging.h"
#include "validate/parse/lines.h"

#define DROPS_OF_FLAPPING 3
#define RETURN_SECONDS 120.0    /* in which a link that has dropped may still come back */
#define SAME_SAMPLE_SECONDS 2.0 /* both ends, and several counters, report one burst */
#define RETRAINING_SECONDS 60.0 /* a link that is up this long after it was slow has trained anew */

static GPtrArray *list_since_repair(const Judging *judging, const Trail *trail)
{
    double mended = 0;
    for (int i = 0; i < 2 && trail->ends[i]; i++) {
        g_autofree char *name = cable_end_text(&trail->ends[i]->end);
        mended = MAX(mended, MAX(judging_mended_at(judging, name),
                                 judging_mended_at(judging, trail->devices[i]->name)));
    }
    GPtrArray *entries = g_ptr_array_new();
    FOR_EACH (Entry, entry, trail->entries)
        if (entry->event->time > mended)
            g_ptr_array_add(entries, entry);
    return entries;
}

/* One drop may be in a line of its own, in a flap and in each end's counter, so each is counted apart. */
enum { BY_LINES, BY_FLAPS, BY_NEAR_COUNTER, BY_FAR_COUNTER, WAYS_TO_COUNT };

static void count_drop(double *counts, const Entry *entry, int sign)
{
    const UfmEvent *event = entry->event;
    if (event->kind == UFM_LINK_DOWN)
        counts[BY_LINES] += sign * event->count;
    else if (event->kind == UFM_LINK_FLAP)
        counts[BY_FLAPS] += sign * event->count;
    else if (event->kind == UFM_LINK_DOWNED)
        counts[BY_NEAR_COUNTER + entry->side] +=
            sign * event->count * MAX(1, lines_number(event->message, "(?:delta|value) is (\\d{1,6})"));
}

static Charge find_flapping(const GPtrArray *entries)
{
    double counts[WAYS_TO_COUNT] = {0}, most = 0;
    const UfmEvent *last = NULL;
    guint first = 0;
    FOR_EACH (const Entry, entry, entries) {
        const UfmEvent *event = entry->event;
        count_drop(counts, entry, 1);
        while (((Entry *)entries->pdata[first])->event->time < event->time - EVENTS_WINDOW_SECONDS)
            count_drop(counts, entries->pdata[first++], -1);
        double drops = 0;
        for (int i = 0; i < WAYS_TO_COUNT; i++)
            drops = MAX(drops, counts[i]);
        bool is_said = event->kind == UFM_UNHEALTHY && text_matches(event->message, "FLAPPING");
        if (!event->is_recalled && (is_said || (event_is_drop(event) && drops >= DROPS_OF_FLAPPING))) {
            last = event;
            most = MAX(most, drops);
        }
    }
    g_autofree char *what = most >= DROPS_OF_FLAPPING
                                ? g_strdup_printf("dropped %.0f times within a day", most)
                                : g_strdup("keeps dropping");
    return charge_new(CODE_FABRIC_FLAPPING, last, what);
}

/* A bit error rate is proof, and a counter is once it has passed its threshold twice. */
static Charge find_errors(const GPtrArray *entries)
{
    const UfmEvent *last = NULL, *burst = NULL;
    FOR_EACH (const Entry, entry, entries) {
        const UfmEvent *event = entry->event;
        bool is_proof = event->kind == UFM_BIT_ERRORS;
        if (event->kind == UFM_ERRORS) {
            double pause = burst ? event->time - burst->time : G_MAXDOUBLE;
            is_proof = event->count > 1 || (pause > SAME_SAMPLE_SECONDS && pause <= EVENTS_WINDOW_SECONDS);
            if (pause > SAME_SAMPLE_SECONDS)
                burst = event;
        }
        if (is_proof && !event->is_recalled)
            last = event;
    }
    return charge_new(CODE_FABRIC_ERRORS, last, "has errors");
}

/* NULL unless this reading has it. */
static const UfmEvent *find_last(const GPtrArray *entries, UfmKind kind)
{
    const UfmEvent *last = NULL;
    FOR_EACH (const Entry, entry, entries)
        if (entry->event->kind == kind)
            last = entry->event;
    return last && !last->is_recalled ? last : NULL;
}

static bool is_seen_live(const Judging *judging, const Trail *trail)
{
    return judging->is_live &&
           (survey_port(judging->survey, trail->ends[0]) || survey_port(judging->survey, trail->ends[1]));
}

static bool is_at_rest(const Judging *judging, const Device *device)
{
    return device && (device->left || json_object_get(judging->survey->evidence->resting, device->name));
}

/* A link that went down with its device is to blame once the device's other links are back. */
static bool has_stayed_down(const Judging *judging, const Entry *down)
{
    const Trail *trail = down->trail;
    double since = down->event->time, back = 0;
    for (int i = 0; i < 2 && trail->devices[i]; i++) {
        if (is_at_rest(judging, trail->devices[i]))
            return false;
        if (trail->devices[i]->outages->len)
            back = MAX(back, trail->devices[i]->last_up);
    }
    if (story_explains(down) && back <= since)
        return false;
    double waited = judging->survey->evidence->time - (story_explains(down) ? back : since);
    return waited > RETURN_SECONDS && !judging_may_lack_return(judging, down->event);
}

/* A live reading judges a planned link itself, and one that the plan lacks may well be gone. */
static Charge find_down(const Judging *judging, const Trail *trail, const GPtrArray *entries)
{
    const Entry *down = NULL;
    bool is_off = false;
    FOR_EACH (const Entry, entry, trail->entries) {
        const UfmEvent *event = entry->event;
        if (event->kind == UFM_LINK_DOWN || event->kind == UFM_LINK_UP)
            down = event->kind == UFM_LINK_DOWN ? entry : NULL;
        if (event->kind == UFM_LINK_UP || story_is_action(event))
            is_off = story_switches_off(event);
    }
    bool is_judged = is_seen_live(judging, trail) || (judging->has_plan && judging->is_live);
    if (!down || is_off || is_judged || down->event != find_last(entries, UFM_LINK_DOWN) ||
        !has_stayed_down(judging, down))
        return (Charge){0};
    g_autofree char *time = text_from_time(down->event->time);
    return (Charge){CODE_FABRIC_LINK_DOWN, down->event,
                    g_strdup_printf("went down at %s, and has not come back", time)};
}

static Charge find_slow(const Judging *judging, const Trail *trail, const GPtrArray *entries)
{
    const UfmEvent *slow = find_last(entries, UFM_SLOW), *up = find_last(entries, UFM_LINK_UP);
    if (!slow || (up && up->time > slow->time + RETRAINING_SECONDS) || is_seen_live(judging, trail) ||
        is_at_rest(judging, trail->devices[0]) || is_at_rest(judging, trail->devices[1]))
        return (Charge){0};
    return charge_new(CODE_FABRIC_SLOW_LINK, slow, "runs below its width or speed");
}

static SubjectFinding *fault_on(GHashTable *faults, const Trail *trail)
{
    SubjectFinding *fault = survey_fault_at(faults, trail->ends[0]);
    return fault ? fault : survey_fault_at(faults, trail->ends[1]);
}

/* A link keeps the name and the code that its open fault has, and so keeps its repair. */
static void report_link(const Judging *judging, const Trail *trail, const Charge *charge)
{
    const Survey *survey = judging->survey;
    const SubjectFinding *open = fault_on(judging->open, trail);
    const IbPort *port = survey_port(survey, trail->ends[1]);
    g_autofree char *far_name = trail->ends[1] ? cable_end_text(&trail->ends[1]->end) : NULL;
    int first = port && port->names_link;
    if (open && trail->devices[1] && trail->devices[1]->is_switch)
        first = same_nocase(open->about.name, far_name);
    Code code = charge->code;
    const Code lasting[] = {CODE_FABRIC_ERRORS, CODE_FABRIC_FLAPPING, CODE_FABRIC_UNHEALTHY};
    for (size_t i = 0; open && i < G_N_ELEMENTS(lasting); i++)
        if (finding_is(open->finding, lasting[i]) && code_info(code)->flags & IS_INTERMITTENT)
            code = lasting[i];
    survey_report_link(survey, trail->ends[first], trail->ends[!first], code, charge->what);
}

static gboolean is_this(G_GNUC_UNUSED void *key, void *value, void *wanted)
{
    return value == wanted;
}

/* Errors of unknown age are no longer that. */
static void drop_warning(const Judging *judging, const Trail *trail, SubjectFinding *warning)
{
    GPtrArray *findings = trail->ends[1] ? survey_host(judging->survey, trail->ends[1]) : NULL;
    FOR_EACH (const Finding, finding, findings)
        if (same(finding->code, warning->finding->code) && same(finding->subject, trail->ends[1]->end.port)) {
            g_ptr_array_remove_index(findings, finding_i);
            break;
        }
    g_hash_table_foreach_remove(judging->found, is_this, warning);
    g_ptr_array_remove(judging->survey->verdict->faults, warning);
}

static void note_single_errors(const Judging *judging, const Trail *trail, const GPtrArray *entries)
{
    const UfmEvent *event = find_last(entries, UFM_ERRORS);
    g_autofree char *quoted = event ? judging_quote(event) : NULL,
                    *name = cable_end_text(&trail->ends[0]->end);
    if (event)
        judging_note(
            judging->survey,
            g_strdup_printf("The link at %s had errors once, which is no fault yet (%s).", name, quoted));
}

void judging_link(const Judging *judging, const Trail *trail)
{
    g_autoptr(GPtrArray) entries = list_since_repair(judging, trail), own = g_ptr_array_new();
    FOR_EACH (Entry, entry, entries)
        if (!story_explains(entry))
            g_ptr_array_add(own, entry);
    Charge found = find_flapping(own);
    if (!found.last)
        found = find_errors(own);
    if (!found.last)
        found = charge_new(CODE_FABRIC_UNHEALTHY, find_last(own, UFM_UNHEALTHY), "is unhealthy");
    if (!found.last)
        found = find_down(judging, trail, entries);
    if (!found.last)
        found = find_slow(judging, trail, entries);
    if (!found.last) {
        note_single_errors(judging, trail, own);
        return;
    }
    SubjectFinding *known = fault_on(judging->found, trail);
    if (!known || known->finding->result < RESULT_FAIL)
        report_link(judging, trail, &found);
    if (known && finding_is(known->finding, CODE_FABRIC_OLD_ERRORS))
        drop_warning(judging, trail, known);
    for (int i = 0; i < 2 && trail->ends[i]; i++) {
        g_autofree char *name = cable_end_text(&trail->ends[i]->end);
        judging_remember(judging, name, ((Entry *)entries->pdata[entries->len - 1])->event->time);
    }
    g_free(found.what);
}
