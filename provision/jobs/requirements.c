#include "provision/jobs/requirements.h"

#include "base/range.h"
#include "provision/install/installer.h"
#include "provision/jobs/selection.h"

#include <sys/socket.h>

/* Each gives what is missing for the host, or NULL. */
typedef const char *(*Requirement)(const Task *task, Needs needs);

/* A BMC that a scan has missed is its host's own trouble. Where a scan has found none, it has yet to be run.
 */
static const char *bmc_address(const Task *task, G_GNUC_UNUSED Needs needs)
{
    const Host *host = task->host;
    bool was_missed = task->site->knows_a_bmc && (host->serial || host->bmc.mac);
    if (!selection_uses_bmc(task) || host->bmc.address || was_missed)
        return NULL;
    return "bmc.address (or `rackwake scan --write` must find it, by its serial or bmc.mac)";
}

static const char *bmc_login_keys(const Task *task, G_GNUC_UNUSED Needs needs)
{
    if (!selection_uses_bmc(task) || (task->host->bmc.username && task->host->bmc.password))
        return NULL;
    return "bmc.username and bmc.password";
}

static const char *address(const Task *task, Needs needs)
{
    return needs & NEED_ADDRESS && !task->host->address ? "address" : NULL;
}

/* An agent can log in, but an install must know which key to authorize. */
static const char *key(const Task *task, Needs needs)
{
    if (!(needs & NEED_LOGIN) || task->site->ssh.key)
        return NULL;
    return selection_is_to_be_installed(task) || !g_getenv("SSH_AUTH_SOCK") ? "ssh.key" : NULL;
}

static const char *network(const Task *task, G_GNUC_UNUSED Needs needs)
{
    const Network *own = task->host->network;
    if (!selection_is_to_be_installed(task) || (own && own->subnet.family == AF_INET))
        return NULL;
    return "an IPv4 address in one of 'networks', to install";
}

static const char *installer(const Task *task, G_GNUC_UNUSED Needs needs)
{
    if (!selection_is_to_be_installed(task))
        return NULL;
    if (!task->shared->installer)
        return "install.maas or install.netboot, to install (`rackwake adopt` takes a host as it is)";
    return task->shared->installer->lacks(task->site, task->host);
}

bool requirements_check(const Run *run, Needs needs, GError **error)
{
    static const Requirement requirements[] = {bmc_address, bmc_login_keys, address, key, network, installer};
    g_autoptr(json_t) lacking = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(requirements); i++)
        FOR_EACH (const Task, task, run->tasks) {
            const char *missing = selection_is_taken(task) ? requirements[i](task, needs) : NULL;
            if (missing)
                json_append_to(lacking, missing, task->host->name);
        }
    g_autoptr(GString) text = g_string_new(NULL);
    const char *missing;
    json_t *hosts;
    json_object_foreach (lacking, missing, hosts) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        JSON_EACH (name, hosts)
            g_ptr_array_add(names, (char *)json_string_value(name));
        g_autofree char *range = range_compress(names);
        g_string_append_printf(text, "%s%s: the site file must give %s", text->len ? "\n" : "", range,
                               missing);
    }
    return text->len == 0 || fail(error, ERR_INPUT, "%s", text->str);
}
