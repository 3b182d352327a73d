/* Lends drained nodes to a test's own jobs, by a reservation.
 *
 * A node is at all times drained or reserved: the reservation is made before the drain ends, and the drain is
 * back before the reservation is deleted. So it has no end of its own. It is one for maintenance, since that
 * may overlap other reservations, and keeps their jobs away too. */
#include "base/clock.h"
#include "base/range.h"
#include "base/regex.h"
#include "pool/scheduler/slurm.h"

#define RETURNED SCHEDULER_MARK "it was lent to a test"
#define DELETE_TRIES 3
#define FRESH_SECONDS 5

/* Each of these would make scancel ask, or spare jobs. */
#define PLAIN_SCANCEL                                                                                        \
    "env", "-uSCANCEL_ACCOUNT", "-uSCANCEL_BATCH", "-uSCANCEL_INTERACTIVE", "-uSCANCEL_NAME",                \
        "-uSCANCEL_PARTITION", "-uSCANCEL_QOS", "-uSCANCEL_STATE", "-uSCANCEL_USER", "-uSCANCEL_WCKEY",      \
        "scancel"

static bool succeeds(Slurm *slurm, const char *name, const char *const *argv, GError **error)
{
    g_autofree char *said = slurm_run(slurm, name, argv, NULL, error);
    return said;
}

static bool read_loans(Slurm *slurm, GError **error)
{
    g_autofree char *shown =
        slurm_run(slurm, "scontrol", WORDS("scontrol", "--oneliner", "show", "reservation"), NULL, error);
    json_decref(slurm->loans);
    slurm->loans = json_object();
    slurm->loans_read_at = clock_now();
    if (!shown)
        return false;
    g_autoptr(GRegex) line =
        regex_get("^ReservationName=(" SCHEDULER_LOAN_MARK "[0-9a-f]{8}) .*? Nodes=(\\S+)",
                  G_REGEX_RAW | G_REGEX_MULTILINE);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(line, shown, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        json_give(slurm->loans, name, g_match_info_fetch(match, 2));
    }
    return true;
}

static bool cancel_jobs(Slurm *slurm, const char *loan, GError **error)
{
    g_autofree char *which = g_strconcat("--reservation=", loan, NULL);
    return succeeds(slurm, "scancel", WORDS(PLAIN_SCANCEL, "--quiet", which), error);
}

static bool update_all(Slurm *slurm, const GPtrArray *names, const char *state, const char *reason,
                       GError **error)
{
    g_autofree char *range = range_compress(names);
    return names->len == 0 || slurm_update(slurm, range, state, reason, error);
}

/* Slurm deletes no reservation that has a job, and a script may submit one as it is being ended. */
static bool delete_loan(Slurm *slurm, const char *loan, GError **error)
{
    g_autofree char *which = g_strconcat("ReservationName=", loan, NULL);
    for (int tries = 1; cancel_jobs(slurm, loan, error); tries++) {
        if (succeeds(slurm, "scontrol", WORDS("scontrol", "delete", which),
                     tries == DELETE_TRIES ? error : NULL))
            return true;
        if (tries == DELETE_TRIES)
            break;
        clock_sleep(1);
    }
    return false;
}

static bool end_loan(Slurm *slurm, const char *loan, const GPtrArray *names, bool if_unused, GError **error)
{
    g_autoptr(json_t) nodes = slurm_read_nodes(slurm, NULL, error);
    if (!nodes)
        return false;
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    FOR_EACH (char, name, names) {
        const json_t *node = json_object_get(nodes, name);
        if (json_is_false(json_at(node, "held")) || json_at(node, "down"))
            g_ptr_array_add(open, name);
    }
    if (open->len && if_unused)
        return true;
    return update_all(slurm, open, "State=DRAIN", RETURNED, error) && delete_loan(slurm, loan, error);
}

static bool has_any(const GPtrArray *names, const char *const *hosts)
{
    FOR_EACH (const char, name, names)
        if (g_strv_contains(hosts, name))
            return true;
    return false;
}

static bool was_lent(const Slurm *slurm, const char *host)
{
    const char *loan;
    json_t *range;
    json_object_foreach (slurm->loans, loan, range) {
        g_autoptr(GPtrArray) names = range_expand_list(json_string_value(range), NULL);
        if (has_any(names, WORDS(host)))
            return true;
    }
    return false;
}

/* Those with this name, which may be NULL, or with one of these hosts. It goes by the last reading. */
static bool end_loans(Slurm *slurm, const char *wanted, const char *const *hosts, bool if_unused,
                      GError **error)
{
    const char *loan;
    json_t *range;
    json_object_foreach (slurm->loans, loan, range) {
        g_autoptr(GPtrArray) names = range_expand_list(json_string_value(range), NULL);
        bool is_meant = same(loan, wanted) || has_any(names, hosts);
        if (is_meant && !end_loan(slurm, loan, names, if_unused, error))
            return false;
    }
    return true;
}

static bool end_loans_afresh(Slurm *slurm, const char *wanted, const char *const *hosts, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&slurm->mutex);
    bool have_ended = read_loans(slurm, error) && end_loans(slurm, wanted, hosts, false, error);
    slurm->loans_read_at = 0;
    return have_ended;
}

/* A node's state does not always say that it is reserved, so the reservations are read, once for many nodes.
 * A site that lets us only read and change nodes has lent none. */
bool slurm_end_loan_of(Slurm *slurm, const char *host, bool if_unused, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&slurm->mutex);
    g_autoptr(GError) cause = NULL;
    bool is_fresh = slurm->loans_read_at && clock_now() - slurm->loans_read_at < FRESH_SECONDS;
    if (is_fresh && !was_lent(slurm, host))
        return true;
    if (!read_loans(slurm, &cause) && cause->code == ERR_CONNECT) {
        slurm->loans_read_at = 0;
        return fail(error, ERR_CONNECT, "%s", cause->message);
    }
    return end_loans(slurm, NULL, WORDS(host), if_unused, error);
}

bool slurm_end_loan(void *self, const char *loan, GError **error)
{
    return end_loans_afresh(self, loan, WORDS(NULL), error);
}

/* A login shell may print lines of its own first. */
static char *own_user(Slurm *slurm, GError **error)
{
    g_autofree char *said = slurm_run(slurm, "id", WORDS("id", "-un"), NULL, error);
    if (!said)
        return NULL;
    const char *last_break = strrchr(g_strchomp(said), '\n');
    return g_strdup(last_break ? last_break + 1 : said);
}

static bool reserve(Slurm *slurm, const char *loan, const GPtrArray *names, const char *user, GError **error)
{
    g_autofree char *who = user ? g_strdup(user) : own_user(slurm, error), *range = range_compress(names);
    if (!who)
        return false;
    g_autofree char *name = g_strconcat("ReservationName=", loan, NULL),
                    *nodes = g_strconcat("Nodes=", range, NULL), *users = g_strconcat("Users=", who, NULL);
    return succeeds(slurm, "scontrol",
                    WORDS("scontrol", "create", "reservation", name, nodes, users, "StartTime=now",
                          "Duration=UNLIMITED", "Flags=MAINT,IGNORE_JOBS"),
                    error);
}

bool slurm_lend(void *self, const char *loan, const char *const *hosts, const char *user, GError **error)
{
    g_autoptr(json_t) nodes =
        end_loans_afresh(self, NULL, hosts, error) ? slurm_read_nodes(self, NULL, error) : NULL;
    if (!nodes)
        return false;
    g_autoptr(GPtrArray) known = g_ptr_array_new(), ours = g_ptr_array_new();
    for (; *hosts; hosts++) {
        const json_t *node = json_object_get(nodes, *hosts);
        if (node)
            g_ptr_array_add(known, (char *)*hosts);
        if (json_at(node, "ours"))
            g_ptr_array_add(ours, (char *)*hosts);
    }
    if (known->len == 0)
        return fail(error, ERR_MISSING, "Slurm has no node with the name of any of these hosts");
    return reserve(self, loan, known, user, error) && update_all(self, ours, "State=RESUME", NULL, error);
}

/* NULL for a node that can start a job. */
static json_t *explain_unready(const json_t *node)
{
    if (!node)
        return json_pack("{ss}", "why", "Slurm has no node of that name");
    if (json_is_true(json_at(node, "held"))) {
        const char *reason = json_text(node, "reason");
        return json_pack("{so}", "why",
                         json_sprintf("Slurm starts no job on it: %s", reason ? reason : "it is down"));
    }
    if (json_is_true(json_at(node, "silent")))
        return json_pack("{ss sb}", "why", "it does not answer Slurm", "may_pass", true);
    if (json_is_true(json_at(node, "busy")))
        return json_pack("{ss sb}", "why", "a job on it does not end", "may_pass", true);
    return NULL;
}

json_t *slurm_clear_loan(void *self, const char *loan, const char *const *hosts, GError **error)
{
    g_autoptr(json_t) nodes = cancel_jobs(self, loan, error) ? slurm_read_nodes(self, NULL, error) : NULL;
    if (!nodes)
        return NULL;
    json_t *unready = json_object();
    for (; *hosts; hosts++) {
        json_t *why = explain_unready(json_object_get(nodes, *hosts));
        if (why)
            json_object_set_new(unready, *hosts, why);
    }
    return unready;
}
