/* The events, sorted by the link or device that they are about, with the times at which something other than
 * a cable explains them. */
#pragma once

#include "validate/fabric/events/event.h"
#include "validate/fabric/survey.h"

/* A host or a switch. */
typedef struct {
    const char *name;
    bool is_switch;
    guint known_links;    /* 0 when only events know it */
    GPtrArray *events;    /* its own: UfmEvent */
    GPtrArray *entries;   /* those of its links: Entry */
    GPtrArray *trails;    /* Trail */
    GArray *outages;      /* when it was off the fabric */
    const UfmEvent *left; /* what began the outage that has not ended; or NULL */
    double last_up;       /* of any of its links */
} Device;

/* A link. The first end is the switch's, where there is one, and the second may be NULL. */
typedef struct {
    Socket *ends[2];
    Device *devices[2];
    GPtrArray *entries; /* Entry */
    GArray *actions;    /* when somebody disabled, isolated, enabled or reset it */
} Trail;

typedef struct {
    const UfmEvent *event;
    const Trail *trail;
    int side; /* the end that reports it */
} Entry;

struct Story {
    GPtrArray *devices, *trails;
    GHashTable *devices_by_name;
    GHashTable *trails_by_end;
    GArray *switch_deaths;
    const UfmEvent *last_gap; /* may be NULL */
    guint unplaced;           /* events that name no port or device */
    struct Places *places;
};

/* An old log is judged as things stood at its end, so recalled events that are later do not count. */
Story *story_new(const Survey *survey, const EventLog *log);
void story_free(Story *story);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Story, story_free)

/* Whether a restart, an outage or an action on the port accounts for the event. */
bool story_explains(const Entry *entry);

/* Whether any of those has touched the link at this port since then. `story` may be NULL. */
bool story_explains_drop(const Story *story, const Socket *one, const Socket *other, double since);

/* Whether a switch went down at about that time, and has stayed so. */
bool story_lost_switch_near(const Story *story, double time);

/* Whether the event is the echo of an action, and whether that action leaves the link off. */
bool story_is_action(const UfmEvent *event);
bool story_switches_off(const UfmEvent *event);
