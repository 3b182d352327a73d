/* What a BMC shows of itself before any login. */
#pragma once

#include "redfish/client/bmc.h"

/* Any may be NULL. */
typedef struct {
    char *vendor;
    char *service_tag;
    char *mac;           /* as its service root gives it */
    char *neighbour_mac; /* as this machine's neighbour table has it, which is only for its own subnets */
} ServiceRoot;

/* Sends no credential. Fails when what answers is not a Redfish service. */
ServiceRoot *service_root_read(Bmc *bmc, GError **error);
void service_root_free(ServiceRoot *shown);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ServiceRoot, service_root_free)

/* The hosts that are planned with its service tag, and with one of its MACs. */
Host *service_root_host_by_tag(const ServiceRoot *shown, const Site *site);
Host *service_root_host_by_mac(const ServiceRoot *shown, const Site *site);

/* Its service tag or a MAC, whichever shows that it is not this host's BMC; or NULL. */
const char *service_root_contradicts(const ServiceRoot *shown, const Site *site, const Host *host);
