/* nvidia-smi, the fabric manager and the kernel's log of a simulated machine. GPU faults strike the last GPU.
 */
#include "vm-lab/tools/gpu.h"

#include "base/clock.h"
#include "base/text.h"
#include "vm-lab/machine/machine.h"

#define USUAL_NVLINKS 18
#define LOWEST_WATTS 200

typedef struct {
    const char *id, *name, *driver, *vbios, *link_speed;
    int watts;
    bool nvlink5; /* with its own counters, and with NVSwitches that are not on the PCI bus */
} Model;

/* The last row stands for any other card. */
static const Model models[] = {
    {"10de:2901", "NVIDIA B200", "590.48.01", "97.00.9A.00.0F", "53.125 GB/s", 1000, true},
    {NULL, "NVIDIA H100 80GB HBM3", "570.124.06", "96.00.99.00.0D", "26.562 GB/s", 700, false},
};

const Fault gpu_faults[] = {
    {"gpu-ecc", NULL, "the last GPU has uncorrected ECC errors (simulated only)", .apply = simulated_only},
    {"gpu-remap", NULL, "the last GPU has a row remapping pending (simulated only)", .apply = simulated_only},
    {"gpu-throttled", NULL, "the last GPU's power brake is on (simulated only)", .apply = simulated_only},
    {"gpu-unrepairable", NULL, "the last GPU has memory that cannot be repaired (simulated only)",
     .apply = simulated_only},
    {"gpu-power-capped", NULL, "the last GPU's power limit is 200 W (simulated only)",
     .apply = simulated_only},
    {"gpu-busy", NULL, "a process computes on every GPU (simulated only)", .apply = simulated_only},
    {"gpu-driver", NULL, "the NVIDIA driver is of another version (simulated only)", .apply = simulated_only},
    {"nvlink-down", NULL, "the last GPU's first NVLink is inactive (simulated only)",
     .apply = simulated_only},
    {"fabric-manager-down", NULL, "the fabric manager has failed (simulated only)", .apply = simulated_only},
    {"fabric-unhealthy", NULL, "the last GPU has an unhealthy NVLink route (simulated only)",
     .apply = simulated_only},
    {"nvlink-recoveries", NULL, "the last GPU's first NVLink keeps recovering (simulated only)",
     .apply = simulated_only},
    {"ib-down", NULL, "the last InfiniBand port has no link (simulated only)", .apply = simulated_only},
    {"ib-slow", NULL, "the last InfiniBand port runs on half its lanes (simulated only)",
     .apply = simulated_only},
    {"ib-errors", NULL, "the last InfiniBand port gathers symbol errors (simulated only)",
     .apply = simulated_only},
    {"ib-busy", NULL, "the InfiniBand ports send at 400 Gb/s, as under a load (simulated only)",
     .apply = simulated_only},
    {"optics-hot", NULL, "the last adapter's module is at 78 C (simulated only)", .apply = simulated_only},
    {"optics-dim", NULL, "a lane of the last adapter's module gets too little light (simulated only)",
     .apply = simulated_only},
    {"roce-no-pfc", NULL, "the last RoCE port has no flow control (simulated only)", .apply = simulated_only},
    {"roce-loss", NULL, "the last RoCE port keeps losing packets (simulated only)", .apply = simulated_only},
    {"no-peermem", NULL, "nvidia_peermem is not loaded (simulated only)", .apply = simulated_only},
    {"no-dcgm", NULL, "DCGM is not installed (simulated only)", .apply = simulated_only},
    {"gpu-fails-under-load", NULL, "the last GPU fails DCGM's diagnostics (simulated only)",
     .apply = simulated_only},
    {"xid", "CODE", "the kernel's log has this Xid (simulated only)", simulated_only, "[1-9][0-9]{0,2}"},
    {0},
};

GArray *simulated_gpus(const Machine *machine)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(guint));
    FOR_EACH (const Card, card, machine->cards)
        if (card_is_gpu(card) && machine_has_card(machine, card))
            g_array_append_val(numbers, card_i);
    return numbers;
}

static const Model *model_of(const Machine *machine)
{
    const Card *gpu = machine_last_gpu(machine);
    const Model *model = models;
    while (model->id && !(gpu && same(gpu->id, model->id)))
        model++;
    return model;
}

const char *simulated_gpu_name(const Machine *machine)
{
    return model_of(machine)->name;
}

char *platform_version(const Machine *machine, const char *key, const char *usual)
{
    const json_t *allowed = json_at(machine->platform, key);
    const char *first = json_string_value(json_is_array(allowed) ? json_array_get(allowed, 0) : allowed);
    return g_strdelimit(g_strdup(first ? first : usual), "*?", '0');
}

static bool strikes(const Machine *machine, const char *fault, const GArray *gpus, guint index)
{
    return index + 1 == gpus->len && machine_fault(machine, fault);
}

/* Those on the PCI bus. An eight-GPU baseboard has four, whether or not the lab's file lists them. */
static guint count_nvswitches(const Machine *machine, const GArray *gpus)
{
    if (model_of(machine)->nvlink5)
        return 0;
    guint count = 0;
    FOR_EACH (const Card, card, machine->cards)
        count += g_str_has_prefix(card->id, "10de:") && !card_is_gpu(card);
    return count || gpus->len < 8 ? count : 4;
}

static bool is_switched(const Machine *machine, const GArray *gpus)
{
    return model_of(machine)->nvlink5 || count_nvswitches(machine, gpus);
}

static void add_link(GString *xml, const Card *card)
{
    g_autofree char *id = g_ascii_strup(card->id, -1);
    int generation = card->speed > 32 ? 6 : card->speed > 16 ? 5 : card->speed > 8 ? 4 : 3;
    g_string_append_printf(
        xml,
        "<pci><pci_device_id>%s%.4s</pci_device_id><pci_gpu_link_info>\n"
        "<pcie_gen><max_link_gen>%d</max_link_gen><current_link_gen>%d</current_link_gen></pcie_gen>\n"
        "<link_widths><max_link_width>%dx</max_link_width>"
        "<current_link_width>%dx</current_link_width></link_widths>\n</pci_gpu_link_info></pci>\n",
        id + 5, id, generation, generation, card->width, card->width);
}

static void add_reasons(GString *xml, bool braked)
{
    g_string_append(xml, "<clocks_event_reasons>\n");
    for (const char *const *reason = WORDS("gpu_idle", "sw_power_cap", "hw_slowdown", "hw_thermal_slowdown",
                                           "hw_power_brake_slowdown", "sw_thermal_slowdown");
         *reason; reason++) {
        bool active = same(*reason, "gpu_idle") ||
                      (braked && (same(*reason, "hw_slowdown") || strstr(*reason, "brake")));
        g_string_append_printf(xml, "<clocks_event_reason_%s>%s</clocks_event_reason_%s>\n", *reason,
                               active ? "Active" : "Not Active", *reason);
    }
    g_string_append(xml, "</clocks_event_reasons>\n");
}

/* The H100's driver is too old to tell of repairs, unless that fault is asked for. */
static void add_memory(GString *xml, const Machine *machine, const GArray *gpus, guint index)
{
    bool pending = strikes(machine, "gpu-remap", gpus, index),
         unrepairable = strikes(machine, "gpu-unrepairable", gpus, index);
    g_string_append_printf(
        xml,
        "<ecc_mode><current_ecc>Enabled</current_ecc><pending_ecc>Enabled</pending_ecc></ecc_mode>\n"
        "<ecc_errors><volatile><sram_uncorrectable_parity>0</sram_uncorrectable_parity>"
        "<dram_correctable>3</dram_correctable><dram_uncorrectable>%d</dram_uncorrectable></volatile>\n",
        strikes(machine, "gpu-ecc", gpus, index) ? 2 : 0);
    if (model_of(machine)->nvlink5 || unrepairable)
        g_string_append_printf(xml,
                               "<channel_repair_pending>No</channel_repair_pending>\n"
                               "<tpc_repair_pending>No</tpc_repair_pending>\n"
                               "<unrepairable_memory>%s</unrepairable_memory>\n",
                               unrepairable ? "Yes" : "No");
    g_string_append_printf(
        xml,
        "</ecc_errors>\n"
        "<remapped_rows><remapped_row_corr>0</remapped_row_corr><remapped_row_unc>%d</remapped_row_unc>\n"
        "<remapped_row_pending>%s</remapped_row_pending><remapped_row_failure>No</remapped_row_failure>"
        "</remapped_rows>\n",
        pending, pending ? "Yes" : "No");
}

static void add_power(GString *xml, int usual, bool capped)
{
    int limit = capped ? LOWEST_WATTS : usual;
    g_string_append_printf(xml,
                           "<gpu_power_readings><current_power_limit>%d.00 W</current_power_limit>\n"
                           "<requested_power_limit>%d.00 W</requested_power_limit>\n"
                           "<default_power_limit>%d.00 W</default_power_limit></gpu_power_readings>\n",
                           limit, limit, usual);
}

/* A healthy HGX board gives no more than a summary, and before NVLink 5 not even that. */
static void add_fabric(GString *xml, const Machine *machine, const GArray *gpus, guint index)
{
    const char *state = "N/A", *status = "N/A", *summary = "N/A", *route = "N/A";
    if (is_switched(machine, gpus) && machine_fault(machine, "fabric-manager-down")) {
        state = "In Progress";
    } else if (is_switched(machine, gpus)) {
        state = "Completed";
        status = "Success";
        summary = model_of(machine)->nvlink5 ? "Healthy" : "N/A";
    }
    if (strikes(machine, "fabric-unhealthy", gpus, index)) {
        summary = "Unhealthy";
        route = "True";
    }
    g_string_append_printf(xml,
                           "<fabric><state>%s</state><status>%s</status>\n"
                           "<health><summary>%s</summary><bandwidth>N/A</bandwidth>\n"
                           "<route_recovery_in_progress>N/A</route_recovery_in_progress>\n"
                           "<route_unhealthy>%s</route_unhealthy>\n"
                           "<access_timeout_recovery>N/A</access_timeout_recovery></health></fabric>\n",
                           state, status, summary, route);
}

static char *full_report(const Machine *machine, const GArray *gpus)
{
    const Model *model = model_of(machine);
    g_autofree char *driver = platform_version(machine, "gpus/driver", model->driver),
                    *vbios = platform_version(machine, "gpus/vbios", model->vbios),
                    *safe_driver = g_markup_escape_text(driver, -1),
                    *safe_vbios = g_markup_escape_text(vbios, -1);
    GString *xml =
        g_string_new("<?xml version=\"1.0\" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM \"nvsmi_device_v12.dtd\">\n");
    g_string_append_printf(
        xml, "<nvidia_smi_log>\n<driver_version>%s</driver_version>\n<attached_gpus>%u</attached_gpus>\n",
        machine_fault(machine, "gpu-driver") ? "525.60.13" : safe_driver, gpus->len);
    for (guint i = 0; i < gpus->len; i++) {
        guint number = g_array_index(gpus, guint, i);
        g_string_append_printf(
            xml,
            "<gpu id=\"00000000:%02X:00.0\">\n<product_name>%s</product_name>\n"
            "<vbios_version>%s</vbios_version>\n<gpu_recovery_action>None</gpu_recovery_action>\n",
            card_bus(number), model->name, safe_vbios);
        g_string_append_printf(xml, "<serial>165%02d%05u%03u</serial>\n",
                               ((Card *)machine->cards->pdata[number])->generation, machine->index, number);
        add_link(xml, machine->cards->pdata[number]);
        add_reasons(xml, strikes(machine, "gpu-throttled", gpus, i));
        add_memory(xml, machine, gpus, i);
        add_power(xml, model->watts, strikes(machine, "gpu-power-capped", gpus, i));
        add_fabric(xml, machine, gpus, i);
        g_string_append(xml, "</gpu>\n");
    }
    g_string_append(xml, "</nvidia_smi_log>\n");
    return g_string_free(xml, FALSE);
}

static void add_heading(GString *text, const Machine *machine, const GArray *gpus, guint index)
{
    g_string_append_printf(text, "GPU %u: %s (UUID: GPU-%08x-0000-4000-8000-%012x)\n", index,
                           model_of(machine)->name, machine->index, g_array_index(gpus, guint, index));
}

static char *link_status(const Machine *machine, const GArray *gpus)
{
    GString *text = g_string_new(NULL);
    int planned = (int)CLAMP(json_quantity(machine->platform, "gpus/nvlinks"), 0, 1024);
    for (guint i = 0; i < gpus->len; i++) {
        add_heading(text, machine, gpus, i);
        for (int link = 0; link < (planned ? planned : USUAL_NVLINKS); link++)
            g_string_append_printf(text, "\t Link %d: %s\n", link,
                                   link == 0 && strikes(machine, "nvlink-down", gpus, i)
                                       ? "<inactive>"
                                       : model_of(machine)->link_speed);
    }
    return g_string_free(text, FALSE);
}

/* As the probe leaves them: only the error counters above zero. */
static char *link_errors(const Machine *machine, const GArray *gpus)
{
    GString *text = g_string_new(NULL);
    const char *const *counters = model_of(machine)->nvlink5
                                      ? WORDS("Link recovery successful events", "Total link recovery events")
                                      : WORDS("Recovery Errors");
    double recoveries = 10000 * clock_now();
    for (guint i = 0; i < gpus->len; i++) {
        add_heading(text, machine, gpus, i);
        if (strikes(machine, "nvlink-recoveries", gpus, i))
            for (const char *const *counter = counters; *counter; counter++)
                g_string_append_printf(text, "\t Link 0: %s: %.0f\n", *counter, recoveries);
    }
    return g_string_free(g_string_append(text, "end\n"), FALSE);
}

static char *fabric_manager(const Machine *machine, const GArray *gpus)
{
    const char *state = machine_fault(machine, "fabric-manager-down") ? "failed" : "active";
    return g_strdup_printf("service=%s\nnvswitches=%u\n", is_switched(machine, gpus) ? state : "inactive",
                           count_nvswitches(machine, gpus));
}

/* Any of AMD's cards are healthy, and in one hive. */
static char *amdgpu_files(const Machine *machine, G_GNUC_UNUSED const GArray *gpus)
{
    GString *text = g_string_new("begin\n");
    FOR_EACH (const Card, card, machine->cards) {
        if (!g_str_has_prefix(card->id, "1002:") || !machine_has_card(machine, card))
            continue;
        g_autofree char *device = g_strconcat("device:0x", card->id + strlen("1002:"), NULL);
        for (const char *const *line = WORDS(device, "xgmi_hive_info/xgmi_hive_id:8142",
                                             "ras/umc_err_count:ue: 0", "ras/umc_err_count:ce: 3");
             *line; line++)
            g_string_append_printf(text, "/sys/bus/pci/drivers/amdgpu/0000:%02x:00.0/%s\n", card_bus(card_i),
                                   *line);
    }
    return g_string_free(g_string_append(text, "end\n"), FALSE);
}

static char *processes(const Machine *machine, const GArray *gpus)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; machine_fault(machine, "gpu-busy") && i < gpus->len; i++)
        g_string_append(text, "4242, /usr/bin/python3\n");
    return g_string_free(text, FALSE);
}

static const struct {
    const char *file;
    char *(*print)(const Machine *machine, const GArray *gpus);
    bool needs_gpu;
} tools[] = {
    {"gpu-processes.txt", processes, false},
    {"nvidia-smi.xml", full_report, true},
    {"nvlink.txt", link_status, true},
    {"counters-nvlink.txt", link_errors, true},
    {"fabric-manager.txt", fabric_manager, false},
    {"amdgpu.txt", amdgpu_files, false},
};

char *answers_gpu(const Machine *machine, const char *file, int *status)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        if (!same(file, tools[i].file))
            continue;
        g_autoptr(GArray) gpus = simulated_gpus(machine);
        if (gpus->len || !tools[i].needs_gpu)
            return tools[i].print(machine, gpus);
        *status = 6;
        return g_strdup("No devices were found\n");
    }
    char *text =
        same(file, "gpudirect.txt") ? answers_gpudirect(machine) : answers_modules_and_roce(machine, file);
    return text ? text : answers_gpu_load(machine, file);
}
