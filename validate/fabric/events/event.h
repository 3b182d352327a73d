/* UFM's events, from its log, from syslog or from a reply of its REST API. */
#pragma once

#include "base/json.h"

#define EVENTS_MOST 500000
#define EVENTS_WINDOW_SECONDS (24 * 3600.0) /* within which a link's events add up */

/* What a code means here. The events of all other codes are dropped as they are read: congestion, packets
 * that were spoiled elsewhere, multicast groups and the like. */
typedef enum {
    UFM_NOTHING,
    UFM_ERRORS,     /* an error counter passed its threshold, which once may be chance */
    UFM_BIT_ERRORS, /* a bit error rate did */
    UFM_LINK_DOWN,
    UFM_LINK_UP,
    UFM_LINK_DOWNED, /* a port's count of drops has grown */
    UFM_LINK_FLAP,
    UFM_UNHEALTHY,
    UFM_SLOW,
    UFM_ACTION,
    UFM_NODE_DOWN, /* This one and those below are not about a link. */
    UFM_NODE_UP,
    UFM_SWITCH_DOWN,
    UFM_SWITCH_UP,
    UFM_SWITCH_REBOOTED,
    UFM_HOT,
    UFM_MODULE,
    UFM_GAP, /* events have been lost */
} UfmKind;

/* Its texts are valid UTF-8, and never NULL. */
typedef struct {
    double time;
    gint64 serial;
    int code;
    UfmKind kind;
    int count;    /* above 1 where syslog has folded lines */
    char *object; /* "default(1) / Switch: NAME / 1/8/2", or "Source GUID_PORT  TO Dest: GUID_PORT" */
    char *id;     /* of the object: a GUID, GUID_PORT, or two of those */
    char *message;
    bool is_recalled; /* It is from an earlier reading, and not in this one. */
} UfmEvent;

static inline bool event_is_of_device(const UfmEvent *event)
{
    return event->kind >= UFM_NODE_DOWN;
}

static inline bool event_is_drop(const UfmEvent *event)
{
    return event->kind == UFM_LINK_DOWN || event->kind == UFM_LINK_DOWNED || event->kind == UFM_LINK_FLAP;
}

typedef struct {
    GPtrArray *events; /* UfmEvent, each once, and the oldest first */
    guint read;        /* how many different ones there were, of any code */
    guint unreadable;  /* entries that lack a time or a code */
    double newest;     /* of those */
    GTimeZone *zone;
    GHashTable *known;
} EventLog;

/* UFM's times name no zone. NULL stands for this machine's. */
EventLog *event_log_new(const char *zone);
void event_log_free(EventLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventLog, event_log_free)

/* Adds the events of a text in any of the forms. It fails for a text that is not blank and is in none. */
bool event_log_parse(EventLog *log, const char *text, GError **error);

/* Drops the events that are this much older than the newest. One that is dated days after `now` does not
 * count as the newest. */
void event_log_trim(EventLog *log, double seconds, double now);

/* The events of the last `seconds`, to keep; and the reverse, which adds those that the log lacks. */
json_t *event_log_to_json(const EventLog *log, double seconds, double now);
void event_log_recall(EventLog *log, const json_t *kept);

/* For the parsers. It borrows the texts, which may be NULL or any bytes. */
void event_log_add(EventLog *log, const UfmEvent *event);
/* 0 for a text that is no time. */
double event_log_time(const EventLog *log, const char *text);
void event_log_sort(EventLog *log);
