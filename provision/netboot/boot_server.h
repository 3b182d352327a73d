/* The hosts that are offered a network boot, the DHCP and HTTP services that make the offer, and how far each
 * host has come. Any other MAC gets no answer. All of it may be called from any thread. */
#pragma once

#include "provision/engine/task.h"

typedef enum { REACHED_POWER, REACHED_DHCP, REACHED_IPXE, REACHED_KERNEL } Reached;

typedef struct Offers Offers;

/* Waits while another run serves the interface, as turn_take does. */
Offers *offers_start(const Job *job, GError **error);
void offers_stop(Offers *offers);

/* Does nothing when the host already has its offer. */
bool offers_add(Offers *offers, const Task *task, const char *mac, GError **error);
void offers_remove(Offers *offers, const char *mac);

/* Also gives, for g_free, the last thing that the services saw of the host, or NULL. */
Reached offers_progress(Offers *offers, const char *mac, char **last_seen);

/* Where the host fetches its files. */
char *offers_url(const Offers *offers, const char *mac);
