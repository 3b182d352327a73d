/* The HTTPS side of every BMC: port 443 of each one's loopback address, served by one listener. */
#pragma once

#include "vm-lab/lab.h"

typedef struct Bmcs Bmcs;

/* Writes the self-signed certificate that they share to bmc.pem in the lab's directory. */
Bmcs *bmcs_start(Lab *lab, GError **error);
void bmcs_stop(Bmcs *bmcs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bmcs, bmcs_stop)
