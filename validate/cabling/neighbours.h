/* What an LLDP neighbour says of a cable. The `cabling` check and the `cabling` command both ask here, so
 * that they agree. */
#pragma once

#include "inventory/hardware.h"
#include "inventory/site.h"
#include "validate/parse/lldp.h"

/* Of the neighbours on one port, the one with the last of these counts. */
typedef enum {
    HEARD_NO_SWITCH, /* the host itself, its DPU, NIC firmware or BMC, or what names no device and no port */
    HEARD_STRANGER,  /* a device that is not in the plan, and is not the planned one */
    HEARD_PERHAPS,   /* it may be the planned end, but it leaves the port or the switch open */
    HEARD_ELSEWHERE, /* a planned device, but not the planned end */
    HEARD_PLANNED,   /* the planned end, or another leg of its breakout */
} HeardKind;

typedef struct {
    HeardKind kind;
    const char *device; /* lent; this and the port are in the plan's spelling where it has one */
    char *port;         /* NULL when the neighbour does not identify it */
    bool device_is_sure;
} Heard;

void heard_clear(Heard *heard);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Heard, heard_clear)

/* "leaf01:swp1", or "leaf01" without a port. */
char *heard_text(const Heard *heard);

typedef struct {
    const Site *site;
    const Host *host;
    const Hardware *hardware;
} Listener;

/* `plug` is the cable that is planned for the port that hears it, or NULL. */
Heard neighbour_judge(const Listener *listener, const Plug *plug, const Neighbour *neighbour);

/* Without a plan: false for the host itself, for a part of a server, and for what has no name of its own. */
bool neighbour_may_be_switch(const Neighbour *neighbour);

/* As lldp_read, and marks those that have the MAC of one of the host's ports. `interfaces` is net.txt or
 * NULL. */
GPtrArray *neighbours_read(const Snapshot *snapshot, json_t *interfaces, GError **error);
