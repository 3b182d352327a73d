/* What the change of a link goes by: the ledger's list of disabled links, a fresh reading, and UFM. */
#pragma once

#include "provision/jobs/fabric/links.h"
#include "provision/jobs/fabric/ports.h"
#include "validate/fabric/guard.h"

/* Each part after `on` is fetched when it is first needed. */
typedef struct {
    const LinkRequest *request;
    json_t *disabled; /* the ledger's list */
    Host *on;
    json_t *guids;
    FabricMap *map;
    Ufm *ufm;
    json_t *unhealthy;
} Scene;

/* It must be cleared whatever the result. */
bool scene_begin(Scene *scene, const LinkRequest *request, GError **error);
void scene_clear(Scene *scene);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scene, scene_clear)

bool scene_need_map(Scene *scene, GError **error);
bool scene_need_unhealthy(Scene *scene, GError **error);

/* The link at this port, if the guards allow its change. `reason` is NULL for an enabling. */
json_t *scene_plan(Scene *scene, const char *port, const char *reason, GError **error);

/* The list's entry for this link, lent; or NULL. */
json_t *scene_find_listed(const Scene *scene, const json_t *link);

/* Makes ready to read and set one end of the link. The port borrows *route, which is for g_free. */
bool scene_reach_port(Scene *scene, const json_t *link, int side, Port *port, char **route, GError **error);

/* Within a transaction: adds an event of this kind to the link's history, and to its host's. */
void scene_note(const Scene *scene, const json_t *link, const char *kind, const char *verb);
/* Commits such an event, and puts the link on the list or takes it off, with its finding. */
bool scene_store(Scene *scene, json_t *link, bool is_off, const char *kind, const char *verb, GError **error);
