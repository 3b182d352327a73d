/* UFM's REST API. */
#pragma once

#include "inventory/site.h"
#include "validate/fabric/events/event.h"

typedef struct Ufm Ufm;

/* The site must have one. This fetches its secret, and sends nothing. */
Ufm *ufm_new(const Site *site, GError **error);
void ufm_free(Ufm *ufm);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ufm, ufm_free)

/* Adds the events that UFM still holds. */
bool ufm_read_events(Ufm *ufm, EventLog *log, GError **error);

/* As `unhealthy` in validate/fabric/disabled.h. */
json_t *ufm_read_unhealthy(Ufm *ufm, GError **error);

/* The `physical_state` of the port "GUID_PORT", such as "Link Up", for g_free. ERR_MISSING if UFM lacks the
 * port. */
char *ufm_read_port(Ufm *ufm, const char *port, GError **error);

/* Has UFM "disable" or "enable" a switch's port, and waits for its job. */
bool ufm_act(Ufm *ufm, const char *port, const char *action, GError **error);

bool ufm_isolate(Ufm *ufm, const char *port, bool isolates, GError **error);
