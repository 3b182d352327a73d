/* What MAAS does to a BMC when the power type is redfish: real requests, with the credentials that it was
 * given. It contacts only the lab's own BMCs. */
#pragma once

#include "vm-lab/maas/region.h"

GThreadPool *power_actions_new(Region *region);

/* Off, a one-time network boot, and then perhaps on. False when MAAS does not drive this machine's power. */
bool power_queue(Region *region, const MaasNode *node, bool on);
