/* What identical hosts share. It comes from system.txt and pci.txt, which every probe makes. */
#include "base/text.h"
#include "validate/host_side.h"
#include "validate/parse/nvidia_smi.h"
#include "validate/parse/pci.h"
#include "validate/parse/printout.h"

#define CPU_MODEL "/cpuinfo:model name\\s*:(.+)$"

static const struct {
    const char *trait, *pattern;
} texts[] = {
    {"kernel", "/osrelease:(.+)$"},
    {"os", "/os-release:PRETTY_NAME=[\"']?([^\"'\\n]+)"},
    {"bios", "/bios_version:(.*\\S)"},
    {"cpu", CPU_MODEL},
};

/* Bus numbers move with the BIOS version and speeds with the load, so the digest is of each card's id and
 * width, and the ids of the bridges above it. */
static char *pcie_layout(json_t *tree)
{
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    int counts[PCI_KINDS] = {0};
    const char *path;
    json_t *files;
    json_object_foreach (tree, path, files) {
        PciKind kind = pci_kind(tree, path);
        if (kind == PCI_OTHER)
            continue;
        counts[kind]++;
        GString *place = g_string_new(NULL);
        g_autoptr(GPtrArray) chain = pci_chain(path);
        FOR_EACH (const char, step, chain) {
            g_autofree char *id = pci_id(tree, step);
            g_string_append_printf(place, "%s x%d ", id ? id : "?",
                                   pci_width(tree, step, "current_link_width"));
        }
        g_ptr_array_add(places, g_string_free(place, FALSE));
    }
    g_ptr_array_sort(places, text_compare);
    g_ptr_array_add(places, NULL);
    g_autofree char *all = g_strjoinv("\n", (char **)places->pdata);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, all, -1);
    return g_strdup_printf("%d GPU, %d NVSwitch, %d NIC, %d NVMe (%.6s)", counts[PCI_GPU],
                           counts[PCI_NVSWITCH], counts[PCI_FAST_NIC], counts[PCI_NVME], digest);
}

void host_traits(const Snapshot *snapshot, json_t *traits)
{
    const char *system = printout_read(snapshot, "system.txt", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        json_give(traits, texts[i].trait, printout_find(system, texts[i].pattern));
    g_autofree char *online = printout_find(system, "/cpu/online:(.+)$");
    if (online)
        json_give(traits, "threads", g_strdup_printf("%d", printout_count_ranges(online)));
    double total = 1024 * printout_number(system, "MemTotal: *(\\d+) kB");
    if (total > 0)
        json_give(traits, "memory",
                  memory_fitted(total, printout_number(system, "/kexec_crash_size:(\\d+)")));
    g_autoptr(json_t) tree = sysfs_read(snapshot, "pci.txt", NULL);
    if (tree)
        json_give(traits, "pcie", pcie_layout(tree));
}

char *host_kind(const Snapshot *snapshot)
{
    const char *system = printout_read(snapshot, "system.txt", NULL), *path;
    g_autofree char *model = printout_find(system, "/product_name:(.*\\S)"),
                    *cpu = printout_find(system, CPU_MODEL), *gpu = NULL;
    g_autoptr(json_t) tree = sysfs_read(snapshot, "pci.txt", NULL);
    json_t *files;
    json_object_foreach (tree, path, files)
        if (!gpu && pci_kind(tree, path) == PCI_GPU)
            gpu = pci_id(tree, path);
    g_autoptr(json_t) report = tree ? NULL : smi_read(snapshot, NULL);
    if (report)
        gpu = json_dup_trimmed(json_array_get(json_at(report, "gpus"), 0), "product_name");
    if (!model && !cpu && !gpu)
        return NULL;
    return g_strjoin("|", model ? model : "", cpu ? cpu : "", gpu ? gpu : "", NULL);
}

gint64 memory_count_gib(const Snapshot *snapshot)
{
    const char *system = printout_read(snapshot, "system.txt", NULL);
    double total = 1024 * printout_number(system, "MemTotal: *(\\d+) kB");
    if (total <= 0)
        return -1;
    return (gint64)(total + printout_number(system, "/kexec_crash_size:(\\d+)")) >> 30;
}
