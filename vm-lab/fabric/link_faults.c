#include "vm-lab/fabric/link_faults.h"

#include "base/text.h"

#include <math.h>

#define USUAL_SHARE 0.5

const Fault link_faults[] = {
    [FAULT_SLOW_ADAPTER] = {"slow-adapter", "[N%]",
                            .meaning = "the adapter moves only this share of its rate"},
    [FAULT_SLOW_GPUDIRECT] = {"slow-gpudirect", "[N%]",
                              .meaning = "the same, but only from or to GPU memory"},
    [FAULT_SLOW_ETHERNET] = {"slow-ethernet", "[N%]", .meaning = "the same, of the host's Ethernet port"},
    [FAULT_SLOW_CABLE] = {"slow-cable", "[N%]",
                          .meaning = "the cable carries only this share, and counts no errors"},
    [FAULT_LOSSY_CABLE] = {"lossy-cable", "[N%]", .meaning = "the same, with errors that grow with the data"},
    [FAULT_FLAPPING_CABLE] = {"flapping-cable", "[N%]",
                              .meaning = "the link drops under each flow, which dips or fails"},
    [FAULT_BLACK_HOLE] = {"black-hole", .meaning = "a flow over it hangs until its deadline"},
    [FAULT_CABLE_DOWN] = {"cable-down", .meaning = "the link is down, and routes avoid it"},
    {0},
};

int link_fault_kind(const char *name)
{
    for (int kind = 0; link_faults[kind].name; kind++)
        if (same(link_faults[kind].name, name))
            return kind;
    return -1;
}

static bool parse_number(const char *text, const char *unit, double most, double *number)
{
    char *rest;
    *number = g_ascii_strtod(text, &rest);
    return rest != text && same(rest, unit) && *number >= 0 && *number <= most;
}

bool link_faults_parse_percent(const char *text, double *share)
{
    double percent;
    if (!parse_number(text, "%", 100, &percent))
        return false;
    *share = percent / 100;
    return true;
}

static bool takes_share(LinkFaultKind kind)
{
    return link_faults[kind].value;
}

/* The words may come in any order. */
static bool parse_value(const char *value, LinkFault *fault, char **place, GError **error)
{
    const char *name = link_faults[fault->kind].name;
    g_auto(GStrv) words = g_strsplit(value ? value : "", " ", -1);
    for (char **word = words; *word; word++) {
        bool good = true;
        if (g_str_has_prefix(*word, "chance="))
            good = fault->kind != FAULT_CABLE_DOWN &&
                   parse_number(*word + strlen("chance="), "", 1, &fault->chance);
        else if (g_str_has_suffix(*word, "%"))
            good = takes_share(fault->kind) && link_faults_parse_percent(*word, &fault->share);
        else if (**word && (good = !*place))
            *place = g_strdup(*word);
        if (!good)
            return fail(error, ERR_INPUT, "the fault %s cannot take '%s'; it takes a port%s%s", name, *word,
                        takes_share(fault->kind) ? ", a share from 0% to 100%" : "",
                        fault->kind == FAULT_CABLE_DOWN ? "" : " and a chance from chance=0 to chance=1");
    }
    return true;
}

static FabricLink *link_of_host(const Host *host, const char *name, LinkFaultKind kind, GError **error)
{
    const Device *adapter = NULL;
    if (host->machine->is_vm)
        return fail_null(error, ERR_INPUT, "a VM cannot have that fault");
    if (name ? same(name, ETHERNET_DEVICE) : kind == FAULT_SLOW_ETHERNET)
        adapter = host->ethernet;
    else if (name)
        adapter = host_find_adapter(host, name);
    else if (host->adapters->len)
        adapter = host->adapters->pdata[host->adapters->len - 1];
    if (!adapter)
        return fail_null(error, ERR_INPUT, "%s has no adapter%s%s", host->machine->name, name ? " " : "",
                         name ? name : "");
    if (!device_port(adapter, 1))
        return fail_null(error, ERR_INPUT, "%s:%s has no cable", host->machine->name, adapter->name);
    return device_port(adapter, 1)->link;
}

static FabricLink *link_at(const Lab *lab, const char *place, LinkFaultKind kind, GError **error)
{
    const char *colon = place ? strchr(place, ':') : NULL;
    if (!colon)
        return fail_null(error, ERR_INPUT,
                         "a fault of the fabric needs a port, such as leaf0:33 or n1:mlx5_0");
    g_autofree char *name = g_strndup(place, colon - place);
    const Machine *machine = lab_find(lab, name);
    if (machine)
        return link_of_host(fabric_host(machine), colon + 1, kind, error);
    gint64 port = 0;
    g_ascii_string_to_signed(colon + 1, 10, 1, G_MAXINT, &port, NULL);
    FOR_EACH (const Device, device, lab->fabric->switches)
        if (same(device->name, name) && device_port(device, (int)port))
            return device_port(device, (int)port)->link;
    return fail_null(error, ERR_INPUT, "the fabric has no cable at %s", place);
}

static bool can_have(const FabricLink *link, LinkFaultKind kind, GError **error)
{
    const Device *first = link->ends[0].device;
    const char *name = link_faults[kind].name;
    bool is_ethernet = first->host && first->medium == MEDIUM_ETHERNET;
    if (is_ethernet && kind != FAULT_SLOW_ETHERNET && kind != FAULT_BLACK_HOLE)
        return fail(error, ERR_INPUT, "an Ethernet port takes slow-ethernet or black-hole, and not %s", name);
    if (!is_ethernet && kind == FAULT_SLOW_ETHERNET)
        return fail(error, ERR_INPUT, "only a host's Ethernet port can have the fault %s", name);
    if (!first->host && (kind == FAULT_SLOW_ADAPTER || kind == FAULT_SLOW_GPUDIRECT))
        return fail(error, ERR_INPUT, "a link between switches cannot have the fault %s", name);
    return true;
}

/* Of this kind, or of any for -1. Gives how many there were. */
static guint remove_faults(Fabric *fabric, FabricLink *link, int kind)
{
    guint removed = 0;
    for (guint i = link->faults ? link->faults->len : 0; i-- > 0;) {
        LinkFaultKind own = g_array_index(link->faults, LinkFault, i).kind;
        if (kind >= 0 && (int)own != kind)
            continue;
        g_array_remove_index(link->faults, i);
        removed++;
        if (own == FAULT_CABLE_DOWN)
            link_pull(fabric, link, false);
    }
    return removed;
}

static void add_fault(Fabric *fabric, FabricLink *link, LinkFault fault)
{
    if (fault.kind == FAULT_CABLE_DOWN && link->is_pulled)
        return;
    remove_faults(fabric, link, (int)fault.kind);
    if (!link->faults)
        link->faults = g_array_new(FALSE, FALSE, sizeof(LinkFault));
    g_array_append_val(link->faults, fault);
    if (fault.kind == FAULT_CABLE_DOWN)
        link_pull(fabric, link, true);
}

static guint remove_everywhere(Fabric *fabric, const Machine *machine, int kind)
{
    guint removed = 0;
    FOR_EACH (FabricLink, link, fabric->links) {
        const Host *host = link->ends[0].device->host;
        if (link->faults && (!machine || (host && host->machine == machine)))
            removed += remove_faults(fabric, link, kind);
    }
    return removed;
}

static bool refuse_name(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(link_faults)];
    for (size_t i = 0; i < G_N_ELEMENTS(link_faults); i++)
        names[i] = link_faults[i].name;
    return fail(error, ERR_INPUT, "the fabric has no fault '%s'; did you mean '%s'?", name,
                text_nearest(name, names));
}

bool link_fault_set(const Lab *lab, const Machine *machine, const char *name, const char *value, bool present,
                    GError **error)
{
    Fabric *fabric = lab->fabric;
    g_autoptr(GMutexLocker) locker = fabric_lock(fabric);
    if (!present && same(name, "all")) {
        remove_everywhere(fabric, machine, -1);
        return true;
    }
    int kind = link_fault_kind(name);
    if (kind < 0)
        return refuse_name(name, error);
    g_autofree char *place = NULL;
    LinkFault fault = {.kind = kind, .chance = 1, .share = -1};
    if (takes_share(kind) && kind != FAULT_FLAPPING_CABLE)
        fault.share = USUAL_SHARE;
    if (!parse_value(value, &fault, &place, error))
        return false;
    const char *owner = machine ? machine->name : "the fabric";
    if (!present && !place)
        return remove_everywhere(fabric, machine, kind) ||
               fail(error, ERR_INPUT, "%s does not have the fault %s", owner, name);
    FabricLink *link =
        machine ? link_of_host(fabric_host(machine), place, kind, error) : link_at(lab, place, kind, error);
    if (!link || !can_have(link, kind, error))
        return false;
    if (!present)
        return remove_faults(fabric, link, kind) ||
               fail(error, ERR_INPUT, "%s does not have the fault %s at %s", owner, name, place);
    add_fault(fabric, link, fault);
    return true;
}

void link_faults_scatter(Fabric *fabric, const Scatter *scatter)
{
    static const double shares[] = {0.7, 0.6, 0.5, 0.25, 0.1, 0};
    g_autoptr(GRand) random = g_rand_new_with_seed(fabric->seed);
    g_autoptr(GPtrArray) healthy = g_ptr_array_new();
    guint all = 0;
    FOR_EACH (FabricLink, link, fabric->links) {
        const Device *first = link->ends[0].device;
        if (!first->host || first->medium == MEDIUM_ETHERNET)
            continue;
        all++;
        if (!link->faults)
            g_ptr_array_add(healthy, link);
    }
    guint count = MIN((guint)lround(all * scatter->share), healthy->len),
          intermittent = (guint)lround(count * scatter->intermittent);
    /* The kinds take turns, so that a small site sees them all. */
    guint turn = g_rand_int_range(random, 0, (int)scatter->kinds->len);
    for (guint i = 0; i < count; i++) {
        FabricLink *link =
            g_ptr_array_remove_index_fast(healthy, g_rand_int_range(random, 0, (int)healthy->len));
        LinkFault fault = {.kind = g_array_index(scatter->kinds, int, (turn + i) % scatter->kinds->len),
                           .share = -1,
                           .chance = 1};
        if (takes_share(fault.kind))
            fault.share = shares[g_rand_int_range(random, 0, G_N_ELEMENTS(shares))];
        if (i < intermittent && fault.kind != FAULT_CABLE_DOWN)
            fault.chance = g_rand_int_range(random, 2, 9) / 10.0;
        add_fault(fabric, link, fault);
    }
}
