#include "redfish/system.h"

#include "base/text.h"
#include "redfish/vendor.h"

/* A GPU server lists dozens of Chassis, so only this many are read in search of the tray. */
#define MAX_TRAYS 4

/* GPU baseboards appear as Systems too, but cannot be booted. */
static int likeness_to_host(const json_t *system)
{
    if (vendor_matches(json_text(system, "Id"), PATTERN_BASEBOARD))
        return 0;
    return 1 + !!json_at(system, "Boot") + !!json_at(system, "Bios") +
           !!json_at(system, "Actions/#ComputerSystem.Reset");
}

static const json_t *choose_system(const json_t *systems, const char *named, GError **error)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    const json_t *best = NULL;
    int equals = 0;
    JSON_EACH (system, systems) {
        const char *id = json_text(system, "Id");
        g_string_append_printf(ids, "%s%.60s", ids->len ? ", " : "", id ? id : uri_of(system));
        if (named && !same_nocase(id, named))
            continue;
        int lead = best ? likeness_to_host(system) - likeness_to_host(best) : 1;
        if (lead > 0) {
            best = system;
            equals = 1;
        } else if (lead == 0) {
            equals++;
        }
    }
    if (ids->len == 0)
        return fail_null(error, ERR_REFUSED, "it lists no System; this is not a server's BMC");
    return equals == 1 ? best
                       : fail_null(error, ERR_REFUSED, "set bmc.system to the host's System, one of: %.400s",
                                   ids->str);
}

/* Finds the Chassis that names a System that has no serial. The System's own link leads only to a board. The
 * tray is the Chassis that has a serial, links to a System and is not a component. */
static const char *find_tray(Tree *tree)
{
    int tries = 0;
    JSON_EACH (link, json_at(tree_follow(tree, tree_root(tree), "Chassis"), "Members")) {
        if (!vendor_matches(uri_of(link), PATTERN_TRAY) || tries++ == MAX_TRAYS)
            continue;
        const json_t *chassis = tree_get(tree, uri_of(link));
        if (json_text(chassis, "SerialNumber") && json_at(chassis, "Links/ComputerSystems") &&
            !same(json_text(chassis, "ChassisType"), "Component"))
            return uri_of(link);
    }
    return NULL;
}

static json_t *find_system(Tree *tree, GError **error)
{
    BmcMemory *memory = bmc_memory(tree_bmc(tree));
    const json_t *systems = tree_list(tree, tree_root(tree), "Systems");
    const char *named = bmc_host(tree_bmc(tree))->bmc.system;
    g_autoptr(GError) gap = tree_take_gap(tree), doubt = NULL;
    const json_t *system = choose_system(systems, named, &doubt);
    const char *tray = system && !json_text(system, "SerialNumber") ? find_tray(tree) : NULL;
    if (!tree_check(tree, false, error))
        return NULL;
    /* An unreadable System may be the host, unless the one chosen has all that a host has. */
    if (!system || (gap && !named && likeness_to_host(system) < 4)) {
        g_propagate_error(error, gap ? g_steal_pointer(&gap) : g_steal_pointer(&doubt));
        return NULL;
    }
    memory->system = g_strdup(uri_of(system));
    memory->tray = g_strdup(tray);
    memory->baseboards = json_array();
    JSON_EACH (other, systems)
        if (other != system && likeness_to_host(other) == 0)
            json_array_append_new(memory->baseboards,
                                  json_pack("{sO*}", "Processors", json_at(other, "Processors")));
    return json_incref((json_t *)system);
}

json_t *system_read(Bmc *bmc, GError **error)
{
    const BmcMemory *memory = bmc_memory(bmc);
    g_autoptr(Tree) tree = tree_new(bmc);
    g_autoptr(json_t) system =
        memory->system ? bmc_get(bmc, memory->system, error) : find_system(tree, error);
    if (!system)
        return NULL;
    g_autoptr(GError) harmless = tree_take_gap(tree);
    const json_t *tray = tree_get(tree, memory->tray);
    for (const char *const *key = WORDS("Manufacturer", "Model", "SerialNumber"); tray && *key; key++)
        if (!json_text(system, *key))
            json_put(system, *key, json_text(tray, *key));
    json_put(system, "@odata.id", memory->system);
    return tree_check(tree, true, error) ? g_steal_pointer(&system) : NULL;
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

bool system_in_post(const json_t *system)
{
    const char *discovery = vendor_text(system, PATH_POST_STAGE);
    return !same(system_power(system), "off") &&
           ((discovery && !vendor_matches(discovery, PATTERN_POST_OVER)) ||
            text_fits_glob(json_text(system, "BootProgress/LastState"), "*InitializationStarted") ||
            text_fits_glob(json_text(system, "BootProgress/LastState"), "*ConfigStarted"));
}

double system_started_at(const json_t *system)
{
    double reset = text_parse_time(json_text(system, "LastResetTime"));
    return reset > 0 ? reset : text_parse_time(vendor_text(system, PATH_START_TIME));
}

const char *system_shutdown_type(const json_t *system)
{
    g_auto(GStrv) offered =
        json_to_words(json_at(system, "Actions/#ComputerSystem.Reset/ResetType@Redfish.AllowableValues"));
    const char *const *types = (const char *const *)offered;
    bool has_only_button =
        g_strv_contains(types, "PushPowerButton") && !g_strv_contains(types, "GracefulShutdown");
    return has_only_button ? "PushPowerButton" : "GracefulShutdown";
}

bool system_reset(Bmc *bmc, const json_t *system, const char *type, GError **error)
{
    const char *target = json_text(system, "Actions/#ComputerSystem.Reset/target");
    if (!target)
        return fail(error, ERR_REFUSED, "the System has no Reset action");
    g_autoptr(json_t) body = json_pack("{ss}", "ResetType", type);
    return bmc_post(bmc, target, body, error);
}

const char *system_chassis_uri(const Bmc *bmc, const json_t *system)
{
    const char *tray = bmc_memory(bmc)->tray;
    return tray ? tray : uri_of(json_array_get(json_at(system, "Links/Chassis"), 0));
}

const json_t *system_manager(Tree *tree, const json_t *system)
{
    return json_array_size(json_at(system, "Links/ManagedBy"))
               ? tree_follow(tree, system, "Links/ManagedBy")
               : tree_follow(tree, tree_follow(tree, tree_root(tree), "Managers"), "Members");
}
