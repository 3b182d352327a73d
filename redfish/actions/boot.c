#include "redfish/actions/boot.h"

#include "base/text.h"
#include "redfish/client/tree.h"

#define TARGET "Boot/BootSourceOverrideTarget"
#define DELL_BOOT_DEVICES 16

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
        return false; /* the first refusal is the one that tells */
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

/* A Dell boots only from the ports that are set as numbered PXE or HTTP devices. */
static const char *dell_setting(const json_t *attributes, const char *kind, int device, const char *name)
{
    g_autofree char *key = g_strdup_printf("%sDev%d%s", kind, device, name);
    return json_text(attributes, key);
}

static void add_dell_device(json_t *settings, const json_t *attributes, const char *kind, const char *port_id)
{
    int device = 1;
    for (int other = DELL_BOOT_DEVICES; other > 0; other--)
        if (same(dell_setting(attributes, kind, other, "EnDis"), "Enabled") &&
            same(dell_setting(attributes, kind, other, "Interface"), port_id))
            device = other;
    /* A stored URI would be used in place of the one that DHCP offers. */
    const char *values[][2] = {
        {"EnDis", "Enabled"}, {"Interface", port_id}, {"Protocol", "IPv4"}, {"Uri", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        g_autofree char *key = g_strdup_printf("%sDev%d%s", kind, device, values[i][0]);
        if (json_object_get(attributes, key))
            json_put(settings, key, values[i][1]);
    }
}

/* The others have switches for all ports. Lenovo puts a prefix on the name, and Supermicro a suffix. */
static const struct {
    const char *pattern, *on;
    bool for_pxe, for_http;
} switches[] = {
    {"^(NetworkStackSettings_)?NetworkStack(_[0-9A-F]{4})?$", "Enabled", true, true},
    {"^(NetworkStackSettings_)?IPv4PXE(Support)?(_[0-9A-F]{4})?$", "Enabled", true, false},
    {"^(NetworkStackSettings_)?IPv4HTTP(Support)?(_[0-9A-F]{4})?$", "Enabled", false, true},
    {"^HttpSupport$", "Auto", false, true},
};

json_t *boot_device_settings(const json_t *attributes, const char *port_id, BootMethod method)
{
    json_t *settings = json_object(), *value;
    const char *name;
    add_dell_device(settings, attributes, method == BOOT_HTTP ? "Http" : "Pxe", port_id);
    json_object_foreach ((json_t *)attributes, name, value)
        for (size_t i = 0; same(json_string_value(value), "Disabled") && i < G_N_ELEMENTS(switches); i++)
            if ((method == BOOT_HTTP ? switches[i].for_http : switches[i].for_pxe) &&
                text_matches(name, switches[i].pattern))
                json_put(settings, name, switches[i].on);
    return settings;
}
