/* Follows the whole fleet through one poll of MAAS's events, and wakes the tasks that have news. A slow,
 * batched read of the machines catches what no event told of. An outage past its deadline ends the run. */
#pragma once

#include "provision/engine/run.h"
#include "provision/maas/client.h"

typedef struct MaasEvents MaasEvents;

MaasEvents *events_start(MaasClient *client, Run *run, GError **error);
void events_stop(MaasEvents *events);

/* Call before reading or changing a machine, so that no later event is missed. True when there was news. */
bool events_renew(MaasEvents *events, const char *system_id, Task *task);

/* The task now waits for the machine to leave this status. */
void events_expect_change(MaasEvents *events, const char *system_id, int status);
void events_forget(MaasEvents *events, const char *system_id);

/* The id of the newest event seen. */
gint64 events_position(MaasEvents *events);

/* Why it ended the run, for g_free; or NULL. */
char *events_alarm(MaasEvents *events);
