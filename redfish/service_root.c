#include "redfish/service_root.h"

#include "base/text.h"
#include "inventory/hardware.h"

ServiceRoot *service_root_read(Bmc *bmc, GError **error)
{
    g_autoptr(GError) trouble = NULL;
    const json_t *root = bmc_open_root(bmc, &trouble);
    if (!root && trouble->code != ERR_LOGIN) { /* a root that wants a login tells nothing, but is a BMC's */
        g_propagate_error(error, g_steal_pointer(&trouble));
        return NULL;
    }
    if (root && !json_at(root, "RedfishVersion") && !json_at(root, "Systems"))
        return fail_null(error, ERR_REFUSED, "this is not a Redfish service");
    const char *address = bmc_host(bmc)->bmc.address;
    g_autofree char *ip = g_strndup(address, strcspn(address, ":"));
    ServiceRoot face = {json_dup_trimmed(root, "Vendor"), json_dup_trimmed(root, "Oem/Dell/ServiceTag"),
                        text_parse_mac(json_text(root, "Oem/Dell/ManagerMACAddress")),
                        address_neighbour_mac(ip)};
    if (!identity_is_real(face.service_tag))
        set_text(&face.service_tag, NULL);
    return g_memdup2(&face, sizeof face);
}

void service_root_free(ServiceRoot *face)
{
    if (!face)
        return;
    g_free(face->vendor);
    g_free(face->service_tag);
    g_free(face->mac);
    g_free(face->neighbour_mac);
    g_free(face);
}

Host *service_root_host_by_tag(const ServiceRoot *face, const Site *site)
{
    return site_find_identity(site, face->service_tag);
}

/* The neighbour table may hold a router's MAC, if that answers for the subnet. */
static const char *mac_of(const ServiceRoot *face)
{
    return face->mac ? face->mac : face->neighbour_mac;
}

Host *service_root_host_by_mac(const ServiceRoot *face, const Site *site)
{
    Host *host = site_find_identity(site, face->mac);
    return host ? host : site_find_identity(site, face->neighbour_mac);
}

/* A Dell keeps its tag when its board, and so its MAC, is replaced. A planned serial that is not of a tag's
 * length may be the board's, which only a login can tell. */
const char *service_root_contradicts(const ServiceRoot *face, const Site *site, const Host *host)
{
    const Host *by_tag = service_root_host_by_tag(face, site), *by_mac = service_root_host_by_mac(face, site);
    if (by_tag == host)
        return NULL;
    if (by_tag || (face->service_tag && host->serial && strlen(host->serial) == strlen(face->service_tag)))
        return face->service_tag;
    return by_mac != host && (by_mac || host->bmc.mac) ? mac_of(face) : NULL;
}
