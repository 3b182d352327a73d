/* What a BMC shows of itself before any login. */
#pragma once

#include "redfish/client/bmc.h"

/* Any may be NULL. */
typedef struct {
    char *vendor;
    char *service_tag;
    char *mac;           /* as its service root gives it */
    char *neighbour_mac; /* as this machine's neighbour table has it, which is only for its own subnets */
} Face;

/* Sends no credential. Fails when what answers is not a Redfish service. */
Face *face_read(Bmc *bmc, GError **error);
void face_free(Face *face);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Face, face_free)

/* The hosts that are planned with its service tag, and with one of its MACs. */
Host *face_host_by_tag(const Face *face, const Site *site);
Host *face_host_by_mac(const Face *face, const Site *site);

/* Its service tag or a MAC, whichever shows that it is not this host's BMC; or NULL. */
const char *face_contradicts(const Face *face, const Site *site, const Host *host);
