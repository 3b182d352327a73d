/* Passes each call to the site's kind of scheduler, and adds what all kinds need.
 *
 * A kind is opened at the first call, so that a secret which cannot be had stops only what needs it. Calls
 * are limited in number at once. A scheduler that has not answered several calls in a row is left alone for
 * as long as the last of them took, and calls fail at once meanwhile. So an outage costs a timeout or two,
 * and not one for each host. */
#include "pool/scheduler/scheduler.h"

#include "base/clock.h"
#include "pool/scheduler/kind.h"

#define SILENT_CALLS 3
#define LONGEST_REASON 200 /* characters */

static const SchedulerCalls *const kinds[] = {
    [SCHEDULER_SLURM] = &slurm_calls,
    [SCHEDULER_KUBERNETES] = &kubernetes_calls,
    [SCHEDULER_COMMANDS] = &commands_calls,
};

struct Scheduler {
    const Site *site;
    const SchedulerCalls *kind;

    GMutex mutex; /* guards the fields down to the next blank line */
    GCond has_room;
    void *self;
    GError *unopened;
    int calls, silent_calls;
    GError *silence; /* the last one */
    double rests_until;

    GMutex nodes_mutex; /* is held during the query, so that all who wait share its answer */
    json_t *nodes;
    GError *unread; /* why there are none */
    double nodes_read_at;
};

typedef struct {
    Scheduler *scheduler;
    double began;
    GError *error;
} Call;

Scheduler *scheduler_new(const Site *site)
{
    Scheduler *scheduler = g_new(Scheduler, 1);
    *scheduler = (Scheduler){.site = site, .kind = kinds[site->scheduler.kind]};
    g_mutex_init(&scheduler->mutex);
    g_mutex_init(&scheduler->nodes_mutex);
    g_cond_init(&scheduler->has_room);
    return scheduler;
}

void scheduler_free(Scheduler *scheduler)
{
    if (!scheduler)
        return;
    if (scheduler->self)
        scheduler->kind->close(scheduler->self);
    g_clear_error(&scheduler->unopened);
    g_clear_error(&scheduler->silence);
    json_decref(scheduler->nodes);
    g_clear_error(&scheduler->unread);
    g_cond_clear(&scheduler->has_room);
    g_mutex_clear(&scheduler->nodes_mutex);
    g_mutex_clear(&scheduler->mutex);
    g_free(scheduler);
}

const char *scheduler_name(const Scheduler *scheduler)
{
    return scheduler->kind->name;
}

/* Waits for a turn. After true, call_end must follow. */
static bool call_begin(Call *call, Scheduler *scheduler, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->mutex);
    if (!scheduler->self && !scheduler->unopened)
        scheduler->self = scheduler->kind->open(scheduler->site, &scheduler->unopened);
    while (scheduler->calls == SCHEDULER_CALLS_AT_ONCE)
        g_cond_wait(&scheduler->has_room, &scheduler->mutex);
    const GError *trouble = clock_now() < scheduler->rests_until ? scheduler->silence : scheduler->unopened;
    if (trouble) {
        g_cond_signal(&scheduler->has_room);
        return fail(error, trouble->code, "%s", trouble->message);
    }
    scheduler->calls++;
    *call = (Call){.scheduler = scheduler, .began = clock_now()};
    return true;
}

/* Hands the call's error on, and is true if it has none. */
static bool call_end(Call *call, GError **error)
{
    Scheduler *scheduler = call->scheduler;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->mutex);
    scheduler->calls--;
    g_cond_signal(&scheduler->has_room);
    if (!g_error_matches(call->error, RW_ERROR, ERR_CONNECT)) {
        scheduler->silent_calls = 0;
    } else if (++scheduler->silent_calls >= SILENT_CALLS) {
        double now = clock_now();
        g_clear_error(&scheduler->silence);
        scheduler->silence = g_error_copy(call->error);
        scheduler->rests_until = MAX(scheduler->rests_until, now + (now - call->began));
    }
    if (!call->error)
        return true;
    g_propagate_error(error, call->error);
    return false;
}

/* Slurm strips double quotes, and shows a reason on one line. */
char *scheduler_reason(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *reason = g_string_new(g_str_has_prefix(text, SCHEDULER_MARK) ? "" : SCHEDULER_MARK);
    const char *next = valid;
    for (int i = (int)reason->len; *next && i < LONGEST_REASON; i++, next = g_utf8_next_char(next)) {
        gunichar character = g_utf8_get_char(next);
        if (character == '"')
            character = '\'';
        g_string_append_unichar(reason, g_unichar_isgraph(character) ? character : ' ');
    }
    while (reason->len > strlen(SCHEDULER_MARK) && reason->str[reason->len - 1] == ' ')
        g_string_truncate(reason, reason->len - 1);
    return g_string_free(reason, FALSE);
}

bool scheduler_drain(Scheduler *scheduler, const char *host, const char *reason, GError **error)
{
    g_autofree char *marked = scheduler_reason(reason);
    Call call;
    if (!call_begin(&call, scheduler, error))
        return false;
    scheduler->kind->drain(scheduler->self, host, marked, &call.error);
    return call_end(&call, error);
}

bool scheduler_resume(Scheduler *scheduler, const char *host, GError **error)
{
    Call call;
    if (!call_begin(&call, scheduler, error))
        return false;
    scheduler->kind->resume(scheduler->self, host, &call.error);
    return call_end(&call, error);
}

json_t *scheduler_jobs(Scheduler *scheduler, const char *const *hosts, GError **error)
{
    if (!*hosts)
        return json_object();
    Call call;
    if (!call_begin(&call, scheduler, error))
        return NULL;
    json_t *jobs = scheduler->kind->jobs(scheduler->self, hosts, &call.error);
    call_end(&call, error);
    return jobs;
}

bool scheduler_evict(Scheduler *scheduler, const char *host, GError **error)
{
    if (!scheduler->kind->evict)
        return true;
    Call call;
    if (!call_begin(&call, scheduler, error))
        return false;
    scheduler->kind->evict(scheduler->self, host, &call.error);
    return call_end(&call, error);
}

static void read_nodes(Scheduler *scheduler)
{
    g_clear_pointer(&scheduler->nodes, json_decref);
    g_clear_error(&scheduler->unread);
    Call call;
    if (call_begin(&call, scheduler, &scheduler->unread)) {
        scheduler->nodes = scheduler->kind->nodes(scheduler->self, &call.error);
        call_end(&call, &scheduler->unread);
    }
    scheduler->nodes_read_at = clock_now();
}

bool scheduler_can_show(const Scheduler *scheduler)
{
    return scheduler->kind->nodes;
}

static bool node_shows(const json_t *node, const char *reason)
{
    const char *ours = json_text(node, "ours");
    if (!reason)
        return !ours;
    if (!ours)
        return !node || json_is_true(json_at(node, "theirs"));
    g_autofree char *marked = scheduler_reason(reason);
    return same(ours, marked);
}

bool scheduler_shows(Scheduler *scheduler, const char *host, const char *reason, double max_age, bool *shows,
                     GError **error)
{
    double oldest = clock_now() - max_age;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->nodes_mutex);
    if (!scheduler->nodes_read_at || scheduler->nodes_read_at < oldest)
        read_nodes(scheduler);
    if (!scheduler->nodes)
        return fail(error, scheduler->unread->code, "%s", scheduler->unread->message);
    *shows = node_shows(json_object_get(scheduler->nodes, host), reason);
    return true;
}

bool scheduler_can_lend(const Scheduler *scheduler)
{
    return scheduler->kind->lend;
}

char *scheduler_name_loan(void)
{
    return g_strdup_printf(SCHEDULER_LOAN_MARK "%08x", g_random_int());
}

bool scheduler_lend(Scheduler *scheduler, const char *loan, const char *const *hosts, const char *user,
                    GError **error)
{
    Call call;
    if (!call_begin(&call, scheduler, error))
        return false;
    scheduler->kind->lend(scheduler->self, loan, hosts, user, &call.error);
    return call_end(&call, error);
}

json_t *scheduler_clear_loan(Scheduler *scheduler, const char *loan, const char *const *hosts, GError **error)
{
    Call call;
    if (!call_begin(&call, scheduler, error))
        return NULL;
    json_t *unready = scheduler->kind->clear_loan(scheduler->self, loan, hosts, &call.error);
    call_end(&call, error);
    return unready;
}

bool scheduler_end_loan(Scheduler *scheduler, const char *loan, GError **error)
{
    Call call;
    if (!call_begin(&call, scheduler, error))
        return false;
    scheduler->kind->end_loan(scheduler->self, loan, &call.error);
    return call_end(&call, error);
}

char **scheduler_command(Scheduler *scheduler, const char *const *argv, GError **error)
{
    Call call;
    if (!call_begin(&call, scheduler, error))
        return NULL;
    char **command = scheduler->kind->command(scheduler->self, argv, &call.error);
    call_end(&call, error);
    return command;
}

guint scheduler_most_commands(const Scheduler *scheduler)
{
    return scheduler->site->scheduler.slurm.on ? SCHEDULER_CALLS_AT_ONCE : G_MAXUINT;
}
