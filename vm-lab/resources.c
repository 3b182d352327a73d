#include "vm-lab/resources.h"

#include "vm-lab/machine.h"

#define MANAGER ROOT "/Managers/1"
#define CHASSIS ROOT "/Chassis/1"
#define INTERFACES SYSTEM "/EthernetInterfaces"
#define STORAGE SYSTEM "/Storage/1"

static json_t *link_to(const char *path)
{
    return json_pack("{ss}", "@odata.id", path);
}

static json_t *link_below(const char *parent, const char *id)
{
    return json_pack("{ss++}", "@odata.id", parent, "/", id);
}

static json_t *healthy(void)
{
    return json_pack("{ss ss}", "State", "Enabled", "Health", "OK");
}

/* Adds what every resource has. `type` is its schema and version. */
static json_t *resource(const char *path, const char *type, json_t *fields)
{
    int schema = (int)strcspn(type, ".");
    json_t *whole = json_pack("{ss so ss ss%}", "@odata.id", path, "@odata.type",
                              json_sprintf("#%s.%.*s", type, schema, type), "Id", strrchr(path, '/') + 1,
                              "Name", type, (size_t)schema);
    json_object_update_new(whole, fields);
    return whole;
}

static json_t *collection(const char *path, const char *type, json_t *members)
{
    json_t *whole = resource(
        path, type,
        json_pack("{si so}", "Members@odata.count", (int)json_array_size(members), "Members", members));
    json_object_del(whole, "Id");
    return whole;
}

static json_t *service_root(const Machine *machine)
{
    return resource(ROOT, "ServiceRoot.v1_5_0",
                    json_pack("{ss ss ss ss so so so so s{so} s{s{sb sb sb sb}}}", "Id", "RootService",
                              "RedfishVersion", "1.6.0", "UUID", machine->uuid, "Vendor", "rackwake",
                              "Systems", link_to(ROOT "/Systems"), "Managers", link_to(ROOT "/Managers"),
                              "Chassis", link_to(ROOT "/Chassis"), "SessionService",
                              link_to(ROOT "/SessionService"), "Links", "Sessions", link_to(SESSIONS),
                              "ProtocolFeaturesSupported", "ExpandQuery", "ExpandAll", false, "Levels", false,
                              "Links", false, "NoLinks", true));
}

static json_t *computer_system(Machine *machine)
{
    const char *other_serial = machine_fault(machine, "bmc-serial");
    g_autofree char *uuid = g_strdup(machine->uuid);
    if (other_serial)
        uuid[strlen(uuid) - 1] = 'f';
    json_t *boot =
        json_pack("{ss ss ss so}", "BootSourceOverrideTarget", machine->boot_target,
                  "BootSourceOverrideEnabled", machine->boot_enabled, "BootSourceOverrideMode", "UEFI",
                  "BootSourceOverrideTarget@Redfish.AllowableValues", json_from_words(WORDS(BOOT_TARGETS)));
    json_t *reset = json_pack("{ss so}", "target", RESET_ACTION, "ResetType@Redfish.AllowableValues",
                              json_from_words(WORDS(RESET_TYPES)));
    return resource(
        SYSTEM, "ComputerSystem.v1_5_0",
        json_pack("{ss ss ss ss ss ss so so s{so} so so so s{s[o] s[o]}}", "SystemType", "Physical",
                  "Manufacturer", "rackwake", "Model", machine->is_vm ? "Lab VM" : "Lab server",
                  "SerialNumber", other_serial ? other_serial : machine->serial, "UUID", uuid, "PowerState",
                  machine_is_on(machine) ? "On" : "Off", "Status", healthy(), "Boot", boot, "Actions",
                  "#ComputerSystem.Reset", reset, "Bios", link_to(SYSTEM "/Bios"), "EthernetInterfaces",
                  link_to(INTERFACES), "Storage", link_to(SYSTEM "/Storage"), "Links", "ManagedBy",
                  link_to(MANAGER), "Chassis", link_to(CHASSIS)));
}

static json_t *interfaces(const Machine *machine, const char *path)
{
    g_autoptr(json_t) members = json_array();
    FOR_EACH (const Port, port, machine->ports) {
        json_array_append_new(members, link_below(INTERFACES, port->id));
        g_autofree char *mac = g_ascii_strup(port->mac, -1);
        if (same(path, json_text(json_array_get(members, port_i), "@odata.id")))
            return resource(path, "EthernetInterface.v1_4_0",
                            json_pack("{ss ss ss so}", "MACAddress", mac, "PermanentMACAddress", mac,
                                      "LinkStatus", port->unplugged ? "LinkDown" : "LinkUp", "Status",
                                      healthy()));
    }
    return same(path, INTERFACES) ? collection(path, "EthernetInterfaceCollection", g_steal_pointer(&members))
                                  : NULL;
}

static json_t *storage(const Machine *machine, const char *path)
{
    g_autoptr(json_t) drives = json_array();
    FOR_EACH (const Drive, drive, machine->drives) {
        g_autofree char *id = g_strdup_printf("%u", drive_i);
        if (!machine_has_drive(machine, drive))
            continue;
        json_array_append_new(drives, link_below(STORAGE "/Drives", id));
        if (same(path, json_text(json_array_get(drives, json_array_size(drives) - 1), "@odata.id")))
            return resource(path, "Drive.v1_5_0",
                            json_pack("{ss ss sI ss ss so}", "SerialNumber", drive->serial, "Model",
                                      DRIVE_MODEL, "CapacityBytes", (json_int_t)drive->bytes, "Protocol",
                                      "NVMe", "MediaType", "SSD", "Status", healthy()));
    }
    return same(path, STORAGE)
               ? resource(path, "Storage.v1_5_0", json_pack("{sO so}", "Drives", drives, "Status", healthy()))
               : NULL;
}

static json_t *sessions(const Machine *machine, const char *path)
{
    if (g_str_has_prefix(path, SESSIONS "/") &&
        json_object_get(machine->sessions, path + strlen(SESSIONS "/")))
        return resource(path, "Session.v1_1_0", json_pack("{ss}", "UserName", machine->lab->bmc.username));
    json_t *members = json_array();
    for (void *at = json_object_iter(machine->sessions); at;
         at = json_object_iter_next(machine->sessions, at))
        json_array_append_new(members, link_below(SESSIONS, json_object_iter_key(at)));
    g_autoptr(json_t) all = collection(SESSIONS, "SessionCollection", members);
    return same(path, SESSIONS) ? g_steal_pointer(&all) : NULL;
}

static json_t *bios(const Machine *machine, const char *path)
{
    if (same(path, BIOS_SETTINGS))
        return resource(path, "Bios.v1_0_0",
                        json_pack("{so}", "Attributes", json_deep_copy(machine->pending_bios)));
    return resource(path, "Bios.v1_0_0",
                    json_pack("{so s{ss so s[s]}}", "Attributes", json_deep_copy(machine->bios),
                              "@Redfish.Settings", "@odata.type", "#Settings.v1_2_0.Settings",
                              "SettingsObject", link_to(BIOS_SETTINGS), "SupportedApplyTimes", "OnReset"));
}

static json_t *power_supplies(const Machine *machine, const char *path)
{
    json_t *supplies = json_array();
    for (int i = 0; i < 2; i++)
        json_array_append_new(supplies,
                              json_pack("{so so so s{ss ss}}", "@odata.id",
                                        json_sprintf("%s#/PowerSupplies/%d", path, i), "MemberId",
                                        json_sprintf("%d", i), "Name", json_sprintf("PSU%d", i + 1), "Status",
                                        "State", "Enabled", "Health",
                                        i == 1 && machine_fault(machine, "failed-psu") ? "Critical" : "OK"));
    return resource(path, "Power.v1_5_0", json_pack("{so}", "PowerSupplies", supplies));
}

json_t *resource_get(Machine *machine, const char *path)
{
    static const char *const singles[][3] = {
        {ROOT "/Systems", "ComputerSystemCollection", SYSTEM},
        {ROOT "/Managers", "ManagerCollection", MANAGER},
        {ROOT "/Chassis", "ChassisCollection", CHASSIS},
        {SYSTEM "/Storage", "StorageCollection", STORAGE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(singles); i++)
        if (same(path, singles[i][0]))
            return collection(path, singles[i][1], json_pack("[o]", link_to(singles[i][2])));
    if (same(path, "/redfish"))
        return json_pack("{ss}", "v1", ROOT "/");
    if (same(path, ROOT))
        return service_root(machine);
    if (same(path, SYSTEM))
        return computer_system(machine);
    if (same(path, SYSTEM "/Bios") || same(path, BIOS_SETTINGS))
        return bios(machine, path);
    if (same(path, MANAGER))
        return resource(path, "Manager.v1_5_0",
                        json_pack("{ss ss so s{s[o]}}", "ManagerType", "BMC", "FirmwareVersion", RW_VERSION,
                                  "Status", healthy(), "Links", "ManagerForServers", link_to(SYSTEM)));
    if (same(path, CHASSIS))
        return resource(path, "Chassis.v1_5_0",
                        json_pack("{so ss ss so s{s[o]}}", "Power", link_to(CHASSIS "/Power"), "ChassisType",
                                  "RackMount", "SerialNumber", machine->serial, "Status", healthy(), "Links",
                                  "ComputerSystems", link_to(SYSTEM)));
    if (same(path, CHASSIS "/Power"))
        return power_supplies(machine, path);
    if (same(path, ROOT "/SessionService"))
        return resource(path, "SessionService.v1_1_0",
                        json_pack("{sb so}", "ServiceEnabled", true, "Sessions", link_to(SESSIONS)));
    if (g_str_has_prefix(path, SESSIONS))
        return sessions(machine, path);
    return g_str_has_prefix(path, INTERFACES) ? interfaces(machine, path) : storage(machine, path);
}

void resource_expand(Machine *machine, json_t *whole)
{
    json_t *members = json_at(whole, "Members");
    for (size_t i = 0; i < json_array_size(members); i++)
        json_array_set_new(members, i,
                           resource_get(machine, json_text(json_array_get(members, i), "@odata.id")));
}
