#include "redfish/service_root.h"

#include "base/text.h"
#include "inventory/hardware.h"
#include "redfish/vendor.h"

ServiceRoot *service_root_read(Bmc *bmc, GError **error)
{
    g_autoptr(GError) trouble = NULL;
    const json_t *root = bmc_open_root(bmc, &trouble);
    /* A root that wants a login tells us nothing, but it is taken for a BMC's. */
    if (!root && trouble->code != ERR_LOGIN) {
        g_propagate_error(error, g_steal_pointer(&trouble));
        return NULL;
    }
    if (root && !json_at(root, "RedfishVersion") && !json_at(root, "Systems"))
        return fail_null(error, ERR_REFUSED, "this is not a Redfish service");
    const char *address = bmc_host(bmc)->bmc.address;
    g_autofree char *ip = g_strndup(address, strcspn(address, ":"));
    ServiceRoot shown = {.vendor = json_dup_trimmed(root, "Vendor"),
                         .service_tag = json_dup_trimmed(root, vendor_path(root, PATH_SERVICE_TAG)),
                         .mac = text_parse_mac(vendor_text(root, PATH_BMC_MAC)),
                         .neighbour_mac = address_neighbour_mac(ip)};
    if (!identity_is_real(shown.service_tag))
        set_text(&shown.service_tag, NULL);
    return g_memdup2(&shown, sizeof shown);
}

void service_root_free(ServiceRoot *shown)
{
    if (!shown)
        return;
    g_free(shown->vendor);
    g_free(shown->service_tag);
    g_free(shown->mac);
    g_free(shown->neighbour_mac);
    g_free(shown);
}

Host *service_root_host_by_tag(const ServiceRoot *shown, const Site *site)
{
    return site_find_identity(site, shown->service_tag);
}

/* The neighbour table may hold a router's MAC, if that answers for the subnet. */
static const char *mac_of(const ServiceRoot *shown)
{
    return shown->mac ? shown->mac : shown->neighbour_mac;
}

Host *service_root_host_by_mac(const ServiceRoot *shown, const Site *site)
{
    Host *host = site_find_identity(site, shown->mac);
    return host ? host : site_find_identity(site, shown->neighbour_mac);
}

/* The service tag outranks the MAC, because a new board brings a new MAC and keeps the tag. A planned serial
 * of another length than the tag contradicts nothing: it may be the board's serial, which needs a login to
 * read. */
const char *service_root_contradicts(const ServiceRoot *shown, const Site *site, const Host *host)
{
    const Host *by_tag = service_root_host_by_tag(shown, site),
               *by_mac = service_root_host_by_mac(shown, site);
    if (by_tag == host)
        return NULL;
    if (by_tag || (shown->service_tag && host->serial && strlen(host->serial) == strlen(shown->service_tag)))
        return shown->service_tag;
    return by_mac != host && (by_mac || host->bmc.mac) ? mac_of(shown) : NULL;
}
