#include "inventory/site.h"

#include "base/regex.h"
#include "inventory/cabling.h"
#include "inventory/link.h"
#include "inventory/site/hooks.h"
#include "inventory/site/hosts.h"
#include "inventory/waiver.h"

#include <sys/stat.h>

/* A pattern, and what to call it. */
#define PLAIN_URL "^https?://[A-Za-z0-9_.:/~%+\\[\\]-]+$", "an http or https URL with no password in it"

typedef struct {
    void *data;
    GDestroyNotify destroy;
} Owned;

static const struct {
    const char *key;
    size_t offset;
    double seconds;
} timeouts[] = {
    {"request", offsetof(Timeouts, request), 90},
    {"bmc", offsetof(Timeouts, bmc), 5 * 60},
    {"login_retry", offsetof(Timeouts, login_retry), 40},
    {"login_rest", offsetof(Timeouts, login_rest), 60 * 60},
    {"power", offsetof(Timeouts, power), 3 * 60},
    {"shutdown", offsetof(Timeouts, shutdown), 5 * 60},
    {"boot", offsetof(Timeouts, boot), 30 * 60},
    {"write", offsetof(Timeouts, write), 30 * 60},
    {"first_boot", offsetof(Timeouts, first_boot), 30 * 60},
    {"ssh", offsetof(Timeouts, ssh), 30},
    {"probe", offsetof(Timeouts, probe), 120},
    {"settle", offsetof(Timeouts, settle), 150},
    {"maas", offsetof(Timeouts, maas), 15 * 60},
    {"commission", offsetof(Timeouts, commission), 45 * 60},
    {"deploy", offsetof(Timeouts, deploy), 60 * 60},
};

void *site_own(Site *site, void *data, GDestroyNotify destroy)
{
    if (data)
        g_array_append_vals(site->owned, &(Owned){data, destroy}, 1);
    return data;
}

void site_read_path(Site *site, Problems *problems, const Node *node, const char **path)
{
    const char *read = site_own(site, node_path(problems, node), g_free);
    if (read)
        *path = read;
}

static Site *site_new(void)
{
    Site *site = g_new(Site, 1);
    *site = (Site){
        .ssh = {.user = "rackwake", .port = 22},
        .netboot = {.port = 8680},
        .maas = {.pool = "usable", .requests = 5, .poll = 5},
        .limits = {.installs = 100, .connections = 768, .first_failures = 5, .power_on_spacing = 2},
        .networks = g_ptr_array_new(),
        .hosts = g_ptr_array_new(),
        .hooks = g_ptr_array_new_with_free_func(g_free),
        .cables = g_ptr_array_new_with_free_func(g_free),
        .hosts_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .hosts_by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .plugs_by_end = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .spots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .plan_texts = g_string_chunk_new(1 << 16),
        .documents = documents_new(),
        .owned = g_array_new(FALSE, FALSE, sizeof(Owned)),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(timeouts); i++)
        G_STRUCT_MEMBER(double, &site->timeouts, timeouts[i].offset) = timeouts[i].seconds;
    return site;
}

void site_free(Site *site)
{
    if (!site)
        return;
    for (guint i = 0; i < site->owned->len; i++) {
        Owned owned = g_array_index(site->owned, Owned, i);
        owned.destroy(owned.data);
    }
    g_array_unref(site->owned);
    g_ptr_array_unref(site->networks);
    g_ptr_array_unref(site->hosts);
    g_ptr_array_unref(site->hooks);
    g_ptr_array_unref(site->cables);
    g_hash_table_unref(site->hosts_by_name);
    g_hash_table_unref(site->hosts_by_identity);
    g_hash_table_unref(site->plugs_by_end);
    g_hash_table_unref(site->devices);
    g_hash_table_unref(site->spots);
    g_string_chunk_free(site->plan_texts);
    documents_free(site->documents);
    g_free(site);
}

Host *site_find_identity(const Site *site, const char *identity)
{
    g_autofree char *key = g_ascii_strdown(identity ? identity : "", -1);
    return g_hash_table_lookup(site->hosts_by_identity, key);
}

Host *site_find_host(const Site *site, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_hash_table_lookup(site->hosts_by_name, lower);
}

static void read_matching(Problems *problems, const Node *node, const char *pattern, const char *what,
                          const char **value)
{
    if (node_text(problems, node, value) && !regex_finds(pattern, *value, G_REGEX_DOLLAR_ENDONLY))
        problems_add(problems, node->place, "expected %s", what);
}

static const char **read_servers(Site *site, Problems *problems, const Node *list, bool allow_names)
{
    const char **servers = site_own(site, g_new0(const char *, node_count(list) + 1), g_free);
    Address address;
    for (guint i = 0; i < node_count(list); i++)
        if (node_text(problems, node_at(list, i), &servers[i]) && !address_parse(servers[i], &address) &&
            !(allow_names && address_is_hostname(servers[i])))
            problems_add(problems, node_at(list, i)->place, "'%s' is not an IP address%s", servers[i],
                         allow_names ? " or a host name" : "");
    return servers;
}

static void read_network(Site *site, Problems *problems, const Node *node)
{
    if (!node_map(problems, node, WORDS("subnet", "gateway", "dns", "ntp")))
        return;
    Network *network = site_own(site, g_new0(Network, 1), g_free);
    network->dns = read_servers(site, problems, node_get(node, "dns"), false);
    network->ntp = read_servers(site, problems, node_get(node, "ntp"), true);
    const Node *subnet = node_need(problems, node, "subnet"), *gateway = node_get(node, "gateway");
    const char *text;
    if (!node_text(problems, subnet, &text))
        return;
    if (!address_parse_subnet(text, &network->subnet)) {
        problems_add(problems, subnet->place, "expected a subnet such as 10.1.1.0/24, not '%s'", text);
        return;
    }
    Address address;
    if (node_text(problems, gateway, &network->gateway) &&
        !(address_parse(network->gateway, &address) && address_in(&address, &network->subnet)))
        problems_add(problems, gateway->place, "the gateway '%s' is not an address in %s", network->gateway,
                     text);
    FOR_EACH (const Network, other, site->networks)
        if (address_in(&other->subnet, &network->subnet) || address_in(&network->subnet, &other->subnet))
            problems_add(problems, subnet->place, "%s overlaps an earlier network", text);
    g_ptr_array_add(site->networks, network);
}

static void read_ssh(Site *site, Problems *problems, const Node *node)
{
    if (!node_map(problems, node, WORDS("user", "key", "authorized_keys", "port", "jump")))
        return;
    read_matching(problems, node_get(node, "user"), "^[A-Za-z_][A-Za-z0-9_.-]*$", "a user name",
                  &site->ssh.user);
    site_read_path(site, problems, node_get(node, "key"), &site->ssh.key);
    site_read_path(site, problems, node_get(node, "authorized_keys"), &site->ssh.authorized_keys);
    node_int(problems, node_get(node, "port"), 1, 65535, &site->ssh.port);
    read_matching(problems, node_get(node, "jump"), "^[A-Za-z0-9_\\[][][A-Za-z0-9_.@:-]*$",
                  "a jump host such as ops@bastion:2222, or none", &site->ssh.jump);
    if (same(site->ssh.jump, "none"))
        site->ssh.jump = NULL;
}

static void read_apt(Site *site, Problems *problems, const Node *node)
{
    if (!node_map(problems, node, WORDS("mirror", "proxy")))
        return;
    read_matching(problems, node_get(node, "mirror"), PLAIN_URL, &site->apt.mirror);
    read_matching(problems, node_get(node, "proxy"), PLAIN_URL, &site->apt.proxy);
}

static void read_netboot(Site *site, Problems *problems, const Node *node)
{
    NetbootSettings *netboot = &site->netboot;
    int mode;
    site->installer = INSTALLER_NETBOOT;
    if (!node_map(problems, node, WORDS("interface", "image", "ramdisk", "dhcp", "port", "kernel_args")))
        return;
    read_matching(problems, node_get(node, "interface"), "^[A-Za-z0-9_.-]{1,15}$", "an interface name",
                  &netboot->interface);
    read_matching(problems, node_get(node, "kernel_args"), "^[A-Za-z0-9_.,:/@+= -]+$",
                  "kernel arguments, without quotes or shell characters", &netboot->kernel_args);
    site_read_path(site, problems, node_get(node, "image"), &netboot->image);
    site_read_path(site, problems, node_get(node, "ramdisk"), &netboot->ramdisk);
    node_int(problems, node_get(node, "port"), 1, 65535, &netboot->port);
    if (node_choice(problems, node_get(node, "dhcp"), WORDS("full", "proxy"), &mode))
        netboot->proxy = mode == 1;
}

static void read_maas(Site *site, Problems *problems, const Node *node)
{
    MaasSettings *maas = &site->maas;
    const Node *key = node_get(node, "api_key"), *pool = node_get(node, "pool"),
               *poll = node_get(node, "poll");
    int power, scripts;
    site->installer = INSTALLER_MAAS;
    if (!node_map(problems, node,
                  WORDS("url", "api_key", "ca", "series", "pool", "power", "requests", "poll", "owners",
                        "site_scripts")))
        return;
    read_matching(problems, node_get(node, "url"), PLAIN_URL, &maas->url);
    if (key)
        maas->api_key = site_own(site, secret_read(problems, key), (GDestroyNotify)secret_free);
    site_read_path(site, problems, node_get(node, "ca"), &maas->ca_file);
    node_text(problems, node_get(node, "series"), &maas->series);
    if (node_text(problems, pool, &maas->pool) && same(maas->pool, "default"))
        problems_add(problems, pool->place,
                     "the pool 'default' is where hosts that are not usable go; name another");
    if (node_choice(problems, node_get(node, "power"), WORDS("manual", "maas"), &power))
        maas->owns_power = power == 1;
    if (node_choice(problems, node_get(node, "site_scripts"), WORDS("false", "true"), &scripts))
        maas->site_scripts = scripts == 1;
    const Node *owners = node_get(node, "owners");
    if (owners)
        maas->owners = site_own(site, g_new0(const char *, node_count(owners) + 1), g_free);
    for (guint i = 0; i < node_count(owners); i++)
        node_text(problems, node_at(owners, i), &maas->owners[i]);
    node_int(problems, node_get(node, "requests"), 2, 256, &maas->requests);
    if (node_seconds(problems, poll, &maas->poll) && maas->poll < 0.05)
        problems_add(problems, poll->place, "the least time between polls is 50ms");
}

static void read_install(Site *site, Problems *problems, const Node *node)
{
    const Node *netboot = node_get(node, "netboot"), *maas = node_get(node, "maas");
    node_map(problems, node, WORDS("netboot", "maas"));
    if (netboot && maas)
        problems_add(problems, node->place, "give either netboot or maas");
    if (netboot)
        read_netboot(site, problems, netboot);
    if (maas)
        read_maas(site, problems, maas);
}

static void read_timeouts(Site *site, Problems *problems, const Node *node)
{
    const char *keys[G_N_ELEMENTS(timeouts) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(timeouts); i++) {
        const Node *value = node_get(node, keys[i] = timeouts[i].key);
        double *seconds = G_STRUCT_MEMBER_P(&site->timeouts, timeouts[i].offset);
        if (node_seconds(problems, value, seconds) && *seconds < 0.01)
            problems_add(problems, value->place, "a timeout cannot be zero");
    }
    node_map(problems, node, keys);
}

static void read_limits(Site *site, Problems *problems, const Node *node)
{
    if (!node_map(problems, node, WORDS("installs", "connections", "power_on_spacing", "first_failures")))
        return;
    node_int(problems, node_get(node, "installs"), 1, SITE_MAX_HOSTS, &site->limits.installs);
    node_int(problems, node_get(node, "connections"), 1, 4096, &site->limits.connections);
    node_int(problems, node_get(node, "first_failures"), 0, SITE_MAX_HOSTS, &site->limits.first_failures);
    node_seconds(problems, node_get(node, "power_on_spacing"), &site->limits.power_on_spacing);
}

static void read_settings(Site *site, Problems *problems, const Node *root)
{
    const Node *version = node_get(root, "version"), *networks = node_get(root, "networks");
    const char *text;
    if (node_text(problems, version, &text) && !same(text, G_STRINGIFY(SITE_VERSION)))
        problems_add(problems, version->place, "this rackwake reads site files of version %d, not '%s'",
                     SITE_VERSION, text);
    node_text(problems, node_get(root, "name"), &site->name);
    site_read_path(site, problems, node_get(root, "state"), &site->state);
    site_read_path(site, problems, node_get(root, "templates"), &site->templates);
    read_ssh(site, problems, node_get(root, "ssh"));
    read_apt(site, problems, node_get(root, "apt"));
    read_install(site, problems, node_get(root, "install"));
    read_timeouts(site, problems, node_get(root, "timeouts"));
    read_limits(site, problems, node_get(root, "limits"));
    hooks_read(site, problems, node_get(root, "hooks"));
    if (networks)
        g_ptr_array_set_size(site->networks, 0);
    for (guint i = 0; i < node_count(networks); i++)
        read_network(site, problems, node_at(networks, i));
}

static char *ledger_beside(const char *file)
{
    const char *slash = strrchr(file, '/'), *dot = strrchr(slash ? slash : file, '.');
    return g_strdup_printf("%.*s.db", (int)(dot ? dot - file : (long)strlen(file)), file);
}

/* One more file must not lead to another ledger, where every host would look new. */
static void find_ledger(Site *site, const char *const *paths)
{
    struct stat found = {0}, info;
    for (const char *const *path = paths; *path; path++) {
        const char *ledger = site_own(site, ledger_beside(*path), g_free);
        if (!site->state)
            site->state = ledger;
        if (stat(ledger, &info) < 0)
            continue;
        if (!found.st_mode) {
            site->state = ledger;
            found = info;
        } else if (info.st_dev != found.st_dev || info.st_ino != found.st_ino) {
            site->second_state = ledger;
        }
    }
}

Site *site_load(const char *const *paths, bool with_plan, Problems *problems)
{
    g_autoptr(Site) site = site_new();
    g_autoptr(GPtrArray) roots = g_ptr_array_new();
    const Node *cabling = NULL, *version = NULL;
    guint files = 0;
    for (; paths[files]; files++) {
        const Node *root = documents_load(site->documents, paths[files], NULL, problems);
        if (!node_map(problems, root,
                      WORDS("version", "name", "state", "cabling", "ssh", "apt", "networks", "install",
                            "timeouts", "limits", "templates", "profiles", "hosts", "waivers", "hooks",
                            "anchors")))
            continue;
        read_settings(site, problems, root);
        cabling = node_get(root, "cabling") ? node_get(root, "cabling") : cabling;
        version = version ? version : node_get(root, "version");
        g_ptr_array_add(roots, (Node *)root);
    }
    if (roots->len < files)
        return NULL;
    if (!version)
        problems_add(problems, (Place){paths[0], 1, 1}, "'version: %d' is missing", SITE_VERSION);
    site->shares_state = site->state;
    if (!site->state)
        find_ledger(site, paths);
    hosts_read(site, roots, problems);
    link_check_boot_addresses(site, problems);
    cabling_read(site, with_plan ? cabling : NULL, problems);
    FOR_EACH (const Node, root, roots)
        waivers_read(site, problems, node_get(root, "waivers"));
    return problems_count(problems) ? NULL : g_steal_pointer(&site);
}
