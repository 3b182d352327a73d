#include "validate/checks/gpu_profile.h"

#include "base/text.h"
#include "validate/parse/line_form.h"
#include "validate/parse/pci.h"

bool profile_has_gpus(const Host *host)
{
    const json_t *gpus = json_at(host->expect.keys, "gpus");
    return gpus && (!json_at(gpus, "count") || json_int(gpus, "count") > 0);
}

const PcieExpect *profile_pcie(const Host *host, const char *id)
{
    FOR_EACH (const PcieExpect, device, host->expect.pcie)
        if (same_nocase(device->id, id))
            return device;
    return NULL;
}

NvidiaCount pci_count_nvidia(json_t *tree)
{
    NvidiaCount count = {0};
    const char *path;
    json_t *files;
    json_object_foreach (tree, path, files) {
        const char *class = json_text(files, "class"), *device = json_text(files, "device");
        if (!same_nocase(json_text(files, "vendor"), "0x10de") || !pci_is_card(tree, path))
            continue;
        if (class ? g_str_has_prefix(class, "0x0680") : text_matches(device, "^0x(" NVSWITCH_DEVICES ")$")) {
            count.nvswitches++;
        } else if (!class || g_str_has_prefix(class, "0x0300") || g_str_has_prefix(class, "0x0302")) {
            count.gpus++;
            count.set_aside += pci_is_set_aside(tree, path);
        }
    }
    return count;
}

char *pci_id_at(json_t *tree, const char *address)
{
    const char *path;
    json_t *files;
    json_object_foreach (tree, path, files)
        if (g_str_has_suffix(path, address) && json_text(files, "vendor") && json_text(files, "device"))
            return pci_id(tree, path);
    return NULL;
}

char *pci_address_from_nvidia(const char *text)
{
    g_autoptr(GRegex) form =
        line_form_new("([[:xdigit:]]{4,8})(:[[:xdigit:]]{2}:[[:xdigit:]]{2})(\\.[0-7])?");
    g_auto(GStrv) parts = line_form_match(form, text ? text : "");
    if (!parts)
        return NULL;
    g_autofree char *address = g_strdup_printf("%04x%s%s", (guint)g_ascii_strtoull(parts[1], NULL, 16),
                                               parts[2], *parts[3] ? parts[3] : ".0");
    return g_ascii_strdown(address, -1);
}
