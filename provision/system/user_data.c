#include "provision/system/user_data.h"

#include "base/node.h"
#include "base/template.h"
#include "base/text.h"
#include "base/yaml_write.h"
#include "inventory/link.h"

#define ZFS_PACKAGE "zfsutils-linux"
#define SAMPLE_MAC "02:00:00:00:00:01"

json_t *user_data_values(const Site *site, const Host *host, const char *const *keys, const char *install_id,
                         const char *boot_mac)
{
    const Network *network = host->network;
    g_autofree char *short_name = g_strndup(host->name, strcspn(host->name, "."));
    return json_pack("{ss ss ss? ss? ss ss ss si ss? so so ss sb so ss? ss? sb}", "name", host->name,
                     "short_name", short_name, "profile", host->profile, "rack", host->rack, "install_id",
                     install_id, "mac", boot_mac, "address", host->address, "prefix", network->subnet.prefix,
                     "gateway", network->gateway, "dns", json_from_words(network->dns), "ntp",
                     json_from_words(network->ntp), "user", site->ssh.user, "disable_root",
                     !same(site->ssh.user, "root"), "authorized_keys", json_from_words(keys), "apt_mirror",
                     site->apt.mirror, "apt_proxy", site->apt.proxy, "keep_apt_sources", !site->apt.mirror);
}

void user_data_add_link(json_t *values, const Host *host, const char *const *macs)
{
    const Link *link = link_of(host);
    json_t *ports = json_array(), *ids = json_array();
    for (int i = 0; macs[i]; i++) {
        g_autofree char *id = link->ports[0] ? g_strdup_printf("port%d", i + 1) : g_strdup("boot");
        json_array_append_new(ports, json_pack("{ss ss}", "id", id, "mac", macs[i]));
        json_array_append_new(ids, json_string(id));
    }
    json_t *bond = link->bond ? json_pack("[{ss ss ss ss ss ss}]", "name", BOND_NAME, "mac", macs[0], "mode",
                                          link->bond, "monitor_ms", BOND_MONITOR_MS, "lacp_rate",
                                          BOND_LACP_RATE, "hash_policy", BOND_HASH_POLICY)
                              : NULL;
    json_object_update_new(
        values, json_pack("{so so so? so? ss so? sb}", "ports", ports, "port_ids", ids, "bond", bond, "vlan",
                          link->vlan ? json_integer(link->vlan) : NULL, "vlan_parent",
                          link->bond ? BOND_NAME : json_string_value(json_array_get(ids, 0)), "mtu",
                          link->mtu ? json_integer(link->mtu) : NULL, "stacked", link->bond || link->vlan));
}

json_t *user_data_sample_values(const Site *site, const Host *host, const char *const *keys)
{
    json_t *values = user_data_values(site, host, keys, "sample", SAMPLE_MAC);
    user_data_add_link(values, host, WORDS(SAMPLE_MAC));
    return values;
}

static json_t *call_make_pool(const json_t *values, const Operation *operation)
{
    const json_t *pool = json_array_get(json_at(values, "zfs"), 0);
    g_autoptr(GString) script = g_string_new("#!/bin/sh\nexec /usr/local/sbin/rackwake-make-pool");
    for (const char *const *key = WORDS("pool", "layout", "mountpoint", "bytes", "model"); pool && *key;
         key++)
        text_append_quoted(script, json_text(pool, *key));
    g_string_append_printf(script, " %s %.0f\n", json_text(values, "install_id"),
                           operation && operation->consent.data ? operation->consent.until : 0);
    return json_string(script->str);
}

static json_t *setup_values(const Site *site, const Setup *setup, json_t *seed, const Operation *operation,
                            GError **error)
{
    g_autofree char *script = template_source(site->templates, "make-pool.sh", error);
    if (!script)
        return NULL;
    json_t *values = json_copy(seed);
    json_object_update_new(values, json_deep_copy(setup->values));
    if (json_at(values, "zfs"))
        json_append_to(values, "packages", ZFS_PACKAGE);
    g_autoptr(json_t) docker = json_pack("{s[O*]}", "registry-mirrors", json_at(values, "registry_mirror"));
    g_autofree char *docker_settings = json_to_text(docker);
    json_object_update_new(values,
                           json_pack("{sb sb sb ss so so}", "has_packages",
                                     json_array_size(json_at(values, "packages")) > 0, "has_sources",
                                     json_array_size(json_at(values, "apt_sources")) > 0, "has_files",
                                     json_at(values, "zfs") || json_at(values, "registry_mirror"),
                                     "docker_settings", docker_settings, "make_pool", json_from_text(script),
                                     "call_make_pool", call_make_pool(values, operation)));
    return values;
}

/* The site's, unless the host's own cloud-config names another, or none. */
static const char *apt_proxy_of(const Site *site, const Host *host)
{
    const char *proxy = site->apt.proxy;
    for (const char *const *key = WORDS("proxy", "http_proxy"); host->setup && *key; key++)
        FOR_EACH (const Node, config, host->setup->cloud_configs) {
            const Node *own = node_get(node_get(config, "apt"), *key);
            if (own)
                proxy = own->text;
        }
    return text_matches(proxy, "^[a-z0-9]+://[^\"\\s]+$") ? proxy : NULL;
}

char *user_data_render(const Site *site, const Host *host, json_t *values, const Operation *operation,
                       GError **error)
{
    const char *proxy = apt_proxy_of(site, host);
    json_object_set_new(values, "apt_proxy_setting",
                        proxy ? json_sprintf("Acquire::http::Proxy \"%s\";\n", proxy) : json_null());
    g_autofree char *base = template_render(site->templates, "user-data.yaml", values, error);
    if (!base || !host->setup)
        return g_steal_pointer(&base);
    g_autoptr(json_t) more = setup_values(site, host->setup, values, operation, error);
    g_autofree char *setup = more ? template_render(site->templates, "setup.yaml", more, error) : NULL;
    if (!setup)
        return NULL;
    g_autoptr(Documents) documents = documents_new();
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(GPtrArray) roots = g_ptr_array_new();
    g_ptr_array_add(roots, (Node *)documents_parse(documents, "user-data.yaml", base, problems));
    g_ptr_array_add(roots, (Node *)documents_parse(documents, "setup.yaml", setup, problems));
    g_ptr_array_extend(roots, host->setup->cloud_configs, NULL, NULL);
    g_autofree char *merged = problems_check(problems, error) ? yaml_write_merged(roots) : NULL;
    return merged ? g_strconcat("#cloud-config\n", merged, NULL) : NULL;
}
