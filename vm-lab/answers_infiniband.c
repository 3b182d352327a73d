/* A simulated machine's RDMA adapters in sysfs: as many as its platform says, or else one for each Mellanox
 * card. */
#include "vm-lab/machine.h"
#include "vm-lab/platform.h"

#define MAX_ADAPTERS 64

static char *adapter_path(const Machine *machine, guint number)
{
    const json_t *listed = json_at(machine->platform, "infiniband/devices");
    const char *name =
        json_string_value(json_is_array(listed) || number ? json_array_get(listed, number) : listed);
    return name ? g_strconcat("/sys/class/infiniband/", name, NULL)
                : g_strdup_printf("/sys/class/infiniband/mlx5_%u", number);
}

static guint count_adapters(const Machine *machine)
{
    guint cards = 0,
          planned = (guint)CLAMP(json_quantity(machine->platform, "infiniband/count"), 0, MAX_ADAPTERS);
    planned = planned ? planned : (guint)json_array_size(json_at(machine->platform, "infiniband/devices"));
    FOR_EACH (const Card, card, machine->cards)
        cards += g_str_has_prefix(card->id, "15b3:");
    return planned ? planned : cards ? cards : json_at(machine->platform, "infiniband") != NULL;
}

static void print_port(const Machine *machine, guint number, const char *path, GString *text)
{
    bool down = number == 0 && machine_fault(machine, "ib-down"),
         slow = number == 0 && machine_fault(machine, "ib-slow");
    double rate = json_at(machine->platform, "infiniband/rate")
                      ? json_quantity(machine->platform, "infiniband/rate")
                      : 400;
    g_autofree char *firmware = platform_version(machine, "infiniband/firmware", "28.39.1002");
    g_string_append_printf(
        text, "%s/board_id:MT_0000000838\n%s/fw_ver:%s\n%s/node_guid:a088:c2%02x:%04x:%02x00\n", path, path,
        firmware, path, machine->index >> 16 & 0xff, machine->index & 0xffff, number);
    g_string_append_printf(
        text,
        "%s/ports/1/link_layer:%s\n%s/ports/1/phys_state:%s\n%s/ports/1/rate:%g Gb/sec (%s "
        "NDR)\n%s/ports/1/state:%s\n",
        path, same(json_text(machine->platform, "infiniband/roce"), "true") ? "Ethernet" : "InfiniBand", path,
        down ? "2: Polling" : "5: LinkUp", path, slow ? rate / 2 : rate, slow ? "2X" : "4X", path,
        down ? "1: DOWN" : "4: ACTIVE");
}

static void print_counters(const Machine *machine, guint number, const char *path, GString *text)
{
    int drops =
        number == 0 && machine_fault(machine, "ib-flaps") ? machine_tally((Machine *)machine, "ib-flaps") : 0;
    g_string_append_printf(text, "%s/ports/1/counters/link_downed:%d\n%s/ports/1/counters/symbol_error:0\n",
                           path, drops, path);
}

char *answers_infiniband(const Machine *machine, const char *file)
{
    if (same(file, "gpudirect.txt"))
        return g_strconcat(machine_fault(machine, "no-peermem") ? "" : "nvidia_peermem 16384 0 - Live 0x0\n",
                           "nvidia 54083584 1 - Live 0x0\nkernel=5.15.0\n", NULL);
    bool counters = same(file, "counters-infiniband.txt");
    if (!counters && !same(file, "infiniband.txt"))
        return NULL;
    GString *text = g_string_new("begin\n");
    for (guint number = 0, count = count_adapters(machine); number < count; number++) {
        g_autofree char *path = adapter_path(machine, number);
        (counters ? print_counters : print_port)(machine, number, path, text);
    }
    return g_string_free(g_string_append(text, "end\n"), FALSE);
}
