/* A group test works on several hosts together: `test pairs`, `test fabric`, `test nccl`, `test storage` and
 * `bisect`.
 *
 * Its hosts are drained and idle before it begins, and stay locked until it has ended. The test is a plain
 * sequence on a thread of its own. It never talks to a host: it gives orders, which each host's own step
 * carries out on a worker. So a host that has no order holds no thread or connection.
 *
 * Whatever an order leaves running on a host must end by itself within about a minute, since nothing stops it
 * after a crash. */
#pragma once

#include "provision/options.h"
#include "provision/services/order.h"

typedef struct Group Group;

typedef struct GroupTest {
    const char *action;  /* such as "test pairs" */
    const char *check;   /* whose findings it opens and closes, such as "test-pairs" */
    const char *warning; /* completes "This will ..." */
    guint least_hosts;
    bool gives_orders; /* It logs in to its hosts. */

    /* Before the question, where the ledger may be read. A failure leaves all untouched. May be NULL. */
    bool (*prepare)(Run *run, void *data, GError **error);

    /* The test itself. It must not use the ledger, and must return soon after an interruption. */
    void (*run)(Group *group, void *data);

    /* After a test that was not interrupted, with no host locked. It may use the ledger. May be NULL. */
    void (*store)(Run *run, void *data);

    void *data;
} GroupTest;

/* These are for the test's own thread. */

const Site *group_site(const Group *group);
const Shared *group_shared(const Group *group);

/* The Hosts that take part, in the site's order. */
const GPtrArray *group_hosts(const Group *group);

/* Carries out the orders side by side, as far as limits.connections allows, and those for one host in turn.
 * False when the run has been interrupted. */
bool group_run(Group *group, GPtrArray *orders);

/* False when the run has been interrupted. */
bool group_sleep(Group *group, double seconds);
bool group_is_cancelled(const Group *group);

/* A script that the host runs when the test has ended, however it ended. It replaces any earlier one. */
void group_set_cleanup(Group *group, const Host *host, const char *script, bool as_user);

/* Tells the operator how far the test has come. */
void group_say(Group *group, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Says that the test as a whole has not passed. */
void group_alarm(Group *group, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The findings of a host, which counts as judged from here on: unless it gets one, it has passed, and its
 * earlier findings of this test close. An `unknown` says that it could not be judged after all. That goes
 * only into the result, and closes nothing. After an interruption, no host is judged. */
GPtrArray *group_judge(Group *group, const Host *host);

/* Says that this run does not test a part of the host, so the findings that have it as their subject stay
 * open. If the part `is_needed`, the host has not passed the test either. */
void group_leave_out(Group *group, const Host *host, const char *part, bool is_needed);

/* Says that a judged host has carried load without a fault on this adapter, which closes that link's
 * intermittent faults of any check. */
void group_prove_link(Group *group, const Host *host, const char *adapter);

/* Its keys join those of the command's result. */
json_t *group_result(const Group *group);

/* The rest is for jobs/ and steps/. */

/* Adds the group to the run as a service, before the selection is made. */
Group *group_new(Run *run, const GroupTest *test);

/* Adds `tested` to a command's result and, if that is true, the test's own keys. */
void group_report(const Group *group, json_t *result);

typedef enum {
    DUTY_WAIT_FOR_OTHERS,
    DUTY_VACATE_AGAIN, /* It has waited so long that it may have a job again. */
    DUTY_COMMIT,       /* Its record must say that it is about to be loaded. */
    DUTY_WAIT_FOR_TEST,
    DUTY_ORDER,
    DUTY_NONE, /* The test has ended, or will not begin. */
} Duty;

/* What a host that is idle has to do now. Its task is woken when that changes. */
Duty group_duty(const Task *task, Order **order);
void group_commit(const Task *task);
void group_end_order(const Task *task);

/* The host takes no more orders. True once the test no longer needs it to stay out of the pool. */
bool group_leave(const Task *task);

/* These are for a host that has left. The caller owns the order, which may be NULL. */
Order *group_take_cleanup(const Task *task);
/* NULL for a host that was not judged. */
const GPtrArray *group_findings(const Task *task);
bool group_has_left_out(const Task *task, const char *part);
bool group_has_left_out_needed(const Task *task);
bool group_has_proved(const Task *task, const char *adapter);
