/* The links that are off on purpose. Discovery cannot tell one from a missing cable, so the ledger lists
 * them.
 *
 * An entry has the `way` in which it was done, the `actor`, the `time`, a `reason`, perhaps the host that it
 * was done `on`, and two `ends`. Each end has the keys of socket_to_json, its node's `guid` where that is
 * known, and its port's `number`. The first end is the switch port that was set.
 *
 * `unhealthy` is what UFM lists as such, by disabled_port_id: true for a port that somebody has isolated, and
 * false for any other. It is NULL when UFM has not been asked. */
#pragma once

#include "inventory/subject.h"
#include "validate/cabling/graph.h"
#include "validate/fabric/topology.h"

#define WAY_IBPORTSTATE "ibportstate"
#define WAY_UFM "ufm"
#define WAY_ISOLATION "isolation"

static inline json_t *disabled_end(const json_t *link, int side)
{
    return json_array_get(json_at(link, "ends"), side);
}

/* "leaf01:35". */
char *disabled_end_text(const json_t *end);
/* UFM's name for the port, "0002c90300a00100_35". */
char *disabled_port_id(guint64 guid, int number);

/* Whether an end of a link or of a fault is at this port, which is "DEVICE:PORT", "GUID:PORT" or "GUID_PORT".
 */
bool disabled_is_at(const json_t *link, const char *port);
/* The entry with an end at this port, lent; or NULL. */
json_t *disabled_find(const json_t *disabled, const char *port);

/* The ports of the reading that are, or should be, out of use; see paths.h. */
GHashTable *disabled_ports(const Topology *topology, const json_t *disabled, const json_t *unhealthy);

/* Whether it is `fabric.disabled` or `fabric.not-disabled`. */
bool disabled_is_code(const char *code);
bool disabled_is_finding(const Finding *finding);
/* Adds the link's fault to a list of SubjectFindings, and its finding to a list of its host's. Either may be
 * NULL. */
void disabled_report(const json_t *link, Code code, GPtrArray *faults, GPtrArray *findings);

/* Adds the links to the wiring as seen, where both their ports are free. Gives how many of those are planned.
 */
guint disabled_see(Wiring *wiring, const json_t *disabled);
