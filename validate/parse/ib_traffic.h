/* How much each port of a fabric has carried, as `ibqueryerrors --counters` prints it. */
#pragma once

#include "validate/fabric/topology.h"

typedef struct IbTraffic IbTraffic;

IbTraffic *ib_traffic_parse(const char *text, GError **error);
void ib_traffic_free(IbTraffic *traffic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IbTraffic, ib_traffic_free)

/* The bytes that went from this port to its peer between two readings, by the counter at either end. */
double ib_traffic_sent(const IbTraffic *before, const IbTraffic *after, const IbPort *port);
