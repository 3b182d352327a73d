/* The modules and RoCE settings of a simulated machine's adapters. Faults strike the last. */
#include "base/clock.h"
#include "base/text.h"
#include "vm-lab/fabric/adapters.h"
#include "vm-lab/fabric/fabric.h"
#include "vm-lab/machine/machine.h"
#include "vm-lab/tools/gpu.h"
#include "vm-lab/tools/host.h"

/* An adapter that has a link. */
typedef struct {
    const Machine *machine;
    const char *name;
    guint index;
    bool is_last;
} Adapter;

static bool has_fault(const Adapter *adapter, const char *fault)
{
    return adapter->is_last && machine_fault(adapter->machine, fault);
}

static int platform_number(const Adapter *adapter, const char *path, int usual)
{
    const json_t *platform = adapter->machine->platform;
    return json_at(platform, path) ? (int)CLAMP(json_quantity(platform, path), 0, 1e6) : usual;
}

/* A part of what mlxlink prints as JSON. A sound link of this speed has raw errors. */
static void add_module(GString *text, const Adapter *adapter)
{
    const char *received = has_fault(adapter, "optics-dim") ? "1.910,2.044,-12.600,1.875 [-9.900..7.000]"
                                                            : "1.910,2.044,2.130,1.875 [-9.900..7.000]";
    g_autoptr(json_t) output = json_pack(
        "{s{s{s{ss ss} s{ss ss ss ss} s{ss ss ss}}} s{si ss}}", "result", "output", "Operational Info",
        "State", "Active", "Width", has_fault(adapter, "ib-slow") ? "2x" : "4x", "Module Info", "Identifier",
        "OSFP", "Temperature [C]", has_fault(adapter, "optics-hot") ? "78 [-10..80]" : "52 [-10..80]",
        "Rx Power Current [dBm]", received, "Tx Power Current [dBm]",
        "1.500,1.420,1.610,1.380 [-6.900..7.000]", "Physical Counters and BER Info", "Effective Physical BER",
        "15E-255", "Effective Physical Errors", "0", "Raw Physical BER", "3E-9", "status", "code", 0,
        "message", "success");
    g_autofree char *json = json_to_text(output);
    g_string_append_printf(text, "== %s mlxlink\n%s\n\n== status 0\n", adapter->name, json);
}

static void add_flow_control(GString *text, const Adapter *adapter)
{
    g_auto(GStrv) lossless = platform_texts(adapter->machine, "roce/pfc");
    g_autofree char *trust = platform_version(adapter->machine, "roce/trust", "dscp");
    g_string_append_printf(text, "== %s dcb-pfc\nprio-pfc", adapter->name);
    for (char priority[] = "0"; *priority < '8'; (*priority)++) {
        bool on = *lossless ? g_strv_contains((const char *const *)lossless, priority) : *priority == '3';
        g_string_append_printf(text, " %s:%s", priority,
                               on && !has_fault(adapter, "roce-no-pfc") ? "on" : "off");
    }
    g_string_append_printf(text, "\n\n== status 0\n== %s dcb-app\n", adapter->name);
    if (same_nocase(trust, "dscp"))
        g_string_append_printf(text, "dscp-prio %d:%s 48:6\n", platform_number(adapter, "roce/dscp", 26),
                               *lossless && g_ascii_isdigit(**lossless) ? *lossless : "3");
    g_string_append(text, "\n== status 0\n");
}

static void add_settings(GString *text, const Adapter *adapter)
{
    g_autofree char *interface = g_strdup_printf("rail%u", adapter->index);
    bool ipv6 = text_matches(json_text(adapter->machine->platform, "roce/ipv6"), "^(true|yes|on)$");
    int gid = platform_number(adapter, "roce/gid", 3);
    g_string_append_printf(text,
                           "== %s links\npci:0000:%02x:00.0\ninterface:%s\nnet/%s/mtu:%d\n== %s sysfs\n",
                           adapter->name, (0x40 + adapter->index) & 0xff, interface, interface,
                           platform_number(adapter, "roce/mtu", 9000), adapter->name);
    g_string_append_printf(text, "gids/%d:%s:%04x:%04x\ngid_attrs/types/%d:RoCE v2\ngid_attrs/ndevs/%d:%s\n",
                           gid, ipv6 ? "fd00:0000:0000:0000:0000:0000" : "0000:0000:0000:0000:0000:ffff",
                           0x0a80 + (adapter->index & 0x7f), (adapter->machine->index + 1) & 0xffff, gid, gid,
                           interface);
    for (int priority = 0; priority < 8; priority++)
        for (const char *const *role = WORDS("np", "rp"); *role; role++)
            g_string_append_printf(text, "/sys/class/net/%s/ecn/roce_%s/enable/%d:1\n", interface, *role,
                                   priority);
    g_string_append(text, "\n== status 2\n");
    add_flow_control(text, adapter);
}

static void add_counters(GString *text, const Adapter *adapter)
{
    g_string_append_printf(text, "== %s sysfs\nhw_counters/lifespan:10\n", adapter->name);
    if (has_fault(adapter, "roce-loss"))
        g_string_append_printf(text, "hw_counters/packet_seq_err:%.0f\n", 10000 * clock_now());
    g_string_append(text, "\n== status 0\n");
}

static const struct {
    const char *file;
    void (*add)(GString *text, const Adapter *adapter);
    bool needs_roce;
} tools[] = {
    {"optics.txt", add_module, false},
    {"roce.txt", add_settings, true},
    {"counters-roce.txt", add_counters, true},
};

char *answers_modules_and_roce(const Machine *machine, const char *file)
{
    size_t row = 0;
    while (row < G_N_ELEMENTS(tools) && !same(file, tools[row].file))
        row++;
    if (row == G_N_ELEMENTS(tools))
        return NULL;
    GString *text = g_string_new("begin\n");
    g_autoptr(GMutexLocker) locker = fabric_lock(machine->lab->fabric);
    const GPtrArray *devices = fabric_host(machine)->adapters;
    guint count = tools[row].needs_roce && !adapter_is_roce(machine) ? 0 : devices->len;
    for (guint i = 0; i < count; i++) {
        g_autofree char *name = adapter_name(machine, i);
        if (adapter_is_up(devices->pdata[i]))
            tools[row].add(text, &(Adapter){machine, name, i, i + 1 == count});
    }
    if (count == 0 && !tools[row].needs_roce && json_at(machine->platform, "optics"))
        add_module(text, &(Adapter){machine, "eno1", 0, true});
    return g_string_free(g_string_append(text, "end\n"), FALSE);
}
