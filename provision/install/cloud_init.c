#include "provision/install/cloud_init.h"

#include "base/net/public_key.h"
#include "base/template.h"
#include "provision/system/user_data.h"

static bool read_keys(const char *path, GStrvBuilder *keys, GError **error)
{
    g_auto(GStrv) lines = public_keys_read(path, error);
    if (lines)
        g_strv_builder_addv(keys, (const char **)lines);
    return lines;
}

static char *sample_user_data(const Shared *shared, const Host *host, GError **error)
{
    const char *templates = shared->site->templates;
    g_autoptr(json_t) values =
        user_data_sample_values(shared->site, host, (const char *const *)shared->authorized_keys);
    g_autofree char *meta_data = template_render(templates, "meta-data.yaml", values, error),
                    *network =
                        meta_data ? template_render(templates, "network-config.yaml", values, error) : NULL;
    return network ? user_data_render(shared->site, host, values, NULL, error) : NULL;
}

bool cloud_init_prepare(Shared *shared, const GPtrArray *hosts, GError **error)
{
    const Site *site = shared->site;
    g_autoptr(GStrvBuilder) keys = g_strv_builder_new();
    if (shared->ssh_key)
        g_strv_builder_add(keys, sshkey_public(shared->ssh_key));
    if (site->ssh.authorized_keys && !read_keys(site->ssh.authorized_keys, keys, error))
        return false;
    shared->authorized_keys = g_strv_builder_end(keys);
    if (site->templates && !g_file_test(site->templates, G_FILE_TEST_IS_DIR))
        return fail(error, ERR_INPUT, "templates: %s is not a directory", site->templates);
    g_autoptr(GHashTable) tried = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const Host, host, hosts) {
        if (!g_hash_table_add(tried, (char *)(host->profile ? host->profile : "")))
            continue;
        g_autofree char *text = sample_user_data(shared, host, error);
        if (!text)
            return false;
    }
    return true;
}

char *cloud_init_preview(const Site *site, const Host *host, GError **error)
{
    if (!host->network)
        return fail_null(error, ERR_INPUT, "%s: the site file must give an address in one of 'networks'",
                         host->name);
    Shared shared = {.site = site, .ssh_key = site->ssh.key ? sshkey_load(site->ssh.key, NULL) : NULL};
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    char *text = cloud_init_prepare(&shared, none, error) ? sample_user_data(&shared, host, error) : NULL;
    sshkey_free(shared.ssh_key);
    g_strfreev(shared.authorized_keys);
    return text;
}

json_t *cloud_init_values(const Shared *shared, const Host *host, const char *install_id,
                          const char *boot_mac)
{
    return user_data_values(shared->site, host, (const char *const *)shared->authorized_keys, install_id,
                            boot_mac);
}

/* One error lists every command of the module that failed. */
static bool is_missing_snapd(const char *error)
{
    const char *command = error && g_str_has_prefix(error, "('snap', ") ? strstr(error, "Command: ") : NULL;
    return command && g_str_has_prefix(command, "Command: snap set system proxy.") &&
           !strstr(command + 1, "Command: ") && strstr(command, "Exit code: 127");
}

json_t *cloud_init_errors(const json_t *result, bool deployed_by_maas)
{
    json_t *errors = json_array();
    JSON_EACH (error, json_at(result, "v1/errors"))
        if (!deployed_by_maas || !is_missing_snapd(json_string_value(error)))
            json_array_append_new(errors, json_deep_copy(error));
    return errors;
}
