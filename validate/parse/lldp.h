/* The neighbours in the output of `lldpctl -f json0` or `-f json`. */
#pragma once

#include "validate/snapshot.h"

typedef struct {
    char *interface;
    char *device; /* its name, or its chassis id when it sends none */
    char *port;   /* the best name of its port */
    char *port_id;
} Neighbour;

/* From lldp.json. What was heard by another protocol, such as CDP, is left out. */
GPtrArray *lldp_read(const Snapshot *snapshot, GError **error);
