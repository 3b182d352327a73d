/* What an event says of the ports or the device that it is about. UFM words that in many ways. */
#pragma once

#include "validate/fabric/events/event.h"

typedef enum { END_UNSAID, END_SWITCH, END_HOST } EndKind;

/* Whatever the event does not say is 0 or NULL. */
typedef struct {
    EndKind kind;
    guint64 guid;
    bool is_port_guid; /* and not perhaps that of the whole host */
    int number;
    char *device;
    char *adapter; /* as UFM calls it, such as "HCA-2" */
} EventEnd;

/* The first is the event's own port, and the second that at the other end of the link. */
typedef struct {
    EventEnd ends[2];
} EventEnds;

void event_ends_read(const UfmEvent *event, EventEnds *ends);
void event_ends_clear(EventEnds *ends);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EventEnds, event_ends_clear)
