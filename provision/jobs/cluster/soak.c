/* The load comes in rounds of flows that each end by themselves, so a crash leaves none for long. The faults
 * that it finds are those of `rackwake fabric`, so that a link has one repair whichever found it. */
#include "provision/jobs/cluster/soak.h"

#include "base/clock.h"
#include "base/template.h"
#include "pool/ledger/subjects.h"
#include "provision/jobs/fabric.h"
#include "provision/views/cabling.h"

#define LONGEST_ROUND 30
#define LEAST_ROUNDS 8       /* so that even a short test tries several sets of routes */
#define MOST_AIMED_ROUNDS 16 /* for the links that are still idle after the duration */
#define FRUITLESS_ROUNDS 4   /* in a row, after which no route is taken to lead over the rest */
#define READ_SECONDS 780     /* more than the deadlines of the tools */
#define READERS_TRIED 3

/* A link counts as loaded by a tenth of one round at its full rate, and by a thousandth of a long test. */
#define SHARE_OF_ROUND 0.1
#define SHARE_OF_TEST 0.001

static bool prepare(Run *run, void *data, GError **error)
{
    SoakTest *test = data;
    const Host *reader = test->on ? site_find_host(run->site, test->on) : NULL;
    if (test->on && (!reader || !run_find_task(run, reader)))
        return fail(error, ERR_INPUT, "--on: %s is not among the chosen hosts", test->on);
    test->script = flows_load_script(run->site, error);
    g_autofree char *reading =
        test->script ? template_source(run->site->templates, "fabric.sh", error) : NULL;
    if (!reading)
        return false;
    test->reading_script =
        g_strconcat(reading, "\nsection " TRAFFIC_FILE " diagnose 240 ibqueryerrors --counters\n", NULL);
    g_autoptr(GPtrArray) records = cables_load_records(run->site, run->ledger, NULL);
    g_autoptr(json_t) guids = cables_guids(records);
    test->guids = json_deep_copy(guids);
    test->faulty_ports = json_object();
    test->mended = json_array();
    FOR_EACH (const Record, record, records)
        FOR_EACH (const Finding, open, record->findings)
            if (open->subject && finding_is_intermittent(open))
                json_object_set_new(json_ensure(test->faulty_ports, record->name, json_object()),
                                    open->subject, json_true());
    return ledger_check(run->ledger, error);
}

static void doubt(Group *group, const Host *host, const char *subject, const char *why)
{
    findings_add(group_judge(group, host), CODE_TEST_FABRIC_UNKNOWN, subject, "%s", why);
}

static GPtrArray *read_host(const Order *order, GError **error)
{
    if (!order->answer)
        return fail_null(error, ERR_CONNECT, "%s", order->error);
    g_autoptr(GPtrArray) rails = endpoints_read_rails(order->host, order->answer, error);
    if (rails && rails->len == 0)
        return fail_null(error, ERR_MISSING, "it has no active InfiniBand port");
    return rails && endpoints_have_tool(order->answer, false, error) ? g_steal_pointer(&rails) : NULL;
}

/* NULL after an interruption. */
static GPtrArray *read_endpoints(Group *group, const SoakTest *test)
{
    g_autoptr(GPtrArray) survey = flows_survey(group, test->script);
    GPtrArray *endpoints = survey ? endpoints_new() : NULL;
    FOR_EACH (const Order, order, survey) {
        g_autoptr(GError) error = NULL;
        GPtrArray *own = read_host(order, &error);
        if (own)
            g_ptr_array_extend_and_steal(endpoints, own);
        else
            doubt(group, order->host, NULL, error->message);
    }
    return endpoints;
}

/* The chosen host or the site's own, and then the first that have rails. */
static GPtrArray *list_readers(Group *group, const SoakTest *test, const GPtrArray *endpoints)
{
    GPtrArray *readers = g_ptr_array_new();
    const char *name = test->on ? test->on : group_site(group)->fabric.on;
    Host *preferred = name ? site_find_host(group_site(group), name) : NULL;
    if (g_ptr_array_find((GPtrArray *)group_hosts(group), preferred, NULL))
        g_ptr_array_add(readers, preferred);
    FOR_EACH (const Endpoint, endpoint, endpoints)
        if (endpoint->is_active && readers->len < READERS_TRIED &&
            !g_ptr_array_find(readers, endpoint->host, NULL))
            g_ptr_array_add(readers, (Host *)endpoint->host);
    return readers;
}

typedef struct {
    Group *group;
    SoakTest *test;
    const GPtrArray *endpoints, *readers;
    Soak *soak;
    double began;
    guint rounds, flows, lost_flows;
    char *first_loss;
} Load;

static bool take_reading(Load *load, const Snapshot *snapshot, GError **error)
{
    const SoakTest *test = load->test;
    if (!load->soak) {
        load->began = clock_now();
        load->soak = soak_new(group_site(load->group), snapshot, load->endpoints, test->guids, error);
        return load->soak;
    }
    double of_round = SHARE_OF_ROUND * test->flows.seconds, of_test = SHARE_OF_TEST * test->duration;
    return soak_read(load->soak, snapshot, MAX(clock_now() - load->began, test->duration),
                     MAX(of_round, of_test), error);
}

/* The load may take down the very link through which the first host looks. */
static bool read_fabric(Load *load)
{
    g_autoptr(GError) error = NULL;
    FOR_EACH (const Host, reader, load->readers) {
        g_autoptr(GPtrArray) orders = orders_new();
        const Order *order = orders_add(orders, reader, g_strdup(load->test->reading_script), READ_SECONDS);
        if (!group_run(load->group, orders))
            return false;
        g_clear_error(&error);
        if (!order->answer)
            g_set_error_literal(&error, RW_ERROR, ERR_CONNECT, order->error);
        else if (take_reading(load, order->answer, &error))
            return true;
        g_prefix_error(&error, "%s: ", reader->name);
    }
    group_alarm(
        load->group, "The fabric could not be read %s the load, which needs infiniband-diags and root: %s.",
        load->soak ? "after" : "before", error ? error->message : "no host has an active InfiniBand port");
    return false;
}

/* Takes the routes. False when there is no use in going on. */
static bool run_round(Load *load, GArray *planned)
{
    g_autoptr(GArray) routes = planned;
    const GPtrArray *senders = soak_senders(load->soak);
    g_autoptr(GPtrArray) flows = flows_new();
    for (guint i = 0; i < routes->len; i++) {
        const Route *route = &g_array_index(routes, Route, i);
        flows_add(flows, senders->pdata[route->from], senders->pdata[route->to], 0);
    }
    if (!flows_run(load->group, load->test->script, &load->test->flows, flows))
        return false;
    load->rounds++;
    load->flows += flows->len;
    FOR_EACH (const Flow, flow, flows) {
        load->lost_flows += flow->result.ending != FLOW_MEASURED;
        if (flow->result.why && !load->first_loss)
            load->first_loss = g_strdup_printf("%s %s to %s %s: %s", flow->from->host->name, flow->from->name,
                                               flow->to->host->name, flow->to->name, flow->result.why);
    }
    if (load->lost_flows < load->flows)
        return true;
    group_alarm(load->group, "No flow ran. For one: %s.",
                load->first_loss ? load->first_loss : "fewer than two adapters are on a switch");
    return false;
}

static bool spread_load(Load *load)
{
    SoakTest *test = load->test;
    test->flows.seconds = CLAMP(test->duration / LEAST_ROUNDS, 1, LONGEST_ROUND);
    guint rounds = (guint)((test->duration + test->flows.seconds - 1) / test->flows.seconds);
    for (guint round = 0; round < rounds; round++) {
        if (round % (rounds / 20 + 1) == 0)
            group_say(load->group, "round %u of %u, between %u adapters", round + 1, rounds,
                      soak_senders(load->soak)->len);
        if (!run_round(load, traffic_spread(soak_traffic(load->soak), round)))
            return false;
    }
    return read_fabric(load);
}

static bool load_the_rest(Load *load)
{
    guint fewest = G_MAXUINT, fruitless = 0;
    for (guint round = 0; round < MOST_AIMED_ROUNDS; round++) {
        g_autoptr(GPtrArray) idle = soak_list_idle(load->soak);
        fruitless = idle->len < fewest ? 0 : fruitless + 1;
        fewest = MIN(fewest, idle->len);
        g_autoptr(GArray) routes = traffic_aim(soak_traffic(load->soak), idle, round);
        if (routes->len == 0 || fruitless == FRUITLESS_ROUNDS)
            return true;
        group_say(load->group, "one more round, for the %u ports that have sent too little", idle->len);
        if (!run_round(load, g_steal_pointer(&routes)) || !read_fabric(load))
            return false;
    }
    return true;
}

static void judge_hosts(const Load *load)
{
    const GPtrArray *senders = soak_senders(load->soak);
    g_autoptr(GHashTable) has_sent = g_hash_table_new(NULL, NULL);
    FOR_EACH (Endpoint, sender, senders) {
        const char *plan_name;
        g_hash_table_add(has_sent, sender);
        if (!soak_judge_sender(load->soak, sender_i, group_judge(load->group, sender->host), &plan_name))
            continue;
        group_prove_link(load->group, sender->host, sender->name);
        group_prove_link(load->group, sender->host, plan_name);
        const json_t *faulty = json_object_get(load->test->faulty_ports, sender->host->name);
        if (json_object_get(faulty, sender->name) || json_object_get(faulty, plan_name))
            json_array_append_new(load->test->mended, json_sprintf("%s:%s", sender->host->name, plan_name));
    }
    FOR_EACH (const Endpoint, endpoint, load->endpoints)
        if (!g_hash_table_contains(has_sent, endpoint))
            doubt(load->group, endpoint->host, endpoint->name,
                  endpoint->is_active ? "it is not on the InfiniBand fabric that was read"
                                      : "its port is not active");
}

static void report(const Load *load)
{
    SoakTest *test = load->test;
    test->verdict = soak_judge(load->soak);
    json_t *result = group_result(load->group);
    json_object_update(result, test->verdict.result);
    json_object_update_new(result, json_pack("{si si si}", "rounds", load->rounds, "flows", load->flows,
                                             "lost_flows", load->lost_flows));
    size_t idle = json_array_size(json_at(result, "not_loaded"));
    if (test->verdict.faults->len)
        group_alarm(load->group, "%u of the links erred or dropped under load.", test->verdict.faults->len);
    if (idle)
        group_alarm(load->group, "%zu of the links carried next to nothing, so they are not proved.", idle);
    if (load->lost_flows)
        group_alarm(
            load->group,
            "%u of the %u flows failed, and `rackwake test pairs` can tell whose fault that is. For one: %s.",
            load->lost_flows, load->flows, load->first_loss);
    judge_hosts(load);
}

static void run(Group *group, void *data)
{
    g_autoptr(GPtrArray) endpoints = read_endpoints(group, data),
                         readers = endpoints ? list_readers(group, data, endpoints) : NULL;
    Load load = {.group = group, .test = data, .endpoints = endpoints, .readers = readers};
    if (endpoints && read_fabric(&load) && spread_load(&load) && load_the_rest(&load))
        report(&load);
    g_clear_pointer(&load.soak, soak_free);
    g_free(load.first_loss);
}

static bool is_proved(const SoakTest *test, const SubjectFinding *fault)
{
    g_autofree char *key = g_ascii_strdown(fault->about.name, -1);
    return fault->about.kind == SUBJECT_LINK && finding_is_intermittent(fault->finding) &&
           json_object_get(test->verdict.proved, key);
}

static bool is_found_again(const SoakTest *test, const SubjectFinding *old)
{
    FOR_EACH (const SubjectFinding, fault, test->verdict.faults)
        if (same(fault->finding->code, old->finding->code) && same_nocase(fault->about.name, old->about.name))
            return true;
    return false;
}

/* The work on a cable has moved its counters, which the fabric's next reading must not hold against it. */
static void store_faults(const SoakTest *test, Ledger *ledger)
{
    g_autoptr(GPtrArray) stored = subject_findings_load(ledger, "fabric"), open = subject_findings_new();
    FOR_EACH (const SubjectFinding, fault, stored) {
        if (is_proved(test, fault))
            json_array_append_new(test->mended, json_string(fault->about.name));
        else if (!is_found_again(test, fault))
            subject_findings_add_copy(open, fault);
    }
    FOR_EACH (const SubjectFinding, fault, test->verdict.faults)
        subject_findings_add_copy(open, fault);
    subject_findings_save(ledger, "fabric", open);
    if (json_array_size(test->mended))
        fabric_note_mended(ledger, test->mended);
}

/* A reading that is under way would store its own list over ours. Past the wait, ours is stored all the same.
 */
static void store(Run *run, void *data)
{
    const SoakTest *test = data;
    if (!test->verdict.result)
        return;
    bool is_locked = fabric_lock(run->ledger, FABRIC_PATIENCE_SECONDS, NULL);
    run_write(run);
    store_faults(test, run->ledger);
    run_commit(run);
    if (is_locked)
        ledger_lock_fabric(run->ledger, false);
}

GroupTest soak_test(SoakTest *soak)
{
    return (GroupTest){.action = "test fabric",
                       .check = "test-fabric",
                       .warning = "take these hosts out of the pool, and fill the fabric between them, which "
                                  "slows any job that crosses it",
                       .least_hosts = 2,
                       .gives_orders = true,
                       .prepare = prepare,
                       .run = run,
                       .store = store,
                       .data = soak};
}

void soak_test_clear(SoakTest *soak)
{
    g_strfreev(soak->flows.more_words);
    g_free(soak->script);
    g_free(soak->reading_script);
    json_decref(soak->guids);
    json_decref(soak->faulty_ports);
    json_decref(soak->mended);
    soak_verdict_clear(&soak->verdict);
}
