/* Rails that run RoCE are set up as the profile says, lose no packets, and lead to the switches of their
 * rails. Whether they are up at their rate is for the `infiniband` check, and their planned cables are for
 * the `cabling` check. Without expect.roce, no setting and no missing reading keeps a host out. */
#include "validate/cabling/neighbours.h"
#include "validate/checks/infiniband/rails.h"
#include "validate/checks/roce/counters.h"
#include "validate/checks/roce/settings.h"
#include "validate/parse/ib_ports.h"
#include "validate/parse/lines.h"
#include "validate/peers.h"

static bool applies(const Host *host)
{
    return expect_has_group(host, EXPECT_ROCE_GID);
}

typedef struct {
    GPtrArray *ports; /* all that were read, which it owns; NULL if none could be */
    GPtrArray *rails; /* those of them that are rails, by their PCI addresses */
    json_t *unread;   /* the names of the rails that have a link, and were not read */
    bool are_all_up;
    bool are_the_gpus; /* they were guessed from there being one for each GPU */
} Rails;

static void rails_clear(Rails *rails)
{
    g_clear_pointer(&rails->ports, g_ptr_array_unref);
    g_clear_pointer(&rails->rails, g_ptr_array_unref);
    json_decref(rails->unread);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rails, rails_clear)

/* The ports that the profile makes rails, as ib_ports_read gives them; NULL if it does not tell. */
static json_t *planned_ports(const Snapshot *snapshot, const Host *host)
{
    const json_t *devices = expect_value(host, EXPECT_ROCE_DEVICES);
    g_autoptr(json_t) all = ib_ports_read(snapshot, NULL);
    g_autoptr(GPtrArray) not_ours = findings_new();
    if (all && json_array_size(devices))
        return ports_of_layer(all, "Ethernet", devices);
    return all && expect_flag(host, EXPECT_INFINIBAND_ROCE, false) ? rails_choose(all, host, not_ours) : NULL;
}

/* The GPUs' rails, if they are Ethernet ports. */
static json_t *guessed_ports(const Snapshot *snapshot)
{
    g_autoptr(json_t) guess = rails_guess(snapshot), ethernet = ports_of_layer(guess, "Ethernet", NULL);
    return json_object_size(ethernet) ? g_steal_pointer(&ethernet) : NULL;
}

static void choose(Rails *rails, json_t *chosen)
{
    const char *name;
    json_t *port;
    json_object_foreach (chosen, name, port)
        if (port_is_active(port))
            json_object_set(rails->unread, name, port);
    FOR_EACH (RocePort, read, rails->ports)
        if (json_object_del(rails->unread, read->name) == 0)
            g_ptr_array_add(rails->rails, read);
    rails->are_all_up = rails->rails->len == json_object_size(chosen);
}

/* Many servers' ordinary NICs could do RoCE. So where neither the profile nor the GPUs tell, a port counts
 * only if someone has set it up for that, or if `host` asks for the check and has no such port. `host` may be
 * NULL. */
static Rails find_rails(const Snapshot *snapshot, const Host *host, GError **error)
{
    Rails rails = {
        .ports = roce_ports_read(snapshot, error), .rails = g_ptr_array_new(), .unread = json_object()};
    if (!rails.ports)
        return rails;
    g_autoptr(json_t) chosen = host ? planned_ports(snapshot, host) : NULL;
    if (!chosen) {
        chosen = guessed_ports(snapshot);
        rails.are_the_gpus = chosen;
    }
    if (chosen) {
        choose(&rails, chosen);
        return rails;
    }
    FOR_EACH (RocePort, port, rails.ports)
        if (port->pfc > 0 || port->is_software)
            g_ptr_array_add(rails.rails, port);
    if (rails.rails->len == 0 && host && applies(host))
        g_ptr_array_extend(rails.rails, rails.ports, NULL, NULL);
    return rails;
}

static bool has_rail(const Rails *rails, const char *name)
{
    FOR_EACH (const RocePort, rail, rails->rails)
        if (same(rail->name, name))
            return true;
    return false;
}

static void report_unread(const Host *host, const Rails *rails, GPtrArray *findings)
{
    const char *name;
    json_t *port;
    json_object_foreach (rails->unread, name, port)
        findings_add(findings, CODE_ROCE_UNKNOWN, name, "its settings cannot be read");
    JSON_EACH (device, expect_value(host, EXPECT_ROCE_DEVICES)) {
        name = json_string_value(device);
        if (!has_rail(rails, name) && !json_object_get(rails->unread, name))
            findings_add(findings, CODE_ROCE_UNKNOWN, name,
                         "the host has no such adapter with an Ethernet link");
    }
}

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    const Host *host = evidence->host;
    bool asked = applies(host);
    g_auto(Rails) rails = find_rails(evidence->snapshot, host, error);
    if (!rails.ports)
        return false;
    if (asked)
        report_unread(host, &rails, findings);
    if (rails.rails->len == 0 && findings->len == 0)
        return fail(error, ERR_INPUT, "the host has no RoCE rail with a link");
    FOR_EACH (const RocePort, rail, asked ? rails.rails : NULL)
        roce_judge_settings(host, rail, findings);
    roce_judge_alike(host, rails.rails, findings);
    return roce_judge_counters(evidence->snapshot, rails.rails, asked, findings, asked ? error : NULL) ||
           !asked;
}

/* `count: 0` turns off the judging of a host's RDMA ports. */
static bool finds_hardware(const CheckInput *evidence)
{
    const json_t *count = expect_value(evidence->host, EXPECT_INFINIBAND_COUNT);
    g_auto(Rails) rails = find_rails(evidence->snapshot, evidence->host, NULL);
    return rails.rails->len > 0 && (!count || json_integer_value(count) > 0);
}

/* A rail without a link has not been shown to be set up right. */
static bool overlooks(const CheckInput *evidence, G_GNUC_UNUSED const json_t *asked, const Finding *open)
{
    if (!open->subject || finding_bare_result(open) != RESULT_FAIL)
        return false;
    g_auto(Rails) rails = find_rails(evidence->snapshot, evidence->host, NULL);
    return !has_rail(&rails, open->subject);
}

static json_t *names_of(const GPtrArray *rails)
{
    json_t *names = json_array();
    FOR_EACH (const RocePort, rail, rails)
        json_array_append_new(names, json_from_text(rail->name));
    return names;
}

static void learn(const Snapshot *snapshot, json_t *expect)
{
    g_auto(Rails) rails = find_rails(snapshot, NULL, NULL);
    if (rails.rails->len == 0)
        return;
    json_t *keys = json_ensure(expect, "roce", roce_usual_settings(rails.rails));
    if (!rails.are_the_gpus)
        json_object_set_new(keys, "devices", names_of(rails.rails));
}

/* A DPU or a BMC may speak on the same port. */
static char *switch_of(const GPtrArray *neighbours, const RocePort *rail)
{
    const Neighbour *found = NULL;
    FOR_EACH (const Neighbour, neighbour, neighbours)
        if (same(neighbour->interface, rail->interface) && neighbour_may_be_switch(neighbour))
            found = neighbour;
    return found ? g_ascii_strdown(found->device, -1) : NULL;
}

/* For each switch, the numbers of the rails that lead to it. Only the hosts on a switch have its trait, so
 * they are compared with each other, however many switches a rail has, and however many rails a switch. */
static void add_switch_traits(const Snapshot *snapshot, const GPtrArray *rails, json_t *traits)
{
    g_autoptr(json_t) interfaces = sysfs_read(snapshot, "net.txt", NULL);
    g_autoptr(GPtrArray) neighbours = neighbours_read(snapshot, interfaces, NULL);
    FOR_EACH (const RocePort, rail, rails) {
        g_autofree char *device = switch_of(neighbours, rail);
        if (!device)
            continue;
        g_autofree char *name = g_strconcat(TRAIT_RAILS_ON, device, NULL);
        const char *before = json_string_value(json_object_get(traits, name));
        json_give(traits, name,
                  g_strdup_printf("%s%s%u", before ? before : "", before ? ", " : "", rail_i + 1));
    }
}

/* A cable that has been moved must not leave its old switch among the traits. */
static void add_traits(const Snapshot *snapshot, json_t *traits)
{
    g_auto(Rails) rails = find_rails(snapshot, NULL, NULL);
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(rails.ports ? traits : NULL, next, name,
                             value) if (g_str_has_prefix(name, ROCE_TRAIT)) json_object_del(traits, name);
    roce_add_setting_traits(rails.rails, traits);
    if (!rails.are_all_up)
        return;
    g_autoptr(json_t) names = names_of(rails.rails);
    g_auto(GStrv) words = json_to_words(names);
    json_give(traits, TRAIT_RAIL_ADAPTERS, g_strjoinv(", ", words));
    add_switch_traits(snapshot, rails.rails, traits);
}

const Check roce_check = {
    .name = "roce",
    .probe = "probe-roce.sh",
    .also_reads = "infiniband",
    .applies = applies,
    .finds_hardware = finds_hardware,
    .judge = judge,
    .overlooks = overlooks,
    .learn = learn,
    .add_traits = add_traits,
    .unknown = CODE_ROCE_UNKNOWN,
    .when_skipped = "the host shows no RoCE rail",
    .when_unasked = "the planned GID, MTU, PFC, DSCP and ECN, which need expect.roce",
};
