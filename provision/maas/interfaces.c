#include "provision/maas/interfaces.h"

#include "inventory/link.h"
#include "provision/maas/machine.h"
#include "provision/steps/steps.h"

typedef struct {
    Task *task;
    const Link *link;
    const json_t *subnet;
    json_t *machine, *boot_port;
    GPtrArray *ports;               /* the machine's interfaces that the link names */
    char mtu[sizeof "-2147483648"]; /* as a field; an empty one unsets it */
    gint64 port_vlan;               /* the id of the VLAN that the ports are on, untagged */
} Stack;

static gint64 subnet_vlan(const Stack *stack)
{
    return json_int(stack->subnet, "vlan/id");
}

Outcome interfaces_check_vlan(Task *task)
{
    const json_t *subnet = maas_subnet_of(maas_of(task), task->host);
    int planned = link_of(task->host)->vlan, known = (int)json_int(subnet, "vlan/vid");
    if (!planned || planned == known)
        return OUTCOME_DONE;
    g_autofree char *seen = known ? g_strdup_printf("VLAN %d", known) : g_strdup("the untagged VLAN");
    return task_stop(task, CODE_MAAS_WRONG_VLAN, json_text(subnet, "cidr"),
                     "MAAS has this subnet on %s of %s, but link.vlan is %d", seen,
                     json_text(subnet, "vlan/fabric"), planned);
}

static Outcome find_port(const Stack *stack, const char *mac, json_t **port)
{
    return (*port = machine_interface(stack->machine, mac))
               ? OUTCOME_DONE
               : task_stop(stack->task, CODE_BOOT_NO_PORT, mac, "commissioning found no port with this MAC");
}

static Outcome find_ports(Stack *stack)
{
    Task *task = stack->task;
    const char *boot_mac = task->record->operation->install.boot_mac;
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) macs = link_macs(task->host, record_hardware(task->record), boot_mac, &error);
    if (!macs)
        return task_stop(task, CODE_INSTALL_ERROR, NULL, "%s", error->message);
    for (char **mac = macs; *mac; mac++) {
        json_t *port;
        if (find_port(stack, *mac, &port))
            return OUTCOME_STOP;
        g_ptr_array_add(stack->ports, port);
    }
    return find_port(stack, boot_mac, &stack->boot_port);
}

/* MAAS wants a bond's ports on one VLAN, and a VLAN interface on its parent's fabric. A boot port stays where
 * commissioning saw it, since that is where MAAS serves it DHCP. */
static Outcome choose_port_vlan(Stack *stack)
{
    const json_t *first = stack->ports->pdata[0];
    if (!stack->link->vlan) {
        stack->port_vlan = subnet_vlan(stack);
        return OUTCOME_DONE;
    }
    if (json_equal(json_at(first, "vlan/fabric_id"), json_at(stack->subnet, "vlan/fabric_id")) &&
        json_int(first, "vlan/id") != subnet_vlan(stack)) {
        stack->port_vlan = json_int(first, "vlan/id");
        return OUTCOME_DONE;
    }
    if (first == stack->boot_port && json_text(first, "vlan/fabric") &&
        json_int(first, "vlan/id") != subnet_vlan(stack))
        return task_stop(stack->task, CODE_MAAS_WRONG_VLAN, json_text(stack->subnet, "cidr"),
                         "MAAS has this subnet on %s, but the boot port on %s",
                         json_text(stack->subnet, "vlan/fabric"), json_text(first, "vlan/fabric"));
    g_autofree char *path =
        g_strdup_printf("fabrics/%" G_GINT64_FORMAT "/vlans/", json_int(stack->subnet, "vlan/fabric_id"));
    g_autoptr(json_t) vlans = NULL;
    Outcome outcome = machine_call(stack->task, "GET", path, NULL, &vlans);
    JSON_EACH (vlan, vlans)
        if (json_int(vlan, "vid") == 0)
            stack->port_vlan = json_int(vlan, "id");
    return outcome || stack->port_vlan
               ? outcome
               : task_stop(stack->task, CODE_MAAS_WRONG_VLAN, json_text(stack->subnet, "cidr"),
                           "%s has no untagged VLAN in MAAS", json_text(stack->subnet, "vlan/fabric"));
}

/* The reply is the interface as it now is. */
static Outcome change(const Stack *stack, json_t *interface, const char *method, const char *operation,
                      const char *const *fields)
{
    g_autofree char *path =
        g_strdup_printf("nodes/ID/interfaces/%" G_GINT64_FORMAT "/%s", json_int(interface, "id"), operation);
    g_autoptr(json_t) reply = NULL;
    Outcome outcome = machine_call(stack->task, method, path, fields, &reply);
    json_object_update(interface, reply);
    return outcome;
}

/* `link_up` is only a placeholder. */
static const json_t *find_address(const Stack *stack, const json_t *interface, bool ours)
{
    JSON_EACH (link, json_at(interface, "links")) {
        bool is_ours = same(json_text(link, "mode"), "static") &&
                       same(json_text(link, "ip_address"), stack->task->host->address);
        if (is_ours == ours && !same(json_text(link, "mode"), "link_up"))
            return link;
    }
    return NULL;
}

/* Linking adds to what a machine has, so its other addresses go first. */
static Outcome unlink_others(const Stack *stack, json_t *port)
{
    Outcome outcome = OUTCOME_DONE;
    const json_t *other;
    for (size_t left = json_array_size(json_at(port, "links"));
         !outcome && left && (other = find_address(stack, port, false)); left--) {
        g_autofree char *id = json_to_text(json_at(other, "id"));
        outcome = change(stack, port, "POST", "?op=unlink_subnet", WORDS("id", id));
    }
    return outcome;
}

/* A port's MTU outlives commissioning, so that of an earlier link must be unset. */
static Outcome set_up_port(const Stack *stack, json_t *port)
{
    g_autofree char *vlan = g_strdup_printf("%" G_GINT64_FORMAT, stack->port_vlan);
    Outcome outcome = unlink_others(stack, port);
    if (outcome ||
        (json_int(port, "vlan/id") == stack->port_vlan && json_int(port, "params/mtu") == stack->link->mtu))
        return outcome;
    return change(stack, port, "PUT", "", WORDS("vlan", vlan, "mtu", stack->mtu));
}

static json_t *find_child(const Stack *stack, const json_t *parent, const char *type)
{
    JSON_EACH (interface, json_at(stack->machine, "interface_set"))
        JSON_EACH (name, json_at(interface, "parents"))
            if (same(json_text(interface, "type"), type) && json_equal(name, json_at(parent, "name")))
                return interface;
    return NULL;
}

/* Moves *top up to its child of this type. One whose making lost its reply is there already. */
static Outcome add_child(const Stack *stack, const char *type, const char *const *fields, json_t **top)
{
    json_t *child = find_child(stack, *top, type);
    if (!child) {
        g_autofree char *path = g_strconcat("nodes/ID/interfaces/?op=create_", type, NULL);
        Outcome outcome = machine_call(stack->task, "POST", path, fields, &child);
        if (outcome)
            return outcome;
        json_array_append_new(json_at(stack->machine, "interface_set"), child);
    }
    *top = child;
    return OUTCOME_DONE;
}

/* The bond takes the first port's MAC. Left to choose, MAAS may take any port's. */
static Outcome add_bond(const Stack *stack, json_t **top)
{
    g_autofree char *vlan = g_strdup_printf("%" G_GINT64_FORMAT, stack->port_vlan);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "name", BOND_NAME, "mac_address", json_text(*top, "mac_address"), "vlan",
                            vlan, "mtu", stack->mtu, "bond_mode", stack->link->bond, "bond_miimon",
                            BOND_MONITOR_MS, "bond_lacp_rate", BOND_LACP_RATE, "bond_xmit_hash_policy",
                            BOND_HASH_POLICY, NULL);
    FOR_EACH (const json_t, port, stack->ports) {
        g_autofree char *id = json_to_text(json_at(port, "id"));
        g_strv_builder_add_many(builder, "parents", id, NULL);
    }
    g_auto(GStrv) fields = g_strv_builder_end(builder);
    return add_child(stack, "bond", (const char *const *)fields, top);
}

static Outcome add_vlan(const Stack *stack, json_t **top)
{
    g_autofree char *vlan = g_strdup_printf("%" G_GINT64_FORMAT, subnet_vlan(stack)),
                    *parent = json_to_text(json_at(*top, "id"));
    return add_child(stack, "vlan", WORDS("vlan", vlan, "parent", parent, "mtu", stack->mtu), top);
}

static Outcome build(const Stack *stack)
{
    json_t *top = stack->ports->pdata[0];
    Outcome outcome = unlink_others(stack, stack->boot_port);
    FOR_EACH (json_t, port, stack->ports)
        outcome = outcome ? outcome : set_up_port(stack, port);
    if (outcome || (stack->link->bond && (outcome = add_bond(stack, &top))) ||
        (stack->link->vlan && (outcome = add_vlan(stack, &top))) || find_address(stack, top, true))
        return outcome;
    g_autofree char *subnet = json_to_text(json_at(stack->subnet, "id"));
    return change(stack, top, "POST", "?op=link_subnet",
                  WORDS("mode", "STATIC", "subnet", subnet, "ip_address", stack->task->host->address,
                        "default_gateway", json_text(stack->subnet, "gateway_ip") ? "true" : "false"));
}

Outcome interfaces_build(Task *task, json_t *machine)
{
    g_autoptr(GPtrArray) ports = g_ptr_array_new();
    Stack stack = {task, link_of(task->host), maas_subnet_of(maas_of(task), task->host), machine,
                   .ports = ports};
    if (stack.link->mtu)
        g_snprintf(stack.mtu, sizeof stack.mtu, "%d", stack.link->mtu);
    if (find_ports(&stack))
        return OUTCOME_STOP;
    if (!task_intend(task, "giving it the address %s in MAAS", task->host->address))
        return OUTCOME_INTENT;
    Outcome outcome = choose_port_vlan(&stack);
    return outcome ? outcome : build(&stack);
}
