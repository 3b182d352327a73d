#include "redfish/facts.h"

#include "base/text.h"
#include "redfish/collection.h"
#include "redfish/system.h"

static void read_text(char **slot, const json_t *resource, const char *key)
{
    g_free(*slot);
    *slot = json_dup_trimmed(resource, key);
}

void facts_read_identity(const json_t *system, Hardware *hardware)
{
    read_text(&hardware->manufacturer, system, "Manufacturer");
    read_text(&hardware->model, system, "Model");
    read_text(&hardware->serial, system, "SerialNumber");
    read_text(&hardware->uuid, system, "UUID");
    /* Dell keeps the service tag in SKU. For others that is a part number. */
    bool dell = hardware->manufacturer && g_str_has_prefix(hardware->manufacturer, "Dell");
    read_text(&hardware->service_tag, dell ? system : NULL, "SKU");
    set_text(&hardware->power, system_power(system));
}

static void add_nic(GPtrArray *nics, const json_t *interface)
{
    g_autofree char *mac = text_parse_mac(json_text(interface, "PermanentMACAddress"));
    if (!mac && !(mac = text_parse_mac(json_text(interface, "MACAddress"))))
        return;
    FOR_EACH (const Nic, known, nics)
        if (same(known->mac, mac))
            return;
    bool to_bmc = same(json_text(interface, "Id"), "ToManager") || json_at(interface, "Links/HostInterface");
    Nic nic = {json_dup_trimmed(interface, "Id"), g_steal_pointer(&mac),
               g_strdup(to_bmc ? "bmc-link" : "ethernet")};
    g_ptr_array_add(nics, g_memdup2(&nic, sizeof nic));
}

static GPtrArray *read_nics(Bmc *bmc, const char *uri, GError **error)
{
    g_autoptr(json_t) interfaces = collection_read(bmc, uri, error);
    GPtrArray *nics = g_ptr_array_new_with_free_func((GDestroyNotify)nic_free);
    for (size_t i = 0; i < json_array_size(interfaces); i++)
        add_nic(nics, json_array_get(interfaces, i));
    return nics;
}

static void add_drive(GPtrArray *drives, const json_t *resource)
{
    g_autofree char *serial = json_dup_trimmed(resource, "SerialNumber");
    gint64 bytes = json_int(resource, "CapacityBytes");
    if (same(json_text(resource, "Status/State"), "Absent") || (!serial && !bytes))
        return;
    FOR_EACH (const Disk, known, drives)
        if (same(known->serial, serial))
            return;
    Disk drive = {
        .serial = g_steal_pointer(&serial), .model = json_dup_trimmed(resource, "Model"), .bytes = bytes};
    g_ptr_array_add(drives, g_memdup2(&drive, sizeof drive));
}

static GPtrArray *read_drives(Bmc *bmc, const char *uri, GError **error)
{
    g_autoptr(json_t) controllers = collection_read(bmc, uri, error);
    g_autoptr(json_t) resources = json_array();
    GPtrArray *drives = g_ptr_array_new_with_free_func((GDestroyNotify)disk_free);
    for (size_t i = 0; !*error && i < json_array_size(controllers); i++)
        collection_follow(bmc, json_at(json_array_get(controllers, i), "Drives"), resources, error);
    for (size_t i = 0; i < json_array_size(resources); i++)
        add_drive(drives, json_array_get(resources, i));
    return drives;
}

static GPtrArray *read_supplies(Bmc *bmc, const char *chassis_uri, GError **error)
{
    g_autoptr(json_t) chassis = bmc_get(bmc, chassis_uri, error);
    g_autoptr(json_t) power =
        link_uri(chassis, "Power") ? bmc_get(bmc, link_uri(chassis, "Power"), error) : NULL;
    GPtrArray *supplies = g_ptr_array_new_with_free_func((GDestroyNotify)power_supply_free);
    size_t i;
    json_t *entry;
    json_array_foreach (json_at(power, "PowerSupplies"), i, entry) {
        /* Some BMCs give every supply the same Name. */
        const char *health = json_text(entry, "Status/Health");
        PowerSupply supply = {g_strdup_printf("PSU %zu", i + 1), health ? g_ascii_strdown(health, -1) : NULL};
        g_ptr_array_add(supplies, g_memdup2(&supply, sizeof supply));
        if (same(json_text(entry, "Status/State"), "Absent"))
            g_ptr_array_remove_index(supplies, supplies->len - 1);
    }
    return supplies;
}

static bool read_part(Bmc *bmc, const char *uri, GPtrArray *(*read)(Bmc *, const char *, GError **),
                      GPtrArray **slot, GError **error)
{
    g_autoptr(GError) trouble = NULL;
    g_autoptr(GPtrArray) found = uri ? read(bmc, uri, &trouble) : NULL;
    if (trouble && trouble->code != ERR_REFUSED) {
        g_propagate_error(error, g_steal_pointer(&trouble));
        return false;
    }
    if (!trouble && found && found->len) {
        g_clear_pointer(slot, g_ptr_array_unref);
        *slot = g_steal_pointer(&found);
    }
    return true;
}

bool facts_read_parts(Bmc *bmc, const json_t *system, FactParts parts, Hardware *hardware, GError **error)
{
    return (!(parts & FACTS_NICS) ||
            read_part(bmc, link_uri(system, "EthernetInterfaces"), read_nics, &hardware->nics, error)) &&
           (!(parts & FACTS_DRIVES) ||
            read_part(bmc, link_uri(system, "Storage"), read_drives, &hardware->drives, error)) &&
           (!(parts & FACTS_SUPPLIES) ||
            read_part(bmc, json_text(json_array_get(json_at(system, "Links/Chassis"), 0), "@odata.id"),
                      read_supplies, &hardware->power_supplies, error));
}
