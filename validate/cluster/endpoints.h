/* The ports between which `test pairs` and `test fabric` send traffic. */
#pragma once

#include "inventory/site.h"
#include "validate/snapshot.h"

#define ENDPOINTS_FILE "flows-host.txt" /* what `describe` of templates/probe/flows.sh prints */
#define ETHERNET_NAME "ethernet"

typedef struct {
    const Host *host;
    char *name;   /* a port's, as in ib_ports.h, or ETHERNET_NAME for the one that has the host's address */
    char *device; /* the adapter; NULL for Ethernet */
    int port;
    char *board;
    guint64 guid; /* the adapter's */
    double rate;  /* of its link, in Gb/s; 0 when not known */
    bool is_active;
    int gpu, gid; /* the nearest GPU that perftest can use, and the GID for RoCE; -1 for none */
    bool needs_dmabuf;

    /* Set by endpoints_number_rails. */
    guint rail;
    double nominal; /* the rate that its link should have */

    char *leaf; /* the switch that it is on; NULL when not known */
} Endpoint;

/* An array that owns its entries. */
GPtrArray *endpoints_new(void);

/* The host's rails, by name. The array is empty for a host that has none. */
GPtrArray *endpoints_read_rails(const Host *host, const Snapshot *snapshot, GError **error);
Endpoint *endpoint_of_ethernet(const Host *host);

/* Whether the host has the tool that loads this kind of endpoint. */
bool endpoints_have_tool(const Snapshot *snapshot, bool is_ethernet, GError **error);

/* The endpoints of one host must be adjacent. Gives the rails' names, which the endpoints lend. */
GPtrArray *endpoints_number_rails(GPtrArray *endpoints);
