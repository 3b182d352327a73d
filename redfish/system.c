#include "redfish/system.h"

#include "redfish/collection.h"

/* GPU baseboards appear as Systems too, but cannot be booted. */
static int likeness_to_host(const json_t *system)
{
    const char *id = json_text(system, "Id");
    if (id && g_str_has_prefix(id, "HGX_"))
        return 0;
    return 1 + !!json_at(system, "Boot") + !!json_at(system, "Bios") +
           !!json_at(system, "Actions/#ComputerSystem.Reset");
}

static json_t *find_system(Bmc *bmc, GError **error)
{
    const json_t *root = bmc_root(bmc, error);
    if (!root)
        return NULL;
    if (!link_uri(root, "Systems"))
        return fail_null(error, ERR_REFUSED, "the service root has no Systems; this is not a server's BMC");
    /* Not expanded, since some BMCs then leave fields out. */
    g_autoptr(json_t) collection = bmc_get(bmc, link_uri(root, "Systems"), error);
    g_autoptr(json_t) systems = json_array();
    if (!collection || !collection_follow(bmc, json_at(collection, "Members"), systems, error))
        return NULL;
    size_t i, equals = 0;
    json_t *system, *best = NULL;
    json_array_foreach (systems, i, system) {
        int lead = best ? likeness_to_host(system) - likeness_to_host(best) : 1;
        equals = lead > 0 ? 1 : equals + (lead == 0);
        best = lead > 0 ? system : best;
    }
    if (equals != 1)
        return fail_null(error, ERR_REFUSED, "the BMC lists %zu Systems that could be the host, not one",
                         equals);
    bmc_set_system_uri(bmc, json_text(best, "@odata.id"));
    return json_incref(best);
}

json_t *system_read(Bmc *bmc, GError **error)
{
    return bmc_system_uri(bmc) ? bmc_get(bmc, bmc_system_uri(bmc), error) : find_system(bmc, error);
}

const char *system_power(const json_t *system)
{
    static const char *const states[][2] = {
        {"On", "on"}, {"Off", "off"}, {"PoweringOn", "powering-on"}, {"PoweringOff", "powering-off"}};
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
        if (same_nocase(json_text(system, "PowerState"), states[i][0]))
            return states[i][1];
    return "unknown";
}

bool system_reset(Bmc *bmc, const json_t *system, const char *type, GError **error)
{
    const char *target = json_text(system, "Actions/#ComputerSystem.Reset/target");
    if (!target)
        return fail(error, ERR_REFUSED, "the System has no Reset action");
    g_autoptr(json_t) body = json_pack("{ss}", "ResetType", type);
    return bmc_post(bmc, target, body, error);
}

bool system_will_netboot_once(const json_t *system)
{
    return same(json_text(system, "Boot/BootSourceOverrideTarget"), "Pxe") &&
           same(json_text(system, "Boot/BootSourceOverrideEnabled"), "Once");
}

bool system_set_netboot(Bmc *bmc, const json_t *system, bool armed, GError **error)
{
    g_autoptr(json_t) body =
        json_pack("{s{ss ss}}", "Boot", "BootSourceOverrideTarget", armed ? "Pxe" : "None",
                  "BootSourceOverrideEnabled", armed ? "Once" : "Disabled");
    /* On a Dell, sending the mode costs a second reboot even when it is unchanged. */
    if (armed && same(json_text(system, "Boot/BootSourceOverrideMode"), "Legacy"))
        json_put(json_at(body, "Boot"), "BootSourceOverrideMode", "UEFI");
    if (!bmc_patch(bmc, bmc_system_uri(bmc), body, error))
        return false;
    g_autoptr(json_t) after = system_read(bmc, error);
    return after &&
           (system_will_netboot_once(after) == armed ||
            fail(error, ERR_REFUSED, "the BMC accepted the boot override, but it does not read back"));
}
