#include "inventory/site/scheduler.h"

#include "base/net/jump.h"
#include "base/text.h"

static void read_slurm(Site *site, Problems *problems, const Node *node)
{
    site->scheduler.kind = SCHEDULER_SLURM;
    if (!node_map(problems, node, WORDS("on")))
        return;
    const Node *on = node_get(node, "on");
    if (node_text(problems, on, &site->scheduler.slurm.on) && !text_matches(on->text, JUMP_DESTINATION_FORM))
        problems_add(problems, on->place, "expected a host such as login1 or ops@login1:2222");
}

static void read_kubernetes(Site *site, Problems *problems, const Node *node)
{
    SchedulerSettings *settings = &site->scheduler;
    settings->kind = SCHEDULER_KUBERNETES;
    if (!node_map(problems, node, WORDS("kubeconfig", "context", "url", "token", "ca")))
        return;
    const Node *url = node_get(node, "url"), *token = node_get(node, "token");
    site_read_path(site, problems, node_get(node, "kubeconfig"), &settings->kubernetes.kubeconfig);
    node_text(problems, node_get(node, "context"), &settings->kubernetes.context);
    site_read_path(site, problems, node_get(node, "ca"), &settings->kubernetes.ca_file);
    settings->kubernetes.token = site_own(site, secret_read(problems, token), (GDestroyNotify)secret_free);
    if (node_text(problems, url, &settings->kubernetes.url) &&
        !text_matches(url->text, "^https?://[a-z0-9_.:/~%+\\[\\]-]+\\z"))
        problems_add(problems, url->place, "expected an http or https URL with no password in it");
    if (url && (node_get(node, "kubeconfig") || node_get(node, "context")))
        problems_add(problems, node->place, "give either 'kubeconfig' and 'context', or 'url' and 'token'");
    else if (url)
        node_need(problems, node, "token");
    else if (token || node_get(node, "ca"))
        problems_add(problems, node->place, "'token' and 'ca' go only with 'url'");
}

static void read_command(Problems *problems, const Node *map, const char *key, const char **command)
{
    const Node *node = node_need(problems, map, key);
    if (node_text(problems, node, command) && !text_matches(*command, "\\S"))
        problems_add(problems, node->place, "the command '%s' is empty", key);
}

static void read_commands(Site *site, Problems *problems, const Node *node)
{
    SchedulerSettings *settings = &site->scheduler;
    settings->kind = SCHEDULER_COMMANDS;
    settings->commands.directory = site_own(site, g_path_get_dirname(node->place.file), g_free);
    read_command(problems, node, "drain", &settings->commands.drain);
    read_command(problems, node, "idle", &settings->commands.idle);
    read_command(problems, node, "resume", &settings->commands.resume);
}

void scheduler_settings_read(Site *site, Problems *problems, const Node *node)
{
    site->scheduler = (SchedulerSettings){0};
    if (node->kind == NODE_SCALAR) {
        static const SchedulerKind kinds[] = {SCHEDULER_NONE, SCHEDULER_SLURM, SCHEDULER_KUBERNETES};
        int choice;
        if (node_choice(problems, node, WORDS("none", "slurm", "kubernetes"), &choice))
            site->scheduler.kind = kinds[choice];
        return;
    }
    if (!node_map(problems, node, WORDS("slurm", "kubernetes", "drain", "idle", "resume")))
        return;
    const Node *slurm = node_get(node, "slurm"), *kubernetes = node_get(node, "kubernetes");
    bool has_commands = node_get(node, "drain") || node_get(node, "idle") || node_get(node, "resume");
    if ((slurm != NULL) + (kubernetes != NULL) + has_commands != 1)
        problems_add(problems, node->place,
                     "give one of 'slurm', 'kubernetes', or the commands 'drain', 'idle' and 'resume'");
    else if (slurm)
        read_slurm(site, problems, slurm);
    else if (kubernetes)
        read_kubernetes(site, problems, kubernetes);
    else
        read_commands(site, problems, node);
}
