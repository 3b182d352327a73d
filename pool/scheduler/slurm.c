/* Slurm, through scontrol and squeue, which run here or on another host over one shared SSH login.
 *
 * A node has one reason, and that says whose its drain is. Ours begin with SCHEDULER_MARK. The reasons that
 * Slurm gives by itself to a node that is silent or has restarted are nobody's, so our drain replaces them
 * and our resume ends that DOWN too. Any other reason is left as it is.
 *
 * Slurm cannot change a node only if it is still as it was read. So a drain that somebody makes in the moment
 * between our read and our change is lost. */
#include "pool/scheduler/slurm.h"

#include "base/process.h"
#include "base/range.h"
#include "base/regex.h"
#include "base/text.h"

#define RENAMED SCHEDULER_MARK SCHEDULER_RENAMED_TO
#define SSH_FAILED 255
#define NO_ANSWER "Unable to contact slurm controller|Socket timed out|Zero Bytes were transmitted"
#define OWN_REASONS "(Not responding|Node unexpectedly rebooted)"

/* Each of these would hide jobs from squeue. */
#define WITHOUT_FILTERS                                                                                      \
    "env", "-uSQUEUE_ACCOUNT", "-uSQUEUE_LICENSES", "-uSQUEUE_NAMES", "-uSQUEUE_PARTITION", "-uSQUEUE_QOS",  \
        "-uSQUEUE_STATES", "-uSQUEUE_USERS"

static void *slurm_open(const Site *site, G_GNUC_UNUSED GError **error)
{
    const char *on = site->scheduler.slurm.on;
    Jump *jump = on ? jump_new(on, site->ssh.key) : NULL;
    if (jump && site->ssh.previous_key)
        jump_add_key(jump, site->ssh.previous_key);
    Slurm *slurm = g_memdup2(&(Slurm){.site = site, .login = jump}, sizeof(Slurm));
    g_mutex_init(&slurm->mutex);
    return slurm;
}

static void slurm_close(void *self)
{
    jump_free(((Slurm *)self)->login);
    g_mutex_clear(&((Slurm *)self)->mutex);
    json_decref(((Slurm *)self)->loans);
    g_free(self);
}

static char **slurm_command(void *self, const char *const *argv, GError **error)
{
    Slurm *slurm = self;
    if (slurm->login)
        return jump_command(slurm->login, argv, slurm->site->timeouts.scheduler, error);
    return g_strdupv((char **)argv);
}

char *slurm_run(Slurm *slurm, const char *name, const char *const *argv, const char *harmless, GError **error)
{
    g_auto(GStrv) command = slurm_command(slurm, argv, error);
    if (!command)
        return NULL;
    g_autofree char *out = NULL, *err = NULL;
    int status = process_capture((const char *const *)command, NULL, slurm->site->timeouts.scheduler, &out,
                                 &err, error);
    if (status == 0 || (status == 1 && harmless && strstr(out, harmless)))
        return g_steal_pointer(&out);
    g_autofree char *said = text_tail(*err ? err : out, 2);
    bool is_silent = status == SSH_FAILED || text_matches(said, NO_ANSWER);
    if (status > 0 && *said)
        g_set_error(error, RW_ERROR, is_silent ? ERR_CONNECT : ERR_REFUSED, "%s", said);
    else if (status > 0)
        process_explain_exit(status, error);
    g_prefix_error(error, "%s failed%s%s: ", name, slurm->login ? " on " : "",
                   slurm->login ? slurm->site->scheduler.slurm.on : "");
    return NULL;
}

/* The first group of the pattern's first match, or NULL. */
static char *find(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = regex_get(pattern, G_REGEX_RAW | G_REGEX_MULTILINE);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static json_t *parse_node(const char *text)
{
    g_autofree char *state = find("^ +State=(\\S+)", text),
                    *reason = find("^ +Reason=(.*?)( : " OWN_REASONS ")*( \\[\\S+@\\S+\\])?$", text);
    bool is_drained = text_matches(state, "DRAIN"), is_down = text_matches(state, "\\bDOWN");
    bool is_held = is_drained || is_down || text_matches(state, "FAIL");
    json_t *node = json_pack("{sb sb sb}", "busy", text_matches(state, "ALLOC|MIXED|COMPLETING"), "held",
                             is_held, "silent", text_matches(state, "NOT_RESPONDING|\\*"));
    json_put(node, "reason", reason);
    if (is_held && reason && g_str_has_prefix(reason, SCHEDULER_MARK))
        json_put(node, "ours", is_drained ? reason : "");
    else if (is_down && !is_drained && text_matches(reason, "^" OWN_REASONS "$"))
        json_object_set_new(node, "down", json_true());
    else if (is_held)
        json_object_set_new(node, "theirs", json_true());
    json_give(node, "hostname", find("\\bNodeHostName=(\\S+)", text));
    json_give(node, "address", find("\\bNodeAddr=(\\S+)", text));
    return node;
}

/* sinfo would leave out those that are in no partition. */
json_t *slurm_read_nodes(Slurm *slurm, const char *name, GError **error)
{
    g_autofree char *missing = name ? g_strdup_printf("Node %s not found", name) : NULL;
    g_autofree char *shown =
        slurm_run(slurm, "scontrol", WORDS("scontrol", "--all", "show", "node", name), missing, error);
    if (!shown)
        return NULL;
    g_autofree char *lines = g_strconcat("\n", shown, NULL);
    g_auto(GStrv) parts = g_strsplit(lines, "\nNodeName=", -1);
    json_t *nodes = json_object();
    for (char **part = parts + 1; *part; part++) {
        g_autofree char *node = g_strndup(*part, strcspn(*part, " \n"));
        json_object_set_new(nodes, node, parse_node(*part));
    }
    return nodes;
}

static json_t *slurm_nodes(void *self, GError **error)
{
    return slurm_read_nodes(self, NULL, error);
}

bool slurm_update(Slurm *slurm, const char *host, const char *state, const char *reason, GError **error)
{
    g_autofree char *node = g_strconcat("NodeName=", host, NULL),
                    *why = reason ? g_strconcat("Reason=", reason, NULL) : NULL,
                    *said = slurm_run(slurm, "scontrol", WORDS("scontrol", "update", node, state, why), NULL,
                                      error);
    return said;
}

static bool slurm_drain(void *self, const char *host, const char *reason, GError **error)
{
    g_autoptr(json_t) nodes = slurm_read_nodes(self, host, error);
    const json_t *node = json_object_get(nodes, host);
    if (!node)
        return nodes;
    bool is_kept = json_at(node, "theirs") || same(json_text(node, "ours"), reason);
    if (!is_kept && !slurm_update(self, host, "State=DRAIN", reason, error))
        return false;
    return slurm_end_loan_of(self, host, true, error);
}

static bool slurm_resume(void *self, const char *host, GError **error)
{
    if (!slurm_end_loan_of(self, host, false, error))
        return false;
    g_autoptr(json_t) nodes = slurm_read_nodes(self, host, error);
    const json_t *node = json_object_get(nodes, host);
    if (!json_at(node, "ours") && !json_at(node, "down"))
        return nodes;
    return slurm_update(self, host, "State=RESUME", NULL, error);
}

/* Adds "jobs" to the nodes that have any. A login shell may print lines of its own, so ours are marked. */
static bool add_jobs(Slurm *slurm, json_t *nodes, GError **error)
{
    g_autofree char *listed = slurm_run(
        slurm, "squeue", WORDS(WITHOUT_FILTERS, "squeue", "--all", "--noheader", "--format=job|%i|%u|%N"),
        NULL, error);
    if (!listed)
        return false;
    g_auto(GStrv) lines = g_strsplit(listed, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "|", -1);
        if (g_strv_length(fields) != 4 || !same(fields[0], "job") || !*fields[3])
            continue;
        g_autoptr(GPtrArray) names = range_expand_list(fields[3], error);
        if (!names)
            return false;
        g_autofree char *job = g_strdup_printf("job %s of %s", fields[1], fields[2]);
        FOR_EACH (const char, name, names)
            if (json_object_get(nodes, name))
                json_append_to(json_object_get(nodes, name), "jobs", job);
    }
    return true;
}

/* The site's host that a node runs on, whatever Slurm calls it; or NULL. */
static const Host *host_of(const Site *site, GHashTable *by_address, const char *name, const json_t *node)
{
    const char *hostname = json_text(node, "hostname"), *address = json_text(node, "address");
    const char *ours = json_text(node, "ours");
    const Host *host = site_find_host(site, name);
    if (!host && ours && g_str_has_prefix(ours, RENAMED))
        host = site_find_host(site, ours + strlen(RENAMED));
    if (!host && hostname)
        host = site_find_host(site, hostname);
    if (!host && address)
        host = g_hash_table_lookup(by_address, address);
    return host;
}

/* With PrivateData, squeue may hide a job, and the node's state still gives it away. A Slurm that knows none
 * of the site's hosts has other names for them, or is another cluster, so its word that they are idle is
 * void. */
static json_t *slurm_jobs(void *self, const char *const *hosts, GError **error)
{
    const Site *site = ((Slurm *)self)->site;
    g_autoptr(json_t) nodes = slurm_read_nodes(self, NULL, error), jobs = json_object();
    if (!nodes || !add_jobs(self, nodes, error))
        return NULL;
    g_autoptr(GHashTable) by_address = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (Host, host, site->hosts)
        if (host->address)
            g_hash_table_insert(by_address, (char *)host->address, host);
    bool knows_a_host = false;
    const char *name;
    json_t *node;
    json_object_foreach (nodes, name, node) {
        const Host *host = host_of(site, by_address, name, node);
        knows_a_host |= host != NULL;
        const char *asked = host ? host->name : name;
        if (!json_at(node, "jobs") && json_is_true(json_at(node, "busy")))
            json_append_to(node, "jobs", "a job that squeue does not show");
        if (json_at(node, "jobs") && g_strv_contains(hosts, asked))
            json_array_extend(json_ensure(jobs, asked, json_array()), json_at(node, "jobs"));
    }
    if (!knows_a_host)
        return fail_null(error, ERR_MISSING, "Slurm has no node with the name of any host of the site");
    return g_steal_pointer(&jobs);
}

const SchedulerCalls slurm_calls = {
    .name = "Slurm",
    .open = slurm_open,
    .close = slurm_close,
    .drain = slurm_drain,
    .resume = slurm_resume,
    .jobs = slurm_jobs,
    .nodes = slurm_nodes,
    .lend = slurm_lend,
    .clear_loan = slurm_clear_loan,
    .end_loan = slurm_end_loan,
    .command = slurm_command,
};
