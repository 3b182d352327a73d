/* The lab's network: a bridge, a tap for each VM port, LLDP from each cable's switch port, and a time server.
 */
#pragma once

#include "vm-lab/lab.h"

typedef struct Switch Switch;

Switch *switch_start(Lab *lab, GError **error);
void switch_stop(Switch *network);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Switch, switch_stop)
