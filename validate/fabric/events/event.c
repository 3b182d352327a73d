#include "validate/fabric/events/event.h"

#define LONGEST_TEXT 600
#define MOST_SKEW_SECONDS (15 * 3600.0) /* as by a wrong time zone */
#define MOST_KEPT 20000
#define MOST_REPEATS 1000000

static const struct {
    int code;
    UfmKind kind;
} kinds[] = {
    {110, UFM_ERRORS},     /* symbol errors */
    {111, UFM_ERRORS},     /* recoveries */
    {113, UFM_ERRORS},     /* receive errors */
    {119, UFM_ERRORS},     /* integrity errors */
    {120, UFM_ERRORS},     /* buffer overruns */
    {915, UFM_BIT_ERRORS}, /* effective, critical */
    {916, UFM_BIT_ERRORS}, /* effective, warning */
    {917, UFM_BIT_ERRORS}, /* of symbols, critical */
    {918, UFM_BIT_ERRORS}, /* of symbols, warning */
    {130, UFM_SLOW},       /* width */
    {701, UFM_SLOW},       /* speed */
    {392, UFM_HOT},        /* a module */
    {911, UFM_HOT},        /* a module, past its lower limit */
    {912, UFM_HOT},        /* a module, past its upper limit */
    {919, UFM_HOT},        /* a cable */
    {602, UFM_GAP},        /* a failover */
    {603, UFM_GAP},        /* suppression */
    {112, UFM_LINK_DOWNED}, {328, UFM_LINK_UP},   {329, UFM_LINK_DOWN},        {1321, UFM_LINK_FLAP},
    {702, UFM_UNHEALTHY},   {336, UFM_ACTION},    {331, UFM_NODE_DOWN},        {332, UFM_NODE_UP},
    {907, UFM_SWITCH_DOWN}, {908, UFM_SWITCH_UP}, {1312, UFM_SWITCH_REBOOTED}, {394, UFM_MODULE},
};

static UfmKind kind_of(int code)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i].code == code)
            return kinds[i].kind;
    return UFM_NOTHING;
}

static void event_free(void *data)
{
    UfmEvent *event = data;
    g_free(event->object);
    g_free(event->id);
    g_free(event->message);
    g_free(event);
}

EventLog *event_log_new(const char *zone)
{
    EventLog log = {.events = g_ptr_array_new_with_free_func(event_free),
                    .zone = zone ? g_time_zone_new_identifier(zone) : NULL,
                    .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (!log.zone)
        log.zone = g_time_zone_new_local();
    return g_memdup2(&log, sizeof log);
}

void event_log_free(EventLog *log)
{
    if (!log)
        return;
    g_ptr_array_unref(log->events);
    g_time_zone_unref(log->zone);
    g_hash_table_unref(log->known);
    g_free(log);
}

double event_log_time(const EventLog *log, const char *text)
{
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, log->zone) : NULL;
    return time ? MAX(0, (double)g_date_time_to_unix(time) + g_date_time_get_microsecond(time) / 1e6) : 0;
}

static char *clean(const char *text)
{
    return g_strstrip(g_utf8_make_valid(text ? text : "", text ? (gssize)strnlen(text, LONGEST_TEXT) : 0));
}

/* The REST API drops the milliseconds that the log has. */
static char *key_of(const UfmEvent *event)
{
    g_autofree char *message = clean(event->message);
    return g_strdup_printf("%d %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %x", event->code, event->serial,
                           (gint64)event->time, g_str_hash(message));
}

void event_log_add(EventLog *log, const UfmEvent *event)
{
    g_autofree char *key = key_of(event);
    UfmEvent *kept = NULL;
    int count = CLAMP(event->count, 1, MOST_REPEATS);
    if (g_hash_table_lookup_extended(log->known, key, NULL, (void **)&kept)) {
        if (kept)
            kept->count = MAX(kept->count, count);
        return;
    }
    if (kind_of(event->code)) {
        kept = g_memdup2(event, sizeof *event);
        kept->kind = kind_of(event->code);
        kept->count = count;
        kept->object = clean(event->object);
        kept->id = clean(event->id);
        kept->message = clean(event->message);
        g_ptr_array_add(log->events, kept);
    }
    g_hash_table_insert(log->known, g_steal_pointer(&key), kept);
    log->read += !event->is_recalled;
    if (!event->is_recalled)
        log->newest = MAX(log->newest, event->time);
}

static int oldest_first(const void *a, const void *b)
{
    const UfmEvent *one = *(UfmEvent *const *)a, *other = *(UfmEvent *const *)b;
    if (one->time != other->time)
        return one->time < other->time ? -1 : 1;
    return (one->serial > other->serial) - (one->serial < other->serial);
}

void event_log_sort(EventLog *log)
{
    g_ptr_array_sort(log->events, oldest_first);
}

static guint count_older(const EventLog *log, double seconds, double now)
{
    guint count = 0;
    FOR_EACH (const UfmEvent, event, log->events)
        count += event->time < MIN(log->newest, now + MOST_SKEW_SECONDS) - seconds;
    return count;
}

void event_log_trim(EventLog *log, double seconds, double now)
{
    event_log_sort(log);
    guint count = count_older(log, seconds, now);
    for (guint i = 0; i < count; i++)
        g_hash_table_insert(log->known, key_of(log->events->pdata[i]), NULL);
    g_ptr_array_remove_range(log->events, 0, count);
}

json_t *event_log_to_json(const EventLog *log, double seconds, double now)
{
    json_t *kept = json_array();
    guint length = log->events->len;
    for (guint i = MAX(count_older(log, seconds, now), length - MIN(length, MOST_KEPT)); i < length; i++) {
        const UfmEvent *event = log->events->pdata[i];
        json_array_append_new(kept,
                              json_pack("{sf sI si si ss ss ss}", "time", event->time, "serial",
                                        (json_int_t)event->serial, "code", event->code, "count", event->count,
                                        "object", event->object, "id", event->id, "message", event->message));
    }
    return kept;
}

void event_log_recall(EventLog *log, const json_t *kept)
{
    JSON_EACH (event, kept)
        event_log_add(log, &(UfmEvent){.time = json_quantity(event, "time"),
                                       .serial = json_int(event, "serial"),
                                       .code = (int)json_int(event, "code"),
                                       .count = (int)json_int(event, "count"),
                                       .object = (char *)json_text(event, "object"),
                                       .id = (char *)json_text(event, "id"),
                                       .message = (char *)json_text(event, "message"),
                                       .is_recalled = true});
    event_log_sort(log);
}
