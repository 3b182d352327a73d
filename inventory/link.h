/* The `link` key of a profile or host: its reader, and what follows from it. */
#pragma once

#include "base/node.h"
#include "inventory/hardware.h"
#include "inventory/site.h"

/* Both installers make the same bond. A mode ignores what does not apply to it. */
#define BOND_NAME "bond0"
#define BOND_MONITOR_MS "100"
#define BOND_LACP_RATE "fast"
#define BOND_HASH_POLICY "layer3+4"

/* The site owns the result. NULL when the key is absent. */
const Link *link_read(Site *site, Problems *problems, const Node *node);

/* Never NULL: a host without the key has the boot port alone. */
const Link *link_of(const Host *host);

/* The MACs of the link's ports, for g_strfreev. The boot port's comes first if it is one of them. */
char **link_macs(const Host *host, const Hardware *hardware, const char *boot_mac, GError **error);

/* The address that a host has while it network-boots, for g_free. It is the planned one, with its leading
 * bits replaced by those of link.boot_subnet. */
char *link_boot_address(const Host *host);

/* The network that holds that address, or NULL. */
const Network *link_boot_network(const Site *site, const Host *host);

/* Each boot address must be in a listed network, and be nobody else's. */
void link_check_boot_addresses(const Site *site, Problems *problems);
