#include "redfish/actions/boot.h"

#include "base/text.h"
#include "redfish/client/tree.h"
#include "redfish/vendor.h"

#define TARGET "Boot/BootSourceOverrideTarget"

const char *boot_target(BootMethod method)
{
    return method == BOOT_HTTP ? "UefiHttp" : "Pxe";
}

/* Some BMCs store Once as Continuous. */
static const char *armed_target(const json_t *resource)
{
    const char *target = json_text(resource, TARGET),
               *enabled = json_text(resource, "Boot/BootSourceOverrideEnabled");
    return (same(enabled, "Once") || same(enabled, "Continuous")) && !same(target, "None") ? target : NULL;
}

/* iDRAC10 and newer AMI take the override only at the Settings object. iDRAC9 and XCC have such an object
 * too, but without the override. */
Override *override_read(Bmc *bmc, const json_t *system, GError **error)
{
    g_autoptr(Tree) tree = tree_new(bmc);
    const json_t *settings = tree_follow(tree, system, "@Redfish.Settings/SettingsObject");
    if (!tree_check(tree, false, error))
        return NULL;
    bool in_settings = json_at(settings, TARGET);
    const json_t *places[] = {in_settings ? settings : system, in_settings ? system : settings};
    const json_t *targets = json_at(places[0], TARGET "@Redfish.AllowableValues");
    int armed_at = !armed_target(places[0]) && armed_target(places[1]);
    Override override = {
        .places = {g_strdup(uri_of(places[0])), g_strdup(uri_of(places[1]))},
        .armed = g_strdup(armed_target(places[armed_at])),
        .armed_at = armed_at,
        .targets = json_to_words(targets ? targets : json_at(system, TARGET "@Redfish.AllowableValues")),
        .legacy = same(json_text(system, "Boot/BootSourceOverrideMode"), "Legacy")};
    return g_memdup2(&override, sizeof override);
}

void override_free(Override *override)
{
    if (!override)
        return;
    g_free(override->places[0]);
    g_free(override->places[1]);
    g_free(override->armed);
    g_strfreev(override->targets);
    g_free(override);
}

bool override_offers(const Override *override, const char *target)
{
    return !*override->targets || g_strv_contains((const char *const *) override->targets, target);
}

bool override_is_ours(const Override *override)
{
    if (!override->armed)
        return false;
    return g_strv_contains(WORDS(boot_target(BOOT_PXE), boot_target(BOOT_HTTP), BOOT_TARGET_SETUP),
                           override->armed) ||
           vendor_matches(override->armed, PATTERN_NETWORK_BOOT_ALIAS);
}

/* Either may be NULL, to leave that property out. */
typedef struct {
    const char *target, *enabled;
} Setting;

/* An iLO refuses Enabled beside the target None. Some emulators have no None, and ignore Enabled. */
static const Setting clearings[OVERRIDE_CLEARINGS] = {
    {"None", "Disabled"}, {"None", NULL}, {NULL, "Disabled"}, {"Hdd", "Once"}};

/* On a Dell, sending the mode costs a BIOS job and a second reboot even when it is unchanged. So it is sent
 * only to leave legacy mode, or when the BMC asks for it. */
static bool write_at(Bmc *bmc, const char *uri, const Setting *setting, const char *mode, GError **error)
{
    g_autoptr(json_t) body =
        json_pack("{s{ss* ss* ss*}}", "Boot", "BootSourceOverrideTarget", setting->target,
                  "BootSourceOverrideEnabled", setting->enabled, "BootSourceOverrideMode", mode);
    if (bmc_patch(bmc, uri, body, error))
        return true;
    g_autofree char *said = bmc_last_body(bmc) ? json_to_text(bmc_last_body(bmc)) : NULL;
    if (mode || !bmc_said_no(*error) || !said || !strstr(said, "BootSourceOverrideMode"))
        return false;
    g_clear_error(error);
    return write_at(bmc, uri, setting, "UEFI", error);
}

static bool write_setting(Bmc *bmc, const Override *override, const Setting *setting, const char *mode,
                          GError **error)
{
    const char *first = override->places[override->armed_at], *second = override->places[!override->armed_at];
    if (write_at(bmc, first, setting, mode, error))
        return true;
    if (!second || !bmc_said_no(*error))
        return false;
    g_autoptr(GError) other = NULL;
    if (!write_at(bmc, second, setting, mode, &other) && bmc_said_no(other))
        return false; /* both refused, and the likelier place's refusal is reported */
    g_clear_error(error);
    if (!other)
        return true;
    g_propagate_error(error, g_steal_pointer(&other));
    return false;
}

bool override_set(Bmc *bmc, const Override *override, const char *target, GError **error)
{
    return write_setting(bmc, override, &(Setting){target, "Once"}, override->legacy ? "UEFI" : NULL, error);
}

bool override_unset(Bmc *bmc, const Override *override, int way, GError **error)
{
    return write_setting(bmc, override, &clearings[way], NULL, error);
}

static const char *device_setting(const json_t *attributes, const char *prefix, int device,
                                  const char *suffix)
{
    g_autofree char *name = g_strdup_printf("%s%d%s", prefix, device, suffix);
    return json_text(attributes, name);
}

/* The first enabled device that has this port, or else device 1. */
static int choose_device(const json_t *attributes, const BootDevices *devices, const char *prefix,
                         const char *port_id)
{
    for (int device = 1; device <= devices->count; device++)
        if (same(device_setting(attributes, prefix, device, devices->enabled), "Enabled") &&
            same(device_setting(attributes, prefix, device, devices->port), port_id))
            return device;
    return 1;
}

static void put_if_known(json_t *settings, const json_t *attributes, const char *device, const char *suffix,
                         const char *value)
{
    g_autofree char *name = g_strconcat(device, suffix, NULL);
    if (json_object_get(attributes, name))
        json_put(settings, name, value);
}

static void add_device(json_t *settings, const json_t *attributes, const BootDevices *devices,
                       const char *port_id, BootMethod method)
{
    const char *prefix = method == BOOT_HTTP ? devices->http : devices->pxe;
    if (!prefix)
        return;
    g_autofree char *device =
        g_strdup_printf("%s%d", prefix, choose_device(attributes, devices, prefix, port_id));
    put_if_known(settings, attributes, device, devices->enabled, "Enabled");
    put_if_known(settings, attributes, device, devices->port, port_id);
    for (const char *const *pair = devices->fixed; pair && *pair; pair += 2)
        put_if_known(settings, attributes, device, pair[0], pair[1]);
}

static void add_switches(json_t *settings, const json_t *attributes, const BootSwitches *switches)
{
    const char *name;
    json_t *value;
    if (!switches->pattern)
        return;
    json_object_foreach ((json_t *)attributes, name, value)
        if (same(json_string_value(value), "Disabled") && text_matches(name, switches->pattern))
            json_put(settings, name, switches->on);
}

json_t *boot_device_settings(const json_t *attributes, const char *port_id, BootMethod method)
{
    json_t *settings = json_object();
    for (const Vendor *vendor = vendors; vendor->name; vendor++) {
        add_device(settings, attributes, &vendor->boot_devices, port_id, method);
        add_switches(settings, attributes,
                     method == BOOT_HTTP ? &vendor->http_switches : &vendor->pxe_switches);
    }
    return settings;
}

/* NULL unless the name is that of another setting of a device with this prefix. */
static char *switch_of(const char *name, const char *prefix, const char *enabled)
{
    if (!prefix || !g_str_has_prefix(name, prefix) || !g_ascii_isdigit(name[strlen(prefix)]))
        return NULL;
    size_t length = strlen(prefix) + strspn(name + strlen(prefix), "0123456789");
    if (same(name + length, enabled))
        return NULL;
    return g_strdup_printf("%.*s%s", (int)length, name, enabled);
}

char *boot_device_switch(const char *name)
{
    for (const Vendor *vendor = vendors; vendor->name; vendor++) {
        const BootDevices *devices = &vendor->boot_devices;
        char *found = switch_of(name, devices->pxe, devices->enabled);
        if (!found)
            found = switch_of(name, devices->http, devices->enabled);
        if (found)
            return found;
    }
    return NULL;
}
