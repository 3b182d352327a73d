/* Which of the site's ports and devices an event means. The evidence is this reading of the fabric, the one
 * before it, the plan, and last the names in the events themselves. Any of the first three may be lacking. */
#pragma once

#include "validate/fabric/events/ends.h"
#include "validate/fabric/survey.h"

typedef struct Places Places;

Places *places_new(const Survey *survey);
void places_free(Places *places);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Places, places_free)

/* Call it for every event first, since one may name what another has only the GUID or one end of. */
void places_learn(Places *places, const EventEnds *ends);

/* The device's name, lent; NULL if the event names none. */
const char *places_device(Places *places, const EventEnd *end);

/* The event's own port and the one at the other end, which may be NULL. False if the event names no port, or
 * one that has no cable. */
bool places_link(Places *places, const EventEnds *ends, Socket *sockets[2]);

bool places_is_switch(const Places *places, const char *device);

/* How many links the device has by the readings or the plan; 0 for one that they lack. */
guint places_count_links(const Places *places, const char *device);
