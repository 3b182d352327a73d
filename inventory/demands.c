#include "inventory/demands.h"

#include "inventory/describe.h"
#include "inventory/own_checks.h"

#include <fnmatch.h>

/* For each check: the findings that compare the host with the site file, and the keys that they compare. */
static const struct {
    const char *check, *codes;
    const char *keys[6];
} demands[] = {
    {"identity", "*", {"serial", "bmc/address"}},
    {"ssh", "*", {"address", "bmc/address"}},
    {"bmc", "@(drive|cpu|dimm|gpu|nic|firmware|no-link)", {"expect", "root_disk", "boot/port"}},
    {"disks", "@(wrong-root|missing|full)", {"root_disk", "expect/disks", "expect/storage"}},
    {"pcie", "@(missing|narrow|slow|acs)", {"expect/pcie", "expect/infiniband/gpudirect"}},
    {"cabling", "*", {"cables", "link", "boot/port"}},
    {"fabric", "@(miswired|missing-link|slow-link)", {"cables", "expect/infiniband"}},
    {"gpu", "@(missing|extra|ecc-off|narrow|slow-link|driver|vbios)", {"expect/gpus", "expect/pcie"}},
    {"nvlink", "down", {"expect/gpus/nvlinks"}},
    {"infiniband", "@(missing|down|slow|firmware|gpudirect)", {"expect/infiniband"}},
    {"cpu", "*", {"expect/cpu"}},
    {"memory", "*", {"expect/memory"}},
    {"zfs", "@(missing|members)", {"expect/zfs"}},
    {"software", "*", {"expect/software"}},
    {"load", "slow", {"expect/load"}},
};

static int row_of(const char *check)
{
    for (size_t i = 0; i < G_N_ELEMENTS(demands); i++)
        if (same(demands[i].check, check))
            return (int)i;
    return -1;
}

static void add_cables(GString *text, const Host *host)
{
    for (guint i = 0; host->plugs && i < host->plugs->len; i++) {
        const Plug *plug = &g_array_index(host->plugs, Plug, i);
        g_string_append_printf(text, "%s %s %s\n", plug->near->port, plug->far->device, plug->far->port);
    }
}

/* 0 for a check that nothing is demanded of. */
static json_int_t digest(const Host *host, const char *check)
{
    const OwnCheck *own = own_check_find(host, check);
    int row = row_of(check);
    g_autoptr(GString) text = g_string_new(own ? own->script : NULL);
    g_autoptr(json_t) planned = row < 0 ? NULL : host_describe(host);
    for (const char *const *key = row < 0 ? NULL : demands[row].keys; key && *key; key++) {
        const json_t *value = json_at(planned, *key);
        g_autofree char *spelt =
            value ? json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS) : NULL;
        if (spelt)
            g_string_append_printf(text, "%s=%s\n", *key, spelt);
        if (same(*key, "cables"))
            add_cables(text, host);
    }
    return text->len ? g_str_hash(text->str) : 0;
}

/* The key "" shows that the host has passed anything at all. */
void demands_note_pass(const Host *host, json_t *passed, const char *check)
{
    json_int_t now = digest(host, check);
    json_object_set_new(passed, "", json_integer(0));
    if (now)
        json_object_set_new(passed, check, json_integer(now));
    else
        json_object_del(passed, check);
}

bool demands_have_changed(const Host *host, const json_t *passed, const char *code)
{
    g_autofree char *check = g_strndup(code, strcspn(code, "."));
    int row = row_of(check);
    if (json_object_size(passed) == 0 || !code[strlen(check)])
        return false;
    if (row >= 0 && fnmatch(demands[row].codes, code + strlen(check) + 1, FNM_EXTMATCH) != 0)
        return false;
    return digest(host, check) != json_integer_value(json_object_get(passed, check));
}
