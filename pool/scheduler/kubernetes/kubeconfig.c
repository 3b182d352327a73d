#include "pool/scheduler/kubernetes/kubeconfig.h"

#include "base/node.h"
#include "base/text.h"
#include "base/text_file.h"

#define USE_A_TOKEN "give it a service account's token or a client certificate"

typedef struct {
    const char *key, *advice;
} Unsupported;

static const Unsupported unsupported_in_cluster[] = {
    {"insecure-skip-tls-verify", "give the cluster's certificate-authority"},
    {"tls-server-name", "use a name that the server's certificate has"},
    {"proxy-url", "give the server's own address"},
    {0},
};

static const Unsupported unsupported_in_user[] = {
    {"exec", USE_A_TOKEN}, {"auth-provider", USE_A_TOKEN}, {"username", USE_A_TOKEN},
    {"as", USE_A_TOKEN},   {"as-groups", USE_A_TOKEN},     {0},
};

/* Like node_get, but NULL for what programs write in place of a value that is not set. */
static const Node *setting(const Node *map, const char *key)
{
    const Node *node = node_get(map, key);
    if (!node || node->kind != NODE_SCALAR)
        return node && node->count ? node : NULL;
    if (node->style == STYLE_PLAIN && text_matches(node->text, "^(null|~|false)$"))
        return NULL;
    return *node->text ? node : NULL;
}

static void refuse(Problems *problems, const Node *map, const Unsupported *unsupported)
{
    for (; unsupported->key; unsupported++) {
        const Node *node = setting(map, unsupported->key);
        if (node)
            problems_add(problems, node->place, "rackwake does not support '%s'; %s", unsupported->key,
                         unsupported->advice);
    }
}

/* The cluster, user or context that has this name. */
static const Node *find_entry(Problems *problems, const Node *root, const char *noun, const char *name)
{
    g_autofree char *plural = g_strconcat(noun, "s", NULL);
    const Node *list = node_get(root, plural);
    for (guint i = 0; i < node_count(list); i++) {
        const Node *entry = node_at(list, i), *its_name = node_get(entry, "name");
        if (its_name && same(its_name->text, name))
            return node_need(problems, entry, noun);
    }
    problems_add(problems, (Place){root->place.file, 0, 0}, "there is no %s called '%s'", noun, name);
    return NULL;
}

static const Node *follow(Problems *problems, const Node *root, const Node *context, const char *noun)
{
    const char *name;
    if (!node_text(problems, node_need(problems, context, noun), &name))
        return NULL;
    return find_entry(problems, root, noun, name);
}

/* No message repeats the path, since the secret itself may have been put in its place. */
static char *read_file(Problems *problems, const Node *node)
{
    g_autofree char *path = node_path(problems, node);
    char *text = path ? text_file_read(path, NULL) : NULL;
    if (path && !text)
        problems_add(problems, node->place, "this is not the path of a text file that can be read");
    return text;
}

static char *read_base64(Problems *problems, const Node *node)
{
    const char *base64;
    if (!node_text(problems, node, &base64))
        return NULL;
    gsize length;
    g_autofree guchar *bytes = g_base64_decode(base64, &length);
    return g_strndup((char *)bytes, length);
}

/* PEM text, from KEY-data, or else from the file that KEY names. */
static char *read_pem(Problems *problems, const Node *map, const char *key)
{
    g_autofree char *data_key = g_strconcat(key, "-data", NULL);
    const Node *data = setting(map, data_key), *source = data ? data : setting(map, key);
    if (!source)
        return NULL;
    char *pem = data ? read_base64(problems, source) : read_file(problems, source);
    if (pem && !strstr(pem, "-----BEGIN "))
        problems_add(problems, source->place, "this does not hold PEM text");
    else if (text_matches(pem, "BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED"))
        problems_add(problems, source->place, "a key with a passphrase cannot be used");
    return pem;
}

static void read_cluster(Problems *problems, const Node *cluster, Kubeconfig *config)
{
    refuse(problems, cluster, unsupported_in_cluster);
    config->ca = read_pem(problems, cluster, "certificate-authority");
    const Node *server = node_need(problems, cluster, "server");
    const char *url;
    if (!node_text(problems, server, &url))
        return;
    if (!g_str_has_prefix(url, "https://") || strpbrk(url, "@?# "))
        problems_add(problems, server->place, "expected a URL such as https://NAME:6443");
    config->server = g_strndup(url, strlen(url) - g_str_has_suffix(url, "/"));
}

static void read_user(Problems *problems, const Node *user, Kubeconfig *config)
{
    guint before = problems_count(problems);
    refuse(problems, user, unsupported_in_user);
    config->certificate = read_pem(problems, user, "client-certificate");
    config->key = read_pem(problems, user, "client-key");
    const char *token;
    config->token = read_file(problems, setting(user, "tokenFile"));
    if (!config->token && node_text(problems, setting(user, "token"), &token))
        config->token = g_strdup(token);
    if (config->token)
        g_strstrip(config->token);

    if (problems_count(problems) > before)
        return;
    if (!config->certificate != !config->key)
        problems_add(problems, user->place, "a client-certificate and a client-key are needed together");
    else if (!config->certificate && !config->token)
        problems_add(problems, user->place, "this user has no credentials; " USE_A_TOKEN);
}

char *kubeconfig_default_path(GError **error)
{
    const char *named = g_getenv("KUBECONFIG");
    if (!named || !*named)
        return g_build_filename(g_get_home_dir(), ".kube", "config", NULL);
    if (strchr(named, ':'))
        return fail_null(error, ERR_INPUT,
                         "$KUBECONFIG names several files; give one `kubeconfig` in the site file");
    return g_strdup(named);
}

Kubeconfig *kubeconfig_load(const char *path, const char *context, GError **error)
{
    g_autoptr(Documents) documents = documents_new();
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Kubeconfig) config = g_new0(Kubeconfig, 1);
    const Node *root = documents_load(documents, path, NULL, problems);
    if (root && !context && !node_text(problems, setting(root, "current-context"), &context))
        problems_add(problems, root->place, "there is no current-context; name a `context` in the site file");

    const Node *chosen = root && context ? find_entry(problems, root, "context", context) : NULL;
    const Node *cluster = chosen ? follow(problems, root, chosen, "cluster") : NULL;
    const Node *user = chosen ? follow(problems, root, chosen, "user") : NULL;
    config->context = g_strdup(context);
    if (cluster)
        read_cluster(problems, cluster, config);
    if (user)
        read_user(problems, user, config);
    return problems_check(problems, error) ? g_steal_pointer(&config) : NULL;
}

void kubeconfig_free(Kubeconfig *config)
{
    if (!config)
        return;
    g_free(config->context);
    g_free(config->server);
    g_free(config->ca);
    g_free(config->certificate);
    g_free(config->key);
    g_free(config->token);
    g_free(config);
}
