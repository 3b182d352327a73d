/* The hosts that are offered a network boot, the DHCP and HTTP services that make the offer, and how far each
 * host has come. Any other MAC gets no answer. All of it may be called from any thread. */
#pragma once

#include "provision/options.h"

typedef enum { REACHED_POWER, REACHED_DHCP, REACHED_IPXE, REACHED_KERNEL } Reached;

typedef struct BootServer BootServer;

/* Waits while another run serves the interface, as interface_lock_take does. */
BootServer *boot_server_start(const Shared *shared, GError **error);
void boot_server_stop(BootServer *server);

/* Does nothing when the host already has its offer. */
bool boot_server_add(BootServer *server, const Task *task, const char *mac, GError **error);
void boot_server_remove(BootServer *server, const char *mac);

/* Also gives, for g_free, the last thing that the services saw of the host, or NULL. */
Reached boot_server_progress(BootServer *server, const char *mac, char **last_seen);

/* Where the host fetches its files. */
char *boot_server_url(const BootServer *server, const char *mac);
