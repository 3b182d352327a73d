#include "vm-lab/fabric/adapters.h"

#include "base/text.h"
#include "vm-lab/network/racks.h"

guint adapter_count(const Machine *machine)
{
    const json_t *plan = json_at(machine->platform, "infiniband"), *devices = json_at(plan, "devices");
    if (json_at(plan, "count"))
        return (guint)CLAMP(json_quantity(plan, "count"), 0, 1024);
    if (devices)
        return (guint)MAX(json_array_size(devices), 1);
    guint count = 0;
    FOR_EACH (const Card, card, machine->cards)
        count += g_str_has_prefix(card->id, "15b3:");
    return count || !plan ? count : 1;
}

char *adapter_name(const Machine *machine, guint index)
{
    const json_t *devices = json_at(machine->platform, "infiniband/devices");
    const char *name =
        json_string_value(json_is_array(devices) || index ? json_array_get(devices, index) : devices);
    return name ? g_strdup(name) : g_strdup_printf("mlx5_%u", index);
}

guint64 adapter_guid(const Machine *machine, guint index)
{
    return G_GUINT64_CONSTANT(0x02005e00) << 32 | (guint64)(machine->index & 0xffff) << 16 | index;
}

double adapter_rate(const Machine *machine)
{
    double planned = json_quantity(machine->platform, "infiniband/rate");
    return planned > 0 ? planned : 400;
}

bool adapter_is_roce(const Machine *machine)
{
    return text_matches(json_text(machine->platform, "infiniband/roce"), "^(true|yes|on)$");
}

int adapter_ethernet_speed(const Machine *machine)
{
    int own = (int)json_quantity(machine->platform, "port_speed");
    if (own)
        return own;
    return racks_of(machine) ? racks_of(machine)->speed : USUAL_SPEED;
}

const char *adapter_generation(double rate)
{
    if (rate > 400)
        return "XDR";
    if (rate > 200)
        return "NDR";
    return rate > 100 ? "HDR" : "EDR";
}
