/* What MAAS does to a BMC by ipmi or redfish. The latter makes real requests, with the credentials that it
 * was given. It contacts only the lab's own BMCs. */
#pragma once

#include "vm-lab/maas/region.h"

GThreadPool *power_actions_new(Region *region);

/* Off, a one-time network boot, and then perhaps on. False when MAAS does not drive this machine's power. */
bool power_queue(Region *region, MaasNode *node, bool on);

/* Whether its power type is one that the stand-in can drive. */
bool power_has_driver(const MaasNode *node);
