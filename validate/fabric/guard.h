/* Which link a port on the command line means, and whether the fabric can do without it. */
#pragma once

#include "validate/fabric/disabled.h"
#include "validate/snapshot.h"

typedef struct FabricMap FabricMap;

/* `earlier` is the kept reading, which tells where a port led that has no link now; it may be NULL. The map
 * borrows `guids`, which is as for naming_new. */
FabricMap *fabric_map_new(const Site *site, const Snapshot *snapshot, const json_t *earlier, json_t *guids,
                          GError **error);
void fabric_map_free(FabricMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FabricMap, fabric_map_free)

/* The link at "DEVICE:PORT", "GUID:PORT" or "GUID_PORT", as an entry of disabled.h that has only its `ends`.
 * The first is the switch port that is nearest to us without the link. */
json_t *fabric_map_find(const FabricMap *map, const char *port, const json_t *disabled, GError **error);

/* Fails if disabling the link would cut off a switch, us or the subnet manager, or pass the site's cap. */
bool fabric_map_allows(const FabricMap *map, const json_t *link, const json_t *disabled,
                       const json_t *unhealthy, GError **error);

/* Whether the reading has a switch at this end of a link, by its GUID. */
bool fabric_map_sees_switch(const FabricMap *map, const json_t *end);
/* Whether the plan has a switch of that end's name, and the reading has none. */
bool fabric_map_misses(const FabricMap *map, const json_t *end);

/* A directed route to that end which avoids the disabled links, for g_free; or NULL. */
char *fabric_map_route(const FabricMap *map, const json_t *end, const json_t *disabled);
