/* Switches one port of a switch off or on, in one of the ways of validate/fabric/disabled.h, and reads it
 * back. */
#pragma once

#include "pool/ledger/ledger.h"
#include "provision/jobs/fabric/ufm.h"

typedef struct {
    const Site *site;
    Ledger *ledger;
    const char *way;
    const json_t *end;
    Ufm *ufm;          /* for the ways through it */
    Host *on;          /* for ibportstate; NULL for this machine */
    const char *route; /* likewise, in case no route by the subnet manager leads there; may be NULL */

    bool needs_route; /* set by port_read */
} Port;

typedef enum {
    PORT_UNREAD, /* with an error */
    PORT_OFF,
    PORT_DARK, /* It is enabled, and has no link. */
    PORT_UP,
} PortState;

PortState port_read(Port *port, GError **error);

/* Call port_read first. Gives the state that it reads back, which is the wanted one unless there is an error.
 * That state is PORT_UNREAD whenever the change may yet take effect. */
PortState port_set(Port *port, bool off, GError **error);

/* Gives the last state that it has read. */
PortState port_await_link(Port *port, double seconds);
