/* The lab's network: a bridge, a tap for each VM port, LLDP from each cable's switch port, and a time server.
 * Each rack has a bridge of its own, whose ports also answer LACP and carry its tagged VLAN. Both are done
 * here, so the lab needs no bonding or 802.1Q from the kernel that it runs on. */
#pragma once

#include "vm-lab/lab.h"

typedef struct Switch Switch;

Switch *switch_start(Lab *lab, GError **error);
void switch_stop(Switch *network);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Switch, switch_stop)

/* A switch forgets the MACs behind a port whose cable is pulled. */
void switch_set_link(const Port *port);

/* Runs commands of `ip`, one on each line, in the calling thread's namespace. */
bool switch_run_ip(const Lab *lab, const char *commands, GError **error);
