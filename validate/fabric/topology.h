/* An InfiniBand fabric, as `ibnetdiscover` prints it. */
#pragma once

#include "base/common.h"

typedef struct IbNode IbNode;
typedef struct IbPort IbPort;

/* One end of a link. */
struct IbPort {
    IbNode *node;
    int number;
    guint64 guid; /* on a switch, the node's */
    IbPort *peer;
    bool names_link; /* It is the end that Topology.links has. */
    int width;
    double lane;   /* Gb/s; 0 for a speed that we do not know */
    char rate[16]; /* "4xNDR" */
};

struct IbNode {
    guint64 guid;
    bool is_switch;
    bool is_aggregator; /* an adapter inside a switch, with no cable */
    char *description;  /* NULL until its own section is read */
    guint model;
    int lid;          /* of a switch; 0 until a subnet manager gives it one */
    GPtrArray *ports; /* those that have a link */

    /* Set by naming.h. An adapter's name is its host's. */
    char *name, *adapter;
    bool planned;
};

typedef struct {
    GPtrArray *nodes;
    GPtrArray *links; /* one end of each: the switch's, where there is one */
    GHashTable *by_guid;
    guint64 origin, origin_port; /* the GUIDs through which it was read; 0 when the text does not say */
} Topology;

/* One that has no nodes. */
Topology *topology_new(void);
Topology *topology_parse(const char *text, GError **error);
void topology_free(Topology *topology);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Topology, topology_free)

IbNode *topology_node(const Topology *topology, guint64 guid);
IbPort *topology_port(const IbNode *node, int number);
/* Whether a subnet manager has given any switch a LID. */
bool topology_has_lids(const Topology *topology);

/* From hex digits, with or without 0x, colons and ibnetdiscover's S- or H-; 0 for any other text. */
guint64 guid_parse(const char *text);
