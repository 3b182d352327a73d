/* What NVIDIA's tools and the kernel's log say on a simulated machine. */
#include "vm-lab/machine.h"
#include "vm-lab/platform.h"

const Fault gpu_faults[] = {
    {"ecc-errors", .meaning = "the last GPU has uncorrected ECC errors"},
    {"remap-pending", .meaning = "the last GPU has a row remapping pending"},
    {"power-brake", .meaning = "the last GPU is slowed by the power brake"},
    {"unbound-gpu", .meaning = "the last GPU is on the bus, and the driver does not list it"},
    {"nvlink-down", .meaning = "the last GPU's first NVLink is inactive"},
    {"no-fabric-manager", .meaning = "nvidia-fabricmanager has failed"},
    {"xid", "NUMBER", "the kernel has logged this Xid of the last GPU", .pattern = "[0-9]{1,3}"},
    {"ib-down", .meaning = "the first InfiniBand port has no link"},
    {"ib-slow", .meaning = "the first InfiniBand port runs at half its width"},
    {"ib-flaps", .meaning = "the first InfiniBand port drops between any two readings"},
    {"no-peermem", .meaning = "nvidia_peermem is not loaded"},
    {0},
};

char *platform_version(const Machine *machine, const char *path, const char *usual)
{
    const json_t *value = json_at(machine->platform, path);
    const char *text = json_string_value(json_is_array(value) ? json_array_get(value, 0) : value);
    return g_strdelimit(g_strdup(text ? text : usual), "*?", '0');
}

typedef struct {
    const Machine *machine;
    const Card *card;
    guint number, bus;
} Gpu;

static const char *fault_of(const Gpu *gpu, const char *name)
{
    return gpu->card == machine_last_gpu(gpu->machine) ? machine_fault(gpu->machine, name) : NULL;
}

/* Gives the number of GPUs that the driver lists. */
static guint each_gpu(const Machine *machine, GString *text, void (*print)(const Gpu *gpu, GString *text))
{
    guint count = 0;
    FOR_EACH (const Card, card, machine->cards) {
        Gpu gpu = {machine, card, count, 0x13 + 4 * card_i};
        if (!card_is_gpu(card) || !machine_has_card(machine, card) || fault_of(&gpu, "unbound-gpu"))
            continue;
        print(&gpu, text);
        count++;
    }
    return count;
}

static void print_report(const Gpu *gpu, GString *xml)
{
    g_autofree char *vbios = platform_version(gpu->machine, "gpus/vbios", "96.00.74.00.01"),
                    *id = g_ascii_strup(gpu->card->id, -1);
    const char *braked = fault_of(gpu, "power-brake") ? "Active" : "Not Active";
    bool managed = !machine_fault(gpu->machine, "no-fabric-manager");
    g_autofree char *element = g_markup_printf_escaped(
        "<gpu id=\"00000000:%02X:00.0\">\n<product_name>NVIDIA H100 80GB "
        "HBM3</product_name>\n<vbios_version>%s</vbios_version>\n"
        "<pci><pci_device_id>%s%.4s</pci_device_id><pci_gpu_link_info>"
        "<pcie_gen><max_link_gen>5</max_link_gen><current_link_gen>5</current_link_gen></pcie_gen>"
        "<link_widths><max_link_width>%dx</max_link_width><current_link_width>%dx</current_link_width></"
        "link_widths></pci_gpu_link_info></pci>\n"
        "<clocks_event_reasons><clocks_event_reason_hw_slowdown>%s</clocks_event_reason_hw_slowdown>"
        "<clocks_event_reason_hw_power_brake_slowdown>%s</clocks_event_reason_hw_power_brake_slowdown></"
        "clocks_event_reasons>\n"
        "<ecc_mode><current_ecc>Enabled</current_ecc><pending_ecc>Enabled</pending_ecc></ecc_mode>\n"
        "<ecc_errors><volatile><dram_correctable>0</dram_correctable><dram_uncorrectable>%d</"
        "dram_uncorrectable></volatile></ecc_errors>\n"
        "<remapped_rows><remapped_row_pending>%s</remapped_row_pending><remapped_row_failure>No</"
        "remapped_row_failure></remapped_rows>\n"
        "<fabric><state>%s</state><status>%s</status></fabric>\n</gpu>\n",
        gpu->bus, vbios, id + 5, id, gpu->card->width, gpu->card->width, braked, braked,
        fault_of(gpu, "ecc-errors") ? 2 : 0, fault_of(gpu, "remap-pending") ? "Yes" : "No",
        managed ? "Completed" : "In Progress", managed ? "Success" : "N/A");
    g_string_append(xml, element);
}

static void print_heading(const Gpu *gpu, GString *text)
{
    g_string_append_printf(text, "GPU %u: NVIDIA H100 80GB HBM3 (UUID: GPU-%08x-0000-4000-8000-%012x)\n",
                           gpu->number, gpu->machine->index, gpu->bus);
}

static void print_links(const Gpu *gpu, GString *text)
{
    int count = json_at(gpu->machine->platform, "gpus/nvlinks")
                    ? (int)MIN(json_quantity(gpu->machine->platform, "gpus/nvlinks"), 64)
                    : 18;
    print_heading(gpu, text);
    for (int link = 0; link < count; link++)
        g_string_append_printf(text, "\t Link %d: %s\n", link,
                               link == 0 && fault_of(gpu, "nvlink-down") ? "<inactive>" : "26.562 GB/s");
}

static void print_sample(const Gpu *gpu, GString *text)
{
    g_string_append_printf(text, "00000000:%02X:00.0, 0x%016x, 5, 5, 100 %%\n", gpu->bus,
                           fault_of(gpu, "power-brake") ? 0x88 : 0x4);
}

static void print_xid(const Gpu *gpu, GString *text)
{
    if (fault_of(gpu, "xid"))
        g_string_append_printf(text, "[   92.250000] NVRM: Xid (PCI:0000:%02x:00): %s, pid=0, simulated\n",
                               gpu->bus, fault_of(gpu, "xid"));
}

/* NULL without a GPU, as nvidia-smi is then not installed. */
static char *list(const Machine *machine, const char *before, void (*print)(const Gpu *gpu, GString *text),
                  const char *after)
{
    GString *text = g_string_new(before);
    bool any = each_gpu(machine, text, print);
    return g_string_free(g_string_append(text, after), !any);
}

static char *report(const Machine *machine)
{
    g_autoptr(GString) gpus = g_string_new(NULL);
    guint count = each_gpu(machine, gpus, print_report);
    g_autofree char *version = platform_version(machine, "gpus/driver", "550.90.07"),
                    *driver = g_markup_escape_text(version, -1);
    return count ? g_strdup_printf(
                       "<?xml version=\"1.0\" ?>\n<nvidia_smi_log>\n<driver_version>%s</driver_version>\n"
                       "<attached_gpus>%u</attached_gpus>\n%s</nvidia_smi_log>\n",
                       driver, count, gpus->str)
                 : NULL;
}

static char *kernel_log(const Machine *machine)
{
    GString *text = g_string_new("[    0.000000] Linux version 5.15.0\n[    9.500000] nvme nvme0: Shutdown "
                                 "timeout set to 8 seconds\n");
    each_gpu(machine, text, print_xid);
    return g_string_free(text, FALSE);
}

static char *nccl(const Machine *machine)
{
    GString *text = g_string_new(NULL);
    double busbw = MAX(470, 1.05 * json_quantity(machine->platform, "load/busbw")) /
                   (machine_fault(machine, "nvlink-down") ? 2 : 1);
    int ranks = json_at(machine->platform, "load/ranks")
                    ? (int)MIN(json_quantity(machine->platform, "load/ranks"), 4096)
                    : 8;
    for (int rank = 0; rank < ranks; rank++)
        g_string_append_printf(text, "#  Rank %2d Group  0 Pid 900 on %s device %2d\n", rank, machine->name,
                               rank);
    g_string_append_printf(
        text,
        "#  size  count  type  redop  root  time  algbw  busbw #wrong\n"
        "  8589934592  2147483648  float  sum  -1  32000  %.2f  %.2f  0\n# Out of bounds values : 0 OK\n",
        busbw / 1.75, busbw);
    return g_string_free(text, FALSE);
}

static char *dcgm(const Machine *machine)
{
    return g_strdup_printf(
        "{\"DCGM GPU Diagnostic\": {\"test_categories\": [{\"category\": \"Hardware\", \"tests\": "
        "[{\"name\": \"GPU Memory\", \"results\": [{\"gpu_id\": \"0\", \"status\": \"%s\"}]}]}]}}\n",
        machine_fault(machine, "ecc-errors") ? "Fail" : "Pass");
}

char *answers_gpu(const Machine *machine, const char *file, G_GNUC_UNUSED int *status)
{
    if (same(file, "fabric-manager.txt"))
        return g_strdup_printf("service=%s\nnvswitches=%d\n",
                               machine_fault(machine, "no-fabric-manager") ? "failed" : "active",
                               machine_last_gpu(machine) ? 4 : 0);
    if (same(file, "load-gpus.csv"))
        return list(machine,
                    "pci.bus_id, clocks_event_reasons.active, pcie.link.gen.current, pcie.link.gen.max, "
                    "utilization.gpu [%]\n",
                    print_sample, "");
    return same(file, "nvidia-smi.xml")        ? report(machine)
           : same(file, "nvlink.txt")          ? list(machine, "", print_links, "")
           : same(file, "counters-nvlink.txt") ? list(machine, "", print_heading, "end\n")
           : same(file, "dmesg.txt")           ? kernel_log(machine)
           : same(file, "nccl.txt")            ? nccl(machine)
           : same(file, "dcgmi.json")          ? dcgm(machine)
                                               : answers_infiniband(machine, file);
}
