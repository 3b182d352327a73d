#include "provision/services/group.h"

#include "base/clock.h"
#include "pool/ledger/subjects.h"

#define FRESH_SECONDS 60.0 /* for which a look at a host's jobs holds */
#define MOST_SECOND_LOOKS 3

typedef enum { COMING, IDLE, SENT_BACK, COMMITTED, GONE } Standing;

typedef struct {
    Task *task;
    Standing standing;
    double idle_since;
    GQueue orders;
    Order *cleanup;
    GPtrArray *findings;
    json_t *proved, *left_out;
    bool lacks_needed_part;
} Member;

typedef enum { GATHERING, COMMITTING, TESTING, ENDED } GroupPhase;

struct Group {
    Service service;
    Run *run;
    const GroupTest *test;
    GPtrArray *members, *hosts;
    GHashTable *by_host;
    json_t *result;
    GThread *thread;
    int second_looks;

    GMutex mutex; /* guards what follows, and the members */
    GCond orders_done;
    GroupPhase phase;
    guint open_orders;
    GPtrArray *notes, *alarms;
};

#define LOCKED(group) g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(group)->mutex)

static void member_free(void *data)
{
    Member *member = data;
    order_free(member->cleanup);
    g_clear_pointer(&member->findings, g_ptr_array_unref);
    json_decref(member->proved);
    json_decref(member->left_out);
    g_free(member);
}

static Member *member_of(const Group *group, const Host *host)
{
    return g_hash_table_lookup(group->by_host, host);
}

const Site *group_site(const Group *group)
{
    return group->run->site;
}

const Shared *group_shared(const Group *group)
{
    return group->run->shared;
}

const GPtrArray *group_hosts(const Group *group)
{
    return group->hosts;
}

json_t *group_result(const Group *group)
{
    return group->result;
}

bool group_is_cancelled(const Group *group)
{
    return g_atomic_int_get(&group->run->cancelled);
}

void group_report(const Group *group, json_t *result)
{
    bool has_tested = group->hosts->len && !group_is_cancelled(group);
    json_object_set_new(result, "tested", json_boolean(has_tested));
    if (has_tested)
        json_object_update(result, group->result);
}

static void refuse(Order *order)
{
    order->error = g_strdup("it has left the test");
}

bool group_run(Group *group, GPtrArray *orders)
{
    LOCKED(group);
    FOR_EACH (Order, order, orders) {
        Member *member = member_of(group, order->host);
        if (member->standing != COMMITTED) {
            refuse(order);
            continue;
        }
        g_queue_push_tail(&member->orders, order);
        group->open_orders++;
        run_wake(group->run, member->task);
    }
    while (group->open_orders)
        g_cond_wait(&group->orders_done, &group->mutex);
    return !group_is_cancelled(group);
}

bool group_sleep(Group *group, double seconds)
{
    double end = clock_now() + seconds;
    while (clock_now() < end && !group_is_cancelled(group))
        clock_sleep(CLAMP(end - clock_now(), 0, 0.1));
    return !group_is_cancelled(group);
}

void group_set_cleanup(Group *group, const Host *host, const char *script, bool as_user)
{
    LOCKED(group);
    Member *member = member_of(group, host);
    Order order = {host, g_strdup(script), group_site(group)->timeouts.probe, .as_user = as_user};
    order_free(member->cleanup);
    member->cleanup = g_memdup2(&order, sizeof order);
}

void group_say(Group *group, const char *format, ...)
{
    LOCKED(group);
    va_list args;
    va_start(args, format);
    g_ptr_array_add(group->notes, g_strdup_vprintf(format, args));
    va_end(args);
}

void group_alarm(Group *group, const char *format, ...)
{
    LOCKED(group);
    va_list args;
    va_start(args, format);
    g_ptr_array_add(group->alarms, g_strdup_vprintf(format, args));
    va_end(args);
}

GPtrArray *group_judge(Group *group, const Host *host)
{
    Member *member = member_of(group, host);
    if (!member->findings)
        member->findings = findings_new();
    return member->findings;
}

void group_leave_out(Group *group, const Host *host, const char *part, bool is_needed)
{
    Member *member = member_of(group, host);
    json_object_set_new(member->left_out, part, json_true());
    member->lacks_needed_part |= is_needed;
}

void group_prove_link(Group *group, const Host *host, const char *adapter)
{
    json_object_set_new(member_of(group, host)->proved, adapter, json_true());
}

Duty group_duty(const Task *task, Order **order)
{
    Group *group = task->shared->group;
    LOCKED(group);
    Member *member = member_of(group, task->host);
    if (group->phase == ENDED)
        return DUTY_NONE;
    if (member->standing == SENT_BACK) {
        member->standing = COMING;
        return DUTY_VACATE_AGAIN;
    }
    if (member->standing == COMING) {
        member->standing = IDLE;
        member->idle_since = clock_now();
    }
    if (member->standing == IDLE)
        return group->phase == GATHERING ? DUTY_WAIT_FOR_OTHERS : DUTY_COMMIT;
    *order = g_queue_peek_head(&member->orders);
    return *order ? DUTY_ORDER : DUTY_WAIT_FOR_TEST;
}

void group_commit(const Task *task)
{
    Group *group = task->shared->group;
    LOCKED(group);
    member_of(group, task->host)->standing = COMMITTED;
}

static void end_order(Group *group, Member *member)
{
    g_queue_pop_head(&member->orders);
    if (--group->open_orders == 0)
        g_cond_signal(&group->orders_done);
}

void group_end_order(const Task *task)
{
    Group *group = task->shared->group;
    LOCKED(group);
    end_order(group, member_of(group, task->host));
}

bool group_leave(const Task *task)
{
    Group *group = task->shared->group;
    LOCKED(group);
    Member *member = member_of(group, task->host);
    if (!member)
        return true;
    member->standing = GONE;
    for (Order *order; (order = g_queue_peek_head(&member->orders)); end_order(group, member))
        refuse(order);
    return group->phase != TESTING || !g_ptr_array_find(group->hosts, task->host, NULL);
}

Order *group_take_cleanup(const Task *task)
{
    Member *member = member_of(task->shared->group, task->host);
    return member ? g_steal_pointer(&member->cleanup) : NULL;
}

const GPtrArray *group_findings(const Task *task)
{
    const Group *group = task->shared->group;
    return group_is_cancelled(group) ? NULL : member_of(group, task->host)->findings;
}

bool group_has_left_out(const Task *task, const char *part)
{
    return part && json_object_get(member_of(task->shared->group, task->host)->left_out, part);
}

bool group_has_left_out_needed(const Task *task)
{
    return member_of(task->shared->group, task->host)->lacks_needed_part;
}

bool group_has_proved(const Task *task, const char *adapter)
{
    return adapter && json_object_get(member_of(task->shared->group, task->host)->proved, adapter);
}

static guint count(const Group *group, Standing standing)
{
    guint found = 0;
    FOR_EACH (const Member, member, group->members)
        found += member->standing == standing;
    return found;
}

static void enter(Group *group, GroupPhase phase)
{
    group->phase = phase;
    FOR_EACH (const Member, member, group->members)
        if (member->standing != GONE)
            run_wake(group->run, member->task);
}

static void *run_test(void *data)
{
    Group *group = data;
    group->test->run(group, group->test->data);
    LOCKED(group);
    enter(group, ENDED);
    return NULL;
}

/* While the last host was waited for, somebody may have resumed an earlier one, or started a job on it. */
static bool send_stale_back(Group *group)
{
    bool has_sent = false;
    FOR_EACH (Member, member, group->second_looks < MOST_SECOND_LOOKS ? group->members : NULL) {
        if (member->standing != IDLE || clock_now() - member->idle_since < FRESH_SECONDS)
            continue;
        member->standing = SENT_BACK;
        run_wake(group->run, member->task);
        has_sent = true;
    }
    group->second_looks += has_sent;
    return has_sent;
}

static bool has_enough(Group *group, Standing standing)
{
    guint ready = count(group, standing);
    if (ready >= group->test->least_hosts)
        return true;
    run_alarm(group->run,
              g_strdup_printf("Nothing was tested: `%s` needs %u of its hosts, and %u could take part.",
                              group->test->action, group->test->least_hosts, ready));
    enter(group, ENDED);
    return false;
}

static void advance(Group *group)
{
    if (group->phase == GATHERING && count(group, COMING) + count(group, SENT_BACK) == 0) {
        if (has_enough(group, IDLE) && !send_stale_back(group))
            enter(group, COMMITTING);
    } else if (group->phase == COMMITTING && count(group, IDLE) == 0 && has_enough(group, COMMITTED)) {
        FOR_EACH (const Member, member, group->members)
            if (member->standing == COMMITTED)
                g_ptr_array_add(group->hosts, (Host *)member->task->host);
        group->phase = TESTING;
        group->thread = g_thread_new("group test", run_test, group);
    }
}

static void tick(Service *service, G_GNUC_UNUSED bool is_last)
{
    Group *group = (Group *)service;
    LOCKED(group);
    if (!group_is_cancelled(group))
        advance(group);
    FOR_EACH (const char, note, group->notes) {
        run_write(group->run);
        subject_add_event(group->run->ledger, (Subject){SUBJECT_GROUP, group->test->action},
                          &(Event){.kind = "progress", .text = note});
    }
    g_ptr_array_set_size(group->notes, 0);
}

static void expect(Service *service, Task *task)
{
    Group *group = (Group *)service;
    Member *member = g_new(Member, 1);
    *member = (Member){.task = task, .proved = json_object(), .left_out = json_object()};
    g_ptr_array_add(group->members, member);
    g_hash_table_insert(group->by_host, (Host *)task->host, member);
}

static void task_ended(G_GNUC_UNUSED Service *service, Task *task)
{
    group_leave(task);
}

static void finish(Service *service)
{
    Group *group = (Group *)service;
    Run *run = group->run;
    if (!group->thread) {
        if (group->phase != ENDED && !group_is_cancelled(group))
            has_enough(group, COMMITTED);
        return;
    }
    g_thread_join(g_steal_pointer(&group->thread));
    if (group_is_cancelled(group))
        return;
    FOR_EACH (const char, alarm, group->alarms)
        run_alarm(run, g_strdup(alarm));
    if (group->test->store)
        group->test->store(run, group->test->data);
}

static void clear(Service *service)
{
    Group *group = (Group *)service;
    g_clear_pointer(&group->thread, g_thread_join);
    g_ptr_array_unref(group->members);
    g_ptr_array_unref(group->hosts);
    g_ptr_array_unref(group->notes);
    g_ptr_array_unref(group->alarms);
    g_hash_table_unref(group->by_host);
    json_decref(group->result);
    g_mutex_clear(&group->mutex);
    g_cond_clear(&group->orders_done);
}

Group *group_new(Run *run, const GroupTest *test)
{
    Group *group = g_new(Group, 1);
    *group = (Group){
        .service =
            {.expect = expect, .task_ended = task_ended, .tick = tick, .finish = finish, .clear = clear},
        .run = run,
        .test = test,
        .members = g_ptr_array_new_with_free_func(member_free),
        .hosts = g_ptr_array_new(),
        .by_host = g_hash_table_new(NULL, NULL),
        .result = json_object(),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .alarms = g_ptr_array_new_with_free_func(g_free),
    };
    g_mutex_init(&group->mutex);
    g_cond_init(&group->orders_done);
    run_add_service(run, &group->service);
    return group;
}
