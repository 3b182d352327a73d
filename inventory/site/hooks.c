#include "inventory/site/hooks.h"

#include "base/text.h"

#define DEFAULT_SECONDS 30
#define MAX_SECONDS 600
#define MAX_HOOKS 32

static void check_name(const Site *site, Problems *problems, const Node *node, const char *name)
{
    if (!text_matches(name, "^[a-z0-9][a-z0-9_-]{0,39}\\z"))
        problems_add(problems, node->place, "a hook's name is up to 40 letters, digits and dashes");
    FOR_EACH (const Hook, other, site->hooks)
        if (same(other->name, name))
            problems_add(problems, node->place, "there is already a hook called '%s'", name);
}

static guint read_events(Problems *problems, const Node *list)
{
    guint events = list ? 0 : G_MAXUINT;
    int event;
    for (guint i = 0; i < node_count(list); i++)
        if (node_choice(problems, node_at(list, i), WORDS(HOOK_EVENT_NAMES), &event))
            events |= 1U << event;
    return events;
}

static void read_hook(Site *site, Problems *problems, const Node *node)
{
    const Node *name = node_need(problems, node, "name"), *url = node_get(node, "url"),
               *timeout = node_get(node, "timeout");
    Hook hook = {
        .directory = site_own(site, g_path_get_dirname(node->place.file), g_free),
        .url = site_own(site, secret_read(problems, url), (GDestroyNotify)secret_free),
        .token = site_own(site, secret_read(problems, node_get(node, "token")), (GDestroyNotify)secret_free),
        .events = read_events(problems, node_get(node, "events")),
        .timeout = DEFAULT_SECONDS};
    if (node_text(problems, name, &hook.name))
        check_name(site, problems, name, hook.name);
    node_text(problems, node_get(node, "command"), &hook.command);
    site_read_path(site, problems, node_get(node, "ca"), &hook.ca_file);
    if (!hook.command == !url)
        problems_add(problems, node->place, "give either 'command' or 'url'");
    else if (hook.command && (hook.token || hook.ca_file))
        problems_add(problems, node->place, "'token' and 'ca' go only with 'url'");
    if (url && hook.url && secret_value(hook.url) && !text_matches(secret_value(hook.url), HOOK_URL_FORM))
        problems_add(problems, url->place, "expected an http or https URL with no password in it");
    if (node_seconds(problems, timeout, &hook.timeout) && (hook.timeout < 0.1 || hook.timeout > MAX_SECONDS))
        problems_add(problems, timeout->place, "a hook's timeout is from 100ms to 10m");
    g_ptr_array_add(site->hooks, g_memdup2(&hook, sizeof hook));
}

void hooks_read(Site *site, Problems *problems, const Node *list)
{
    if (list)
        g_ptr_array_set_size(site->hooks, 0);
    if (list && node_count(list) > MAX_HOOKS) {
        problems_add(problems, list->place, "that is past the limit of %d hooks", MAX_HOOKS);
        return;
    }
    for (guint i = 0; i < node_count(list); i++)
        if (node_map(problems, node_at(list, i),
                     WORDS("name", "command", "url", "token", "ca", "events", "timeout")))
            read_hook(site, problems, node_at(list, i));
}
