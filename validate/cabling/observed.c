#include "validate/cabling/observed.h"

#include "base/text.h"
#include "inventory/cabling.h"
#include "validate/cabling/neighbours.h"
#include "validate/parse/lines.h"
#include "validate/parse/net_ports.h"

static json_t *describe_port(json_t *interfaces, const char *name)
{
    const char *permanent = ports_fact(interfaces, name, "/bonding_slave", "perm_hwaddr");
    json_t *port = json_object();
    json_put(port, "name", name);
    json_put(port, "mac", permanent ? permanent : ports_fact(interfaces, name, "", "address"));
    json_put(port, "adapter", ports_fact(interfaces, name, "", "rdma"));
    json_give(port, "alias", ports_adapter_alias(interfaces, name));
    return port;
}

static void add_mac(json_t *macs, const char *text)
{
    g_autofree char *mac = text_parse_mac(text);
    if (mac)
        json_array_append_new(macs, json_string(mac));
}

static void keep_neighbour(json_t *port, const Neighbour *neighbour)
{
    json_put(port, "device", neighbour->device);
    json_put(port, "chassis_id", neighbour->chassis_id);
    json_put(port, "port", neighbour->id_is_name ? neighbour->port_id : neighbour->description);
    json_put(port, "port_id", neighbour->port_id);
    if (!neighbour->id_is_name)
        json_object_set_new(port, "loose_id", json_true());
    if (neighbour->is_station)
        json_object_set_new(port, "station", json_true());
    if (neighbour->is_own)
        json_object_set_new(port, "own", json_true());
}

/* Its texts are lent. */
static Neighbour kept_neighbour(const json_t *port)
{
    const char *id = json_text(port, "port_id"), *text = json_text(port, "port");
    bool id_is_name = same(id, text) && !json_at(port, "loose_id");
    return (Neighbour){.device = (char *)json_text(port, "device"),
                       .chassis_id = (char *)json_text(port, "chassis_id"),
                       .port_id = (char *)id,
                       .description = id_is_name ? NULL : (char *)text,
                       .id_is_name = id_is_name,
                       .is_station = json_at(port, "station"),
                       .is_own = json_at(port, "own")};
}

static void keep_ethernet(const Snapshot *snapshot, json_t *ports)
{
    g_autoptr(json_t) interfaces = sysfs_read(snapshot, "net.txt", NULL), list = json_array(),
                      macs = json_array();
    g_autoptr(GPtrArray) neighbours = neighbours_read(snapshot, interfaces, NULL);
    const char *directory;
    json_t *files;
    json_object_foreach (interfaces, directory, files) {
        g_autofree char *name = g_path_get_basename(directory);
        g_autoptr(json_t) port = describe_port(interfaces, name);
        bool is_dark = ports_lacks_carrier(interfaces, name);
        /* The USB link to a BMC, whose MAC other servers may share, is seldom up. */
        if (!is_dark && !ports_is_disabled(interfaces, name))
            add_mac(macs, json_text(port, "mac"));
        if (!is_dark || ports_is_disabled(interfaces, name))
            continue;
        json_object_set_new(port, "dark", json_true());
        json_array_append(list, port);
    }
    FOR_EACH (const Neighbour, neighbour, neighbours) {
        if (interfaces && (!ports_fact(interfaces, neighbour->interface, "", "address") ||
                           ports_lacks_carrier(interfaces, neighbour->interface)))
            continue;
        json_t *port = describe_port(interfaces, neighbour->interface);
        keep_neighbour(port, neighbour);
        json_array_append_new(list, port);
    }
    if (interfaces)
        json_object_set(ports, "macs", macs);
    if (interfaces || neighbours)
        json_object_set(ports, "ethernet", list);
}

static void keep_guids(const Snapshot *snapshot, json_t *ports)
{
    g_autoptr(json_t) adapters = sysfs_read(snapshot, "infiniband.txt", NULL), guids = json_object();
    const char *directory;
    json_t *files;
    json_object_foreach (adapters, directory, files) {
        g_autofree char *name = g_path_get_basename(directory);
        json_put(guids, name, json_text(files, "node_guid"));
    }
    if (json_object_size(guids))
        json_object_set(ports, "guids", guids);
}

void sightings_keep(const Snapshot *snapshot, json_t *ports)
{
    keep_ethernet(snapshot, ports);
    keep_guids(snapshot, ports);
}

/* The plan may know the port by its OS name, its Redfish id or its MAC. */
static Socket *near_end(Wiring *wiring, const Witness *witness, const char *name, const char *mac)
{
    const Host *host = witness->host;
    const Nic *own = mac ? NULL : hardware_find_nic(witness->hardware, name);
    for (guint i = 0; host->plugs && i < host->plugs->len; i++) {
        const Plug *plug = &g_array_index(host->plugs, Plug, i);
        const Nic *nic = hardware_find_nic(witness->hardware, plug->near->port);
        g_autofree char *planned = text_parse_mac(nic ? nic->mac : plug->near->port);
        if (same_nocase(plug->near->port, name) || same_nocase(planned, own ? own->mac : mac))
            return wiring_socket(wiring, plug->near, plug->cable->protocol);
    }
    return wiring_socket(wiring, &(CableEnd){host->name, name}, PROTOCOL_ETHERNET);
}

/* It may know a RoCE port by its adapter too. */
static const char *planned_name(const Wiring *wiring, const Witness *witness, const json_t *seen)
{
    for (const char *const *key = WORDS("adapter", "alias"); *key; key++) {
        const char *name = json_text(seen, *key);
        if (name && cabling_find_end(wiring->site, witness->host->name, name))
            return name;
    }
    return json_text(seen, "name");
}

static Heard hear(const Wiring *wiring, const Witness *witness, const Socket *near,
                  const Neighbour *neighbour)
{
    const Cable *cable = near->planned ? near->cable : NULL;
    Plug plug = {0};
    if (cable)
        plug = (Plug){&cable->ends[near->side], &cable->ends[!near->side], cable};
    return neighbour_judge(&(Listener){wiring->site, witness->host, witness->hardware}, cable ? &plug : NULL,
                           neighbour);
}

/* A cable that may be right stays unseen. One that is on the wrong switch is seen there, even without a port.
 */
static void add_heard(Wiring *wiring, Socket *near, const Heard *heard)
{
    if (heard->kind == HEARD_NO_SWITCH || (heard->kind == HEARD_PERHAPS && heard->port))
        return;
    g_autofree char *name = cable_end_text(&near->end), *stand_in = g_strdup_printf("(the port to %s)", name);
    Socket *far = wiring_socket(wiring, &(CableEnd){heard->device, heard->port ? heard->port : stand_in},
                                PROTOCOL_ETHERNET);
    if (!heard->port)
        near->heard = far;
    if (heard->kind != HEARD_PERHAPS)
        wiring_see(near, far);
}

/* A port may also hear a DPU, or a BMC that shares it. Only the neighbours that count most are taken. */
static void add_systems_view(Wiring *wiring, const Witness *witness)
{
    g_autoptr(GHashTable) settled = g_hash_table_new(NULL, NULL);
    for (HeardKind kind = HEARD_PLANNED; kind > HEARD_NO_SWITCH; kind--)
        JSON_EACH (seen, json_at(witness->ports, "ethernet")) {
            Socket *near =
                near_end(wiring, witness, planned_name(wiring, witness, seen), json_text(seen, "mac"));
            Neighbour neighbour = kept_neighbour(seen);
            if (near->protocol != PROTOCOL_ETHERNET || g_hash_table_contains(settled, near))
                continue;
            if (!neighbour.device || !neighbour.port_id) {
                g_hash_table_add(settled, near);
                wiring_see(near, NULL);
                continue;
            }
            g_auto(Heard) heard = hear(wiring, witness, near, &neighbour);
            if (heard.kind < kind)
                continue;
            g_hash_table_add(settled, near);
            add_heard(wiring, near, &heard);
        }
}

/* A BMC does not say what kind of id the port's is. */
static Heard hear_through_bmc(const Wiring *wiring, const Witness *witness, const Socket *near,
                              const Part *seen, const char *name)
{
    return hear(wiring, witness, near,
                &(Neighbour){.device = (char *)(name ? name : seen->peer),
                             .chassis_id = name ? (char *)seen->peer : NULL,
                             .port_id = (char *)(seen->peer_port ? seen->peer_port : "")});
}

/* NULL unless the port is the BMC's to speak of. It cannot tell which of its ports has which OS name. */
static Socket *bmcs_end(Wiring *wiring, const Witness *witness, const Part *part)
{
    const char *name = part->id ? part->id : part->mac;
    Socket *near = name ? near_end(wiring, witness, name, part->mac) : NULL;
    bool comparable =
        near && (near->planned ||
                 (!witness->host->plugs && (same(name, "bmc") || !json_at(witness->ports, "ethernet"))));
    return comparable && !near->looked && near->protocol == PROTOCOL_ETHERNET ? near : NULL;
}

/* BMCs often give a switch by its MAC. It is taken for the one that most of the ports that see it are planned
 * on. */
static json_t *name_switches(Wiring *wiring, const Witness *witnesses, guint count)
{
    g_autoptr(json_t) votes = json_object();
    json_t *names = json_object();
    for (guint i = 0; i < count; i++)
        FOR_EACH (const Part, seen, witnesses[i].hardware->neighbours) {
            g_autofree char *mac = text_parse_mac(seen->peer);
            const Socket *near = mac ? bmcs_end(wiring, &witnesses[i], seen) : NULL;
            if (!near || !near->planned)
                continue;
            g_auto(Heard) heard = hear_through_bmc(wiring, &witnesses[i], near, seen, NULL);
            if (heard.kind == HEARD_NO_SWITCH)
                continue;
            g_autofree char *key = g_strconcat(seen->peer, " ", near->planned->end.device, NULL);
            json_int_t tally = json_integer_value(json_object_get(votes, key)) + 1;
            json_object_set_new(votes, key, json_integer(tally));
            if (tally > json_integer_value(json_object_get(votes, seen->peer))) {
                json_object_set_new(votes, seen->peer, json_integer(tally));
                json_put(names, seen->peer, near->planned->end.device);
            }
        }
    return names;
}

static void add_bmcs_view(Wiring *wiring, const Witness *witness, const json_t *names)
{
    FOR_EACH (const Part, seen, witness->hardware->neighbours) {
        Socket *near = seen->peer && seen->peer_port ? bmcs_end(wiring, witness, seen) : NULL;
        const char *name = near ? json_string_value(json_object_get(names, seen->peer)) : NULL;
        if (!near)
            continue;
        g_auto(Heard) heard = hear_through_bmc(wiring, witness, near, seen, name);
        add_heard(wiring, near, &heard);
    }
    /* A port may stay dark until a system raises it, so that says something only of the one that boots. */
    const Nic *boot = same(witness->hardware->power, "on") && witness->host->boot_port
                          ? hardware_boot_port(witness->hardware, witness->host->boot_port)
                          : NULL;
    Socket *near = boot && same(boot->link, "down") ? bmcs_end(wiring, witness, boot) : NULL;
    if (near && !near->heard)
        wiring_see(near, NULL);
}

void sightings_add(Wiring *wiring, const Witness *witnesses, guint count)
{
    for (guint i = 0; i < count; i++)
        add_systems_view(wiring, &witnesses[i]);
    g_autoptr(json_t) names = name_switches(wiring, witnesses, count);
    for (guint i = 0; i < count; i++)
        add_bmcs_view(wiring, &witnesses[i], names);
}
