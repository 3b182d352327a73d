/* Kubernetes as a kind of scheduler: a drain is a cordon, and jobs are pods.
 *
 * A host's node has its name in lower case, with or without a domain. Each call has its own connection and
 * reads the kubeconfig again, since a token or certificate may be renewed during a run of days. The context
 * stays the one of the first reading, whatever `kubectl config use-context` has done since. */
#include "base/clock.h"
#include "pool/scheduler/kind.h"
#include "pool/scheduler/kubernetes/cordon.h"
#include "pool/scheduler/kubernetes/pod.h"

/* How long one list of the nodes' names is believed about a node that it has, and about one that it lacks. */
#define FOUND_SECONDS 60.0
#define MISSED_SECONDS 5.0

typedef struct {
    const Site *site;
    char *kubeconfig;   /* NULL where the site file has `url` and `token` */
    Kubeconfig *config; /* as it was at first */

    GMutex mutex;  /* guards the rest */
    json_t *names; /* see add_name */
    double names_read_at;
    json_t *hindrances; /* by a pod's UID: why its last eviction was refused */
} Cluster;

static void cluster_close(void *self)
{
    Cluster *cluster = self;
    g_free(cluster->kubeconfig);
    kubeconfig_free(cluster->config);
    json_decref(cluster->names);
    json_decref(cluster->hindrances);
    g_mutex_clear(&cluster->mutex);
    g_free(cluster);
}

static Kubeconfig *config_from_site(const SchedulerSettings *settings, GError **error)
{
    g_autoptr(Documents) files = documents_new();
    if (!secret_resolve(settings->kubernetes.token, files, error))
        return NULL;
    const char *url = settings->kubernetes.url;
    Kubeconfig *config = g_new0(Kubeconfig, 1);
    config->server = g_strndup(url, strlen(url) - g_str_has_suffix(url, "/"));
    config->token = g_strdup(secret_value(settings->kubernetes.token));
    return config;
}

static void *cluster_open(const Site *site, GError **error)
{
    const SchedulerSettings *settings = &site->scheduler;
    Cluster *cluster = g_new(Cluster, 1);
    *cluster = (Cluster){.site = site, .hindrances = json_object()};
    g_mutex_init(&cluster->mutex);
    if (settings->kubernetes.url)
        cluster->config = config_from_site(settings, error);
    else if (settings->kubernetes.kubeconfig)
        cluster->kubeconfig = g_strdup(settings->kubernetes.kubeconfig);
    else
        cluster->kubeconfig = kubeconfig_default_path(error);
    if (cluster->kubeconfig)
        cluster->config = kubeconfig_load(cluster->kubeconfig, settings->kubernetes.context, error);
    if (cluster->config)
        return cluster;
    cluster_close(cluster);
    return NULL;
}

static Api *connect_to(const Cluster *cluster, GError **error)
{
    const Site *site = cluster->site;
    if (!cluster->kubeconfig)
        return api_new(cluster->config, site->scheduler.kubernetes.ca_file, site->timeouts.scheduler);
    g_autoptr(Kubeconfig) config = kubeconfig_load(cluster->kubeconfig, cluster->config->context, error);
    return config ? api_new(config, NULL, site->timeouts.scheduler) : NULL;
}

/* Files a node's name under itself and under its first label. A label that several nodes share gets null,
 * unless it is the whole name of one. */
static void add_name(const json_t *node, void *data)
{
    json_t *names = data;
    const char *name = json_text(node, "metadata/name");
    if (!name)
        return;
    g_autofree char *label = g_strndup(name, strcspn(name, "."));
    const json_t *known = json_object_get(names, label);
    if (!same(json_string_value(known), label))
        json_object_set_new(names, label, known ? json_null() : json_string(name));
    json_put(names, name, name);
}

static const json_t *name_for(const json_t *names, const char *host)
{
    g_autofree char *lower = g_ascii_strdown(host, -1);
    return json_object_get(names, lower);
}

static bool read_names(Cluster *cluster, Api *api, GError **error)
{
    g_autoptr(json_t) names = json_object();
    if (!api_list(api, "/api/v1/nodes", NULL, add_name, names, error))
        return false;
    json_decref(cluster->names);
    cluster->names = g_steal_pointer(&names);
    cluster->names_read_at = clock_now();
    return true;
}

/* The name of a host's node, or the one that it would have if it joined now; for g_free. */
static char *node_of(Cluster *cluster, Api *api, const char *host, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cluster->mutex);
    double lasts = json_is_string(name_for(cluster->names, host)) ? FOUND_SECONDS : MISSED_SECONDS;
    bool is_fresh = cluster->names && clock_now() < cluster->names_read_at + lasts;
    if (!is_fresh && !read_names(cluster, api, error))
        return NULL;
    const json_t *name = name_for(cluster->names, host);
    if (json_is_null(name))
        return fail_null(error, ERR_INPUT, "several nodes are called %s, in different domains", host);
    return name ? g_strdup(json_string_value(name)) : g_ascii_strdown(host, -1);
}

/* In somebody else's cluster every host would look idle. */
static bool has_our_hosts(Cluster *cluster, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cluster->mutex);
    FOR_EACH (const Host, host, cluster->site->hosts)
        if (name_for(cluster->names, host->name))
            return true;
    return fail(error, ERR_INPUT,
                "%s has a node for none of the site's hosts, so it may be the wrong cluster",
                cluster->config->server);
}

static bool cluster_drain(void *self, const char *host, const char *reason, GError **error)
{
    g_autoptr(Api) api = connect_to(self, error);
    g_autofree char *node = api ? node_of(self, api, host, error) : NULL;
    return node && cordon_set(api, node, reason, error);
}

static bool cluster_resume(void *self, const char *host, GError **error)
{
    return cluster_drain(self, host, NULL, error);
}

/* With a NULL `node`, those of all nodes. */
static bool list_pods(Api *api, const char *node, ApiVisit *visit, void *data, GError **error)
{
    g_autofree char *fields = g_strconcat(POD_UNFINISHED ",spec.nodeName", node ? "=" : "!=", node, NULL);
    return api_list(api, "/api/v1/pods", fields, visit, data, error);
}

typedef struct {
    Cluster *cluster;
    const json_t *hosts; /* by node */
    json_t *jobs;
} JobSearch;

static void add_job(const json_t *pod, void *data)
{
    const JobSearch *search = data;
    const char *host = json_string_value(json_object_get(search->hosts, json_text(pod, "spec/nodeName")));
    if (!host || !pod_is_work(pod))
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&search->cluster->mutex);
    const json_t *hindrance = json_object_get(search->cluster->hindrances, json_text(pod, "metadata/uid"));
    g_autofree char *text = pod_describe(pod, json_string_value(hindrance));
    json_append_to(search->jobs, host, text);
}

static json_t *cluster_jobs(void *self, const char *const *hosts, GError **error)
{
    g_autoptr(Api) api = connect_to(self, error);
    if (!api)
        return NULL;
    g_autoptr(json_t) by_node = json_object(), jobs = json_object();
    for (const char *const *host = hosts; *host; host++) {
        g_autofree char *node = node_of(self, api, *host, error);
        if (!node)
            return NULL;
        json_put(by_node, node, *host);
    }
    const char *only = hosts[1] ? NULL : json_object_iter_key(json_object_iter(by_node));
    if (!has_our_hosts(self, error) ||
        !list_pods(api, only, add_job, &(JobSearch){self, by_node, jobs}, error))
        return NULL;
    return g_steal_pointer(&jobs);
}

static void add_if_movable(const json_t *pod, void *pods)
{
    if (pod_is_work(pod) && pod_can_move(pod))
        json_array_append(pods, (json_t *)pod);
}

/* The UID keeps the eviction from a StatefulSet's next pod, which has the same name and runs elsewhere. A pod
 * that stays is no error, whatever the server's reason: the host is still busy, and the pod's text says why.
 */
static bool evict_pod(Cluster *cluster, Api *api, const json_t *pod, GError **error)
{
    const char *name = json_text(pod, "metadata/name"), *uid = json_text(pod, "metadata/uid");
    g_autofree char *link =
        g_strdup_printf("/api/v1/namespaces/%s/pods/%s/eviction", json_text(pod, "metadata/namespace"), name);
    g_autoptr(json_t) eviction =
        json_pack("{s:s,s:s,s:{s:s?},s:{s:{s:s?}}}", "apiVersion", "policy/v1", "kind", "Eviction",
                  "metadata", "name", name, "deleteOptions", "preconditions", "uid", uid);
    g_autoptr(GError) cause = NULL;
    if (!api_post(api, link, eviction, &cause) && !api_refusal(api)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cluster->mutex);
    if (cause && cause->code != ERR_MISSING)
        json_give(cluster->hindrances, uid, g_strconcat("not evicted: ", api_refusal(api), NULL));
    else
        json_object_del(cluster->hindrances, uid);
    return true;
}

static bool cluster_evict(void *self, const char *host, GError **error)
{
    g_autoptr(Api) api = connect_to(self, error);
    g_autofree char *node = api ? node_of(self, api, host, error) : NULL;
    bool is_cordoned;
    if (!node || !cordon_read(api, node, &is_cordoned, error))
        return false;
    if (!is_cordoned) /* the pods could come straight back */
        return true;
    g_autoptr(json_t) pods = json_array();
    if (!list_pods(api, node, add_if_movable, pods, error))
        return false;
    JSON_EACH (pod, pods)
        if (!evict_pod(self, api, pod, error))
            return false;
    return true;
}

typedef struct {
    json_t *names, *cordons;
} NodeSearch;

static void add_node(const json_t *node, void *data)
{
    const NodeSearch *search = data;
    add_name(node, search->names);
    json_object_set_new(search->cordons, json_text(node, "metadata/name"), cordon_describe(node));
}

static void add_alias(const NodeSearch *search, const char *host)
{
    json_t *cordon = json_object_get(search->cordons, json_string_value(name_for(search->names, host)));
    if (cordon)
        json_object_set(search->cordons, host, cordon);
    else if (name_for(search->names, host)) /* It is ambiguous, and a drain must get to say so. */
        json_object_set_new(search->cordons, host, json_object());
}

/* A node is listed under each name that its host could have. */
static json_t *cluster_nodes(void *self, GError **error)
{
    const Cluster *cluster = self;
    g_autoptr(Api) api = connect_to(cluster, error);
    g_autoptr(json_t) names = json_object(), cordons = json_object();
    NodeSearch search = {names, cordons};
    if (!api || !api_list(api, "/api/v1/nodes", NULL, add_node, &search, error))
        return NULL;
    const char *name;
    json_t *value;
    json_object_foreach (names, name, value)
        add_alias(&search, name);
    FOR_EACH (const Host, host, cluster->site->hosts)
        add_alias(&search, host->name);
    return g_steal_pointer(&cordons);
}

const SchedulerCalls kubernetes_calls = {
    .name = "Kubernetes",
    .open = cluster_open,
    .close = cluster_close,
    .drain = cluster_drain,
    .resume = cluster_resume,
    .jobs = cluster_jobs,
    .evict = cluster_evict,
    .nodes = cluster_nodes,
};
