#include "cli/writers/exports.h"

#include "base/text.h"
#include "base/yaml_write.h"

#define NODE_EXPORTER_PORT 9100
#define SLURM_MEMORY_SHARE                                                                                   \
    0.99 /* Slurm drains a node that has less than its line says, and a new kernel may keep more */

static const char *address_of(const json_t *host)
{
    return json_text(host, json_text(host, "address") ? "address" : "name");
}

/* The hosts of a group, which is made if need be. */
static json_t *ansible_members(json_t *groups, const char *name)
{
    return json_ensure(json_ensure(groups, name, json_object()), "hosts", json_object());
}

static void write_ansible(const json_t *result)
{
    json_t *groups = json_object(), *usable = ansible_members(groups, "usable");
    JSON_EACH (host, json_at(result, "hosts")) {
        const char *name = json_text(host, "name");
        json_object_set_new(usable, name,
                            json_pack("{sO* sO* sO* sO* sO*}", "ansible_host", json_at(host, "address"),
                                      "rack", json_at(host, "rack"), "unit", json_at(host, "unit"), "profile",
                                      json_at(host, "profile"), "service_tag", json_at(host, "service_tag")));
        for (const char *const *key = WORDS("rack", "profile"); *key; key++) {
            g_autofree char *group = g_strcanon(g_strconcat(*key, "_", json_text(host, *key), NULL),
                                                G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
            if (json_text(host, *key))
                json_object_set_new(ansible_members(groups, group), name, json_object());
        }
    }
    g_autoptr(json_t) inventory =
        json_pack("{s{s{sO* sO*} so}}", "all", "vars", "ansible_user", json_at(result, "ssh/user"),
                  "ansible_port", json_at(result, "ssh/port"), "children", groups);
    g_autofree char *text = yaml_write_for_ansible(inventory);
    fputs(text, stdout);
}

static void write_known_hosts(const json_t *result)
{
    int port = (int)json_int(result, "ssh/port");
    JSON_EACH (host, json_at(result, "hosts")) {
        const char *name = json_text(host, "name"), *address = address_of(host),
                   *key = json_text(host, "ssh_key");
        if (key && port == 22)
            say(stdout, "%s,%s %s", name, address, key);
        else if (key)
            say(stdout, "[%s]:%d,[%s]:%d %s", name, port, address, port, key);
    }
}

static void write_targets(const json_t *result)
{
    int port = json_at(result, "port") ? (int)json_int(result, "port") : NODE_EXPORTER_PORT;
    g_autoptr(json_t) groups = json_array();
    JSON_EACH (host, json_at(result, "hosts")) {
        const char *address = address_of(host);
        json_array_append_new(
            groups, json_pack("{s[o] s{sO sO* sO*}}", "targets",
                              json_sprintf(strchr(address, ':') ? "[%s]:%d" : "%s:%d", address, port),
                              "labels", "host", json_at(host, "name"), "rack", json_at(host, "rack"),
                              "profile", json_at(host, "profile")));
    }
    json_dumpf(groups, stdout, JSON_INDENT(1) | JSON_ENSURE_ASCII);
    putchar('\n');
}

static char *labels_of(const json_t *host)
{
    GString *labels = g_string_new(NULL);
    for (const char *const *key = WORDS("name", "rack", "profile"); *key; key++) {
        g_autofree char *text = text_printable(json_text(host, *key) ? json_text(host, *key) : "");
        g_autoptr(GString) value = g_string_new(text);
        g_string_replace(value, "\\", "\\\\", 0);
        g_string_replace(value, "\"", "\\\"", 0);
        g_string_append_printf(labels, "%s=\"%s\"%s", same(*key, "name") ? "host" : *key, value->str,
                               key[1] ? "," : "");
    }
    return g_string_free(labels, FALSE);
}

static void write_metrics(const json_t *result)
{
    puts("# HELP rackwake_hosts How many hosts are in each state.\n# TYPE rackwake_hosts gauge");
    for (const char *const *state = WORDS(STATE_NAMES); *state; state++) {
        guint count = 0;
        JSON_EACH (host, json_at(result, "hosts"))
            count += same(json_text(host, "state"), *state);
        printf("rackwake_hosts{state=\"%s\"} %u\n", *state, count);
    }
    puts("# HELP rackwake_host_usable Whether the host is in the pool.\n# TYPE rackwake_host_usable gauge");
    JSON_EACH (host, json_at(result, "hosts")) {
        g_autofree char *labels = labels_of(host);
        printf("rackwake_host_usable{%s} %d\n", labels, same(json_text(host, "state"), "usable"));
    }
    puts("# HELP rackwake_host_stopped A finding that stops the host.\n# TYPE rackwake_host_stopped gauge");
    JSON_EACH (host, json_at(result, "hosts")) {
        g_autofree char *labels = json_text(host, "stopped_by") ? labels_of(host) : NULL;
        if (labels)
            printf("rackwake_host_stopped{%s,code=\"%s\"} 1\n", labels, json_text(host, "stopped_by"));
    }
}

/* Open MPI's form. A rank takes a GPU, or else a core. */
static void write_mpi(const json_t *result)
{
    JSON_EACH (host, json_at(result, "hosts")) {
        int slots = (int)json_int(host, json_int(host, "gpus")    ? "gpus"
                                        : json_int(host, "cores") ? "cores"
                                                                  : "threads");
        say(stdout, slots ? "%s slots=%d" : "%s", address_of(host), slots);
    }
}

static void write_slurm_nodes(const json_t *result)
{
    JSON_EACH (host, json_at(result, "hosts")) {
        int threads = (int)json_int(host, "threads"), sockets = (int)json_int(host, "sockets"),
            cores = (int)json_int(host, "cores");
        printf("NodeName=%s NodeAddr=%s", json_text(host, "name"), address_of(host));
        if (threads)
            printf(" CPUs=%d", threads);
        if (threads && sockets && cores && cores % sockets == 0 && threads % cores == 0)
            printf(" Sockets=%d CoresPerSocket=%d ThreadsPerCore=%d", sockets, cores / sockets,
                   threads / cores);
        if (json_int(host, "memory_mib"))
            printf(" RealMemory=%.0f", json_quantity(host, "memory_mib") * SLURM_MEMORY_SHARE);
        if (json_int(host, "gpus"))
            printf(" Gres=gpu:%d", (int)json_int(host, "gpus"));
        putchar('\n');
    }
}

/* Slurm joins a line that ends in a backslash to the next, so each comment ends in a full stop. */
static void write_slurm_topology(const json_t *result)
{
    say(stdout, "# From the %s cables that have been seen.",
        same(json_text(result, "protocol"), "ib") ? "InfiniBand" : "Ethernet");
    JSON_EACH (branch, json_at(result, "switches")) {
        const char *switches = shown(branch, "switches"), *hosts = json_text(branch, "hosts");
        say(stdout, "# %s.",
            *switches ? switches
            : hosts   ? "No cable of these hosts has been seen"
                      : "No switch has been seen to join these");
        say(stdout, "SwitchName=%s %s=%s", shown(branch, "name"), hosts ? "Nodes" : "Switches",
            hosts ? hosts : shown(branch, "below"));
    }
}

static const Export exports[] = {
    {"hosts", .write = write_names},
    {"ansible", .write = write_ansible},
    {"known_hosts", .write = write_known_hosts},
    {"prometheus-targets", .write = write_targets},
    {"prometheus-metrics", write_metrics, .has_all_hosts = true},
    {"mpi", .write = write_mpi},
    {"slurm-nodes", .write = write_slurm_nodes},
    {"slurm-topology", write_slurm_topology, .has_switches = true},
};

const Export *export_find(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(exports) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(exports); i++)
        if (!name || same_nocase(names[i] = exports[i].name, name))
            return &exports[i];
    cli_check_words("--format", WORDS(name), names, error);
    return NULL;
}
