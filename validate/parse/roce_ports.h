/* How a host's RoCE ports are set up, and what they have counted. */
#pragma once

#include "validate/snapshot.h"

#define ROCE_FILE "roce.txt"
#define ROCE_COUNTERS_FILE "counters-roce.txt"
#define PRIORITIES 8
#define DSCP_VALUES 64
#define NOT_SHOWN (-1)

typedef enum { GID_LINK_LOCAL, GID_IPV4, GID_IPV6 } GidKind;

typedef struct {
    int index;
    GidKind kind;
    bool is_v2;
    char *address;   /* as people write it */
    char *interface; /* may be NULL */
    bool is_foreign; /* that is neither the port's interface, nor a bond, VLAN or bridge on it */
    int mtu;         /* of that interface */
} Gid;

/* Any number may be NOT_SHOWN. Sets of priorities are bits. */
typedef struct {
    char *name;
    char *pci, *interface; /* either may be NULL */
    bool is_software;
    GPtrArray *gids; /* those in use, by their index; NULL if they could not be read */
    int mtu;
    int pfc, ecn;
    const char *trust; /* "dscp", "pcp" or NULL */
    int priority_of_dscp[DSCP_VALUES];
    int forced_dscp; /* of the traffic class that the driver gives all RoCE traffic */
} RocePort;

/* The ports in ROCE_FILE, by their PCI addresses. */
GPtrArray *roce_ports_read(const Snapshot *snapshot, GError **error);

/* Maps each port to its sources, "sysfs" and "ethtool", and each of those to its counters. A source that
 * could not be read is left out, and so may be a counter that is 0. */
json_t *roce_counters_parse(const char *text, GError **error);
