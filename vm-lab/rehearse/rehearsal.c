#include "vm-lab/rehearse/rehearsal.h"

#include "base/net/address.h"
#include "base/process.h"
#include "vm-lab/fabric/fabric.h"
#include "vm-lab/rehearse/from_site.h"
#include "vm-lab/sandbox.h"

#include <stdio.h>

#define HEADING "# Written by `rackwake-lab rehearse`, and of use only inside that lab.\n"
#define PASSWORD "rehearsal"
#define FACTORY_PASSWORD "factory"
#define SPARE_SUBNET "100.127.0.0/16" /* for hosts that have no IPv4 address in one of the site's */

json_t *rehearsal_read_site(const char *path, GError **error)
{
    json_error_t problem;
    g_autoptr(json_t) site =
        same(path, "-") ? json_loadf(stdin, 0, &problem) : json_load_file(path, 0, &problem);
    const json_t *mistake = json_array_get(json_at(site, "errors"), 0);
    if (json_text(mistake, "message"))
        return fail_null(error, ERR_INPUT,
                         "the site has errors, which `rackwake check` lists; the first is: %s",
                         json_text(mistake, "message"));
    bool whole = json_text(site, "state") && json_array_size(json_at(site, "hosts"));
    JSON_EACH (host, json_at(site, "hosts"))
        whole &= json_text(host, "name") != NULL;
    if (!whole)
        return fail_null(error, ERR_INPUT,
                         "%s: expected the output of `rackwake check --json` for a site with hosts%s%s", path,
                         site ? "" : ": ", site ? "" : problem.text);
    return g_steal_pointer(&site);
}

/* By lower-case device, then by port: the far end of each Ethernet cable. */
static json_t *index_cables(const json_t *site)
{
    json_t *index = json_object();
    JSON_EACH (cable, json_at(site, "cables"))
        for (int end = 0; end < 2 && same(json_text(cable, "protocol"), "ethernet"); end++) {
            const char *near = json_text(cable, end ? "z" : "a"), *port = near ? strchr(near, ':') : NULL;
            g_autofree char *device = port ? g_ascii_strdown(near, port - near) : NULL;
            if (!port || same_nocase(port + 1, "bmc"))
                continue;
            if (!json_object_get(index, device))
                json_object_set_new(index, device, json_object());
            json_object_set(json_object_get(index, device), port + 1, json_at(cable, end ? "a" : "z"));
        }
    return index;
}

static bool is_in(const char *text, const json_t *network)
{
    Address address, subnet;
    return text && address_parse(text, &address) && json_text(network, "subnet") &&
           address_parse_subnet(json_text(network, "subnet"), &subnet) && address_in(&address, &subnet);
}

static const json_t *network_of(const json_t *host, const json_t *networks)
{
    JSON_EACH (network, networks)
        if (is_in(json_text(host, "address"), network))
            return network;
    return NULL;
}

/* Every secret is replaced, so the rehearsal needs none of the site's. A simulated machine has no shell for
 * the site's own checks. */
static json_t *overlay_entry(const json_t *host, const char *bmc_address, json_t *address)
{
    json_t *bmc = json_pack("{ss ss ss ss ss* ss ss ss}", "address", bmc_address, "username", "root",
                            "password", PASSWORD, "previous_password", PASSWORD, "initial_password",
                            json_at(host, "bmc/has_initial_password") ? FACTORY_PASSWORD : NULL, "tls", "pin",
                            "tls_min", "1.2", "system", "1");
    return json_pack("{ss so ss s[] so*}", "name", json_text(host, "name"), "bmc", bmc, "series", "jammy",
                     "checks", "address", address);
}

/* A tagged subnet gets a rack, with a native subnet that is made up. `racks` is by subnet. */
static void add_to_rack(json_t *racks, const json_t *host, const char *subnet)
{
    size_t number = json_object_size(racks);
    if (!json_object_get(racks, subnet))
        json_object_set_new(racks, subnet,
                            json_pack("{so sO ss}", "network",
                                      json_sprintf("100.126.%zu.%zu/30", number / 64, number % 64 * 4 + 1),
                                      "vlan", json_at(host, "link/vlan"), "vlan_network", subnet));
    json_append_to(json_object_get(racks, subnet), "hosts", json_text(host, "name"));
}

/* Hosts keep their own addresses, which inside the lab lead nowhere else. */
static void add_hosts(const json_t *site, json_t *lab, json_t *overlay)
{
    g_autoptr(json_t) cables = index_cables(site), racks = json_object();
    json_t *networks = json_at(overlay, "networks");
    bool any_homeless = false;
    JSON_EACH (host, json_at(site, "hosts")) {
        guint high = host_i / 250, low = host_i % 250 + 1;
        g_autofree char *bmc_address = g_strdup_printf("127.77.%u.%u", high, low),
                        *key = g_ascii_strdown(json_text(host, "name"), -1);
        json_t *machine = machine_from_site(host, json_object_get(cables, key));
        json_put(machine, "bmc", bmc_address);
        json_put(machine, "password", json_at(host, "bmc/has_initial_password") ? FACTORY_PASSWORD : NULL);
        json_array_append_new(json_at(lab, "hosts"), machine);
        const json_t *network = network_of(host, networks);
        if (json_at(host, "link/vlan"))
            add_to_rack(racks, host, network ? json_text(network, "subnet") : SPARE_SUBNET);
        bool homeless = !network;
        any_homeless |= homeless;
        json_array_append_new(
            json_at(overlay, "hosts"),
            overlay_entry(host, bmc_address, homeless ? json_sprintf("100.127.%u.%u", high, low) : NULL));
    }
    if (any_homeless)
        json_array_append_new(networks, json_pack("{ss}", "subnet", SPARE_SUBNET));
    JSON_EACH (network, networks) {
        json_t *rack = json_object_get(racks, json_text(network, "subnet"));
        if (rack)
            json_array_append(json_at(lab, "racks"), rack);
        else
            json_append_to(json_at(lab, "maas"), "subnets", json_text(network, "subnet"));
    }
}

/* Simulated machines are installed by the MAAS stand-in, whichever installer the site has. The name differs
 * so that the real ledger would refuse this site. */
static json_t *overlay_settings(const json_t *site, const char *ledger, const char *key)
{
    json_t *networks = json_array();
    JSON_EACH (network, json_at(site, "networks"))
        if (json_text(network, "subnet") && !strchr(json_text(network, "subnet"), ':'))
            json_array_append(networks, network);
    const char *name = json_text(site, "name");
    json_t *maas = json_pack("{ss ss ss ss ss}", "url", "http://127.0.0.1:5240/MAAS", "api_key",
                             "admin:token:secret", "series", "jammy", "power", "manual", "poll", "200ms");
    return json_pack("{ss+ ss s{ss ss si ss} s{so} s{si} so ss s[] s[]}", "name", name ? name : "site",
                     "-rehearsal", "state", ledger, "ssh", "key", key, "previous_key", key, "port", 22,
                     "jump", "none", "install", "maas", maas, "limits", "power_on_spacing", 0, "networks",
                     networks, "scheduler", "none", "hooks", "hosts");
}

static bool write_yaml(const char *path, const json_t *content, GError **error)
{
    g_autofree char *old = NULL, *json = json_dumps(content, JSON_INDENT(1)),
                    *text = g_strconcat(HEADING, json, "\n", NULL);
    if (g_file_get_contents(path, &old, NULL, NULL) && *old && !g_str_has_prefix(old, HEADING))
        return fail(error, ERR_INPUT, "%s is there already, and is not an overlay of an earlier rehearsal",
                    path);
    return g_file_set_contents(path, text, -1, error);
}

static bool cables_every_adapter(const char *path, const char *directory)
{
    g_autoptr(Lab) trial = lab_read(path, directory, NULL);
    if (!trial)
        return false;
    FOR_EACH (const Device, adapter, trial->fabric->adapters)
        if (!device_port(adapter, 1))
            return false;
    return true;
}

/* The machines must be healthy, so a plan that would leave an adapter without its link is not used. */
static bool write_lab(const char *path, json_t *lab, const json_t *site, const char *directory,
                      GError **error)
{
    json_t *fabric = fabric_from_site(site);
    if (fabric) {
        json_object_set_new(lab, "fabric", fabric);
        if (write_yaml(path, lab, NULL) && cables_every_adapter(path, directory))
            return true;
        g_printerr(
            "rackwake-lab: the InfiniBand plan does not give one cable to each adapter and to nothing else "
            "but switches, so the adapters are on one ideal switch\n");
        json_object_del(lab, "fabric");
    }
    return write_yaml(path, lab, error);
}

static bool hide_ledger(const char *directory, const char *state, GError **error)
{
    g_autofree char *log = g_strconcat(state, "-wal", NULL), *index = g_strconcat(state, "-shm", NULL),
                    *locks = g_strconcat(state, "-locks", NULL);
    return sandbox_hide(directory, WORDS(state, log, index, locks), error);
}

char *rehearsal_prepare(const json_t *site, const char *directory, const char *overlay_path, GError **error)
{
    g_autofree char *ledger = g_build_filename(directory, "rehearsal.db", NULL),
                    *key = g_build_filename(directory, "id_ed25519", NULL),
                    *lab_path = g_build_filename(directory, "machines.yaml", NULL), *output = NULL;
    g_autoptr(json_t) overlay = overlay_settings(site, ledger, key);
    g_autoptr(json_t) lab = json_pack("{si s{ss} s{} s[] s[]}", "version", 1, "bmc", "password", PASSWORD,
                                      "maas", "hosts", "racks");
    add_hosts(site, lab, overlay);
    return hide_ledger(directory, json_text(site, "state"), error) &&
                   g_file_set_contents(ledger, "", 0, error) &&
                   process_run(WORDS("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key), &output,
                               error) &&
                   write_lab(lab_path, lab, site, directory, error) &&
                   write_yaml(overlay_path, overlay, error)
               ? g_steal_pointer(&lab_path)
               : NULL;
}
