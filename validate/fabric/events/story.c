/* A device is off the fabric from UFM's word that it is down until its word that it is up, or else until one
 * of its links is. UFM does not always say so. Then it is off once all the links of a switch, or most of a
 * host's, have dropped together. */
#include "validate/fabric/events/story.h"

#include "base/text.h"
#include "validate/fabric/events/places.h"

#include <math.h>

#define TOGETHER_SECONDS 60.0  /* UFM reports one cause over a few sweeps */
#define SETTLING_SECONDS 120.0 /* a link trains, and a driver resets it, after its device is back */
#define SAMPLING_SECONDS 600.0 /* a counter is read this much later at most */
#define SWITCH_BOOT_SECONDS 900.0
#define SHORTEST_RESTART_SECONDS 60.0

typedef struct {
    double from, to;
} Span;

static int earliest_first(const void *a, const void *b)
{
    const Span *one = a, *other = b;
    return (one->from > other->from) - (one->from < other->from);
}

static void add_span(GArray *spans, double from, double to)
{
    g_array_append_vals(spans, &(Span){from, to}, 1);
}

static void merge_spans(GArray *spans)
{
    g_array_sort(spans, earliest_first);
    Span *all = (Span *)spans->data;
    guint kept = 0;
    for (guint i = 0; i < spans->len; i++)
        if (kept && all[i].from <= all[kept - 1].to)
            all[kept - 1].to = MAX(all[kept - 1].to, all[i].to);
        else
            all[kept++] = all[i];
    g_array_set_size(spans, kept);
}

/* The spans must have been merged. */
static bool spans_touch(const GArray *spans, double from, double to)
{
    guint low = 0, high = spans->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(spans, Span, middle).to < from)
            low = middle + 1;
        else
            high = middle;
    }
    return low < spans->len && g_array_index(spans, Span, low).from <= to;
}

static bool trail_is_touched(const Trail *trail, double from, double to)
{
    for (int i = 0; i < 2; i++)
        if (trail->devices[i] && spans_touch(trail->devices[i]->outages, from, to))
            return true;
    return spans_touch(trail->actions, from, to);
}

bool story_explains(const Entry *entry)
{
    const UfmEvent *event = entry->event;
    bool is_sampled = event->kind == UFM_LINK_DOWNED || event->kind == UFM_ERRORS;
    return trail_is_touched(entry->trail, event->time - (is_sampled ? SAMPLING_SECONDS : SETTLING_SECONDS),
                            event->time + TOGETHER_SECONDS);
}

static Device *find_device(const Story *story, const char *name)
{
    g_autofree char *key = g_ascii_strdown(name, -1);
    return g_hash_table_lookup(story->devices_by_name, key);
}

bool story_explains_drop(const Story *story, const Socket *one, const Socket *other, double since)
{
    const Socket *ends[] = {one, other};
    for (int i = 0; story && i < 2; i++) {
        const Device *device = find_device(story, ends[i]->end.device);
        const Trail *trail = g_hash_table_lookup(story->trails_by_end, ends[i]);
        if ((device && spans_touch(device->outages, since - SETTLING_SECONDS, INFINITY)) ||
            (trail && spans_touch(trail->actions, since - SETTLING_SECONDS, INFINITY)))
            return true;
    }
    return false;
}

bool story_lost_switch_near(const Story *story, double time)
{
    return spans_touch(story->switch_deaths, time - SETTLING_SECONDS, time + SETTLING_SECONDS);
}

bool story_is_action(const UfmEvent *event)
{
    return event->kind == UFM_ACTION ||
           (event->kind == UFM_UNHEALTHY && text_matches(event->message, "due to\\W+MANUAL"));
}

bool story_switches_off(const UfmEvent *event)
{
    return story_is_action(event) && !text_matches(event->message, "action (enable|reset)");
}

static void device_free(void *data)
{
    Device *device = data;
    g_ptr_array_unref(device->events);
    g_ptr_array_unref(device->entries);
    g_ptr_array_unref(device->trails);
    g_array_unref(device->outages);
    g_free(device);
}

static void trail_free(void *data)
{
    Trail *trail = data;
    g_ptr_array_unref(trail->entries);
    g_array_unref(trail->actions);
    g_free(trail);
}

static Device *need_device(Story *story, const char *name)
{
    Device *device = find_device(story, name);
    if (device)
        return device;
    device = g_new(Device, 1);
    *device = (Device){.name = name,
                       .is_switch = places_is_switch(story->places, name),
                       .known_links = places_count_links(story->places, name),
                       .events = g_ptr_array_new(),
                       .entries = g_ptr_array_new(),
                       .trails = g_ptr_array_new(),
                       .outages = g_array_new(FALSE, FALSE, sizeof(Span))};
    g_ptr_array_add(story->devices, device);
    g_hash_table_insert(story->devices_by_name, g_ascii_strdown(name, -1), device);
    return device;
}

/* A port that has been given another cable since begins another trail. */
static Trail *need_trail(Story *story, Socket *sockets[2])
{
    Trail *trail = g_hash_table_lookup(story->trails_by_end, sockets[0]);
    if (trail && (!sockets[1] || trail->ends[trail->ends[0] == sockets[0]] == sockets[1]))
        return trail;
    int first = sockets[1] && !places_is_switch(story->places, sockets[0]->end.device);
    trail = g_new(Trail, 1);
    *trail = (Trail){.ends = {sockets[first], sockets[!first]},
                     .entries = g_ptr_array_new_with_free_func(g_free),
                     .actions = g_array_new(FALSE, FALSE, sizeof(Span))};
    g_ptr_array_add(story->trails, trail);
    for (int i = 0; i < 2 && trail->ends[i]; i++) {
        trail->devices[i] = need_device(story, trail->ends[i]->end.device);
        g_ptr_array_add(trail->devices[i]->trails, trail);
        g_hash_table_insert(story->trails_by_end, trail->ends[i], trail);
    }
    return trail;
}

static bool place_on_link(Story *story, const UfmEvent *event, const EventEnds *ends)
{
    Socket *sockets[2];
    if (!places_link(story->places, ends, sockets))
        return sockets[0];
    Trail *trail = need_trail(story, sockets);
    Entry *entry = g_memdup2(&(Entry){event, trail, trail->ends[0] != sockets[0]}, sizeof(Entry));
    g_ptr_array_add(trail->entries, entry);
    if (story_is_action(event))
        add_span(trail->actions, event->time, event->time);
    for (int i = 0; i < 2 && trail->devices[i]; i++) {
        g_ptr_array_add(trail->devices[i]->entries, entry);
        if (event->kind == UFM_LINK_UP)
            trail->devices[i]->last_up = event->time;
    }
    return true;
}

static bool place(Story *story, const UfmEvent *event)
{
    if (event->kind == UFM_GAP)
        story->last_gap = event;
    if (event->kind == UFM_GAP || strstr(event->object, "Aggregation Node") ||
        strstr(event->message, "Aggregation Node"))
        return true;
    g_auto(EventEnds) ends;
    event_ends_read(event, &ends);
    if (!event_is_of_device(event))
        return place_on_link(story, event, &ends);
    const char *name = places_device(story->places, &ends.ends[0]);
    if (name)
        g_ptr_array_add(need_device(story, name)->events, (UfmEvent *)event);
    return name;
}

static const UfmEvent *event_at(const Device *device, guint index)
{
    return ((Entry *)device->entries->pdata[index])->event;
}

static guint first_entry_from(const Device *device, double time)
{
    guint low = 0, high = device->entries->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (event_at(device, middle)->time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* For each of the device's entries and for the end, when a link next comes up. */
static double *list_returns(const Device *device)
{
    double *returns = g_new(double, device->entries->len + 1);
    returns[device->entries->len] = INFINITY;
    for (guint i = device->entries->len; i-- > 0;)
        returns[i] = event_at(device, i)->kind == UFM_LINK_UP ? event_at(device, i)->time : returns[i + 1];
    return returns;
}

static void add_outage(Device *device, const UfmEvent *began, double ended)
{
    add_span(device->outages, began->time, ended);
    if (isinf(ended) && !device->left)
        device->left = began;
}

/* A host is down in UFM's eyes whenever its only link is, but no server restarts within a minute. If all its
 * links did drop, that is found later. */
static void add_told_outage(Device *device, const UfmEvent *down, double ended)
{
    if (device->is_switch || ended - down->time >= SHORTEST_RESTART_SECONDS)
        add_outage(device, down, ended);
}

static void find_told_outages(Device *device)
{
    g_autofree double *returns = list_returns(device);
    const UfmEvent *down = NULL;
    FOR_EACH (const UfmEvent, event, device->events) {
        bool is_down = event->kind == UFM_NODE_DOWN || event->kind == UFM_SWITCH_DOWN;
        bool is_reboot = event->kind == UFM_SWITCH_REBOOTED;
        bool is_up = event->kind == UFM_NODE_UP || event->kind == UFM_SWITCH_UP || is_reboot;
        double came_back = down ? returns[first_entry_from(device, down->time)] : 0;
        if (down && (is_up || (is_down && came_back <= event->time))) {
            add_told_outage(device, down, is_up ? event->time : came_back);
            down = NULL;
        } else if (is_up) {
            add_span(device->outages, event->time - (is_reboot ? SWITCH_BOOT_SECONDS : 0), event->time);
        }
        if (is_down && !down)
            down = event;
    }
    if (down)
        add_told_outage(device, down, returns[first_entry_from(device, down->time)]);
    merge_spans(device->outages);
}

static guint links_for_outage(const Device *device)
{
    if (device->is_switch)
        return device->known_links > 1 ? device->known_links : G_MAXUINT;
    return MAX(2, MAX(device->known_links, device->trails->len) / 2 + 1);
}

/* Counters tell of a drop only once it is over. */
static void find_untold_outages(Device *device, const GPtrArray *drops)
{
    g_autofree double *returns = list_returns(device);
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL); /* Trail to its last Entry in the window */
    guint first = 0;
    FOR_EACH (Entry, drop, drops) {
        g_hash_table_insert(latest, (Trail *)drop->trail, drop);
        const Entry *oldest = drops->pdata[first];
        for (; oldest->event->time < drop->event->time - TOGETHER_SECONDS; oldest = drops->pdata[++first])
            if (g_hash_table_lookup(latest, oldest->trail) == oldest)
                g_hash_table_remove(latest, oldest->trail);
        if (g_hash_table_size(latest) < links_for_outage(device))
            continue;
        bool is_over = oldest->event->kind != UFM_LINK_DOWN;
        double came_back = is_over ? 0 : returns[first_entry_from(device, oldest->event->time)];
        add_outage(device, oldest->event, MAX(came_back, drop->event->time));
    }
    merge_spans(device->outages);
}

static GPtrArray *list_unexplained_drops(const Device *device)
{
    GPtrArray *drops = g_ptr_array_new();
    FOR_EACH (Entry, entry, device->entries)
        if (event_is_drop(entry->event) && !story_explains(entry))
            g_ptr_array_add(drops, entry);
    return drops;
}

static void learn(Story *story, const UfmEvent *event)
{
    g_auto(EventEnds) ends;
    event_ends_read(event, &ends);
    if (event->kind >= UFM_SWITCH_DOWN && event->kind <= UFM_SWITCH_REBOOTED)
        ends.ends[0].kind = END_SWITCH;
    places_learn(story->places, &ends);
}

Story *story_new(const Survey *survey, const EventLog *log)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    FOR_EACH (UfmEvent, event, log->events)
        if (event->time <= log->newest)
            g_ptr_array_add(events, event);
    Story *story = g_new(Story, 1);
    *story = (Story){.devices = g_ptr_array_new_with_free_func(device_free),
                     .trails = g_ptr_array_new_with_free_func(trail_free),
                     .devices_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .trails_by_end = g_hash_table_new(NULL, NULL),
                     .switch_deaths = g_array_new(FALSE, FALSE, sizeof(Span)),
                     .places = places_new(survey)};
    FOR_EACH (const UfmEvent, event, events)
        learn(story, event);
    FOR_EACH (const UfmEvent, event, events)
        if (!place(story, event) && !event->is_recalled)
            story->unplaced++;
    FOR_EACH (Device, device, story->devices)
        find_told_outages(device);
    /* Switches come first, since a dead one takes all the links of a host that has no other. */
    for (int hosts = 0; hosts < 2; hosts++)
        FOR_EACH (Device, device, story->devices) {
            g_autoptr(GPtrArray) drops = device->is_switch == hosts ? NULL : list_unexplained_drops(device);
            if (drops)
                find_untold_outages(device, drops);
        }
    FOR_EACH (const Device, device, story->devices)
        if (device->is_switch && device->left)
            add_span(story->switch_deaths, device->left->time, device->left->time);
    merge_spans(story->switch_deaths);
    return story;
}

void story_free(Story *story)
{
    if (!story)
        return;
    g_ptr_array_unref(story->devices);
    g_ptr_array_unref(story->trails);
    g_hash_table_unref(story->devices_by_name);
    g_hash_table_unref(story->trails_by_end);
    g_array_unref(story->switch_deaths);
    places_free(story->places);
    g_free(story);
}
