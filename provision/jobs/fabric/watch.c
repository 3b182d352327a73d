#include "provision/jobs/fabric/watch.h"

#include "base/clock.h"
#include "pool/ledger/readings.h"
#include "provision/jobs/fabric/gather.h"
#include "provision/jobs/fabric/links.h"

#define PATIENCE_SECONDS 60.0
#define LOGIN_READING "UFM login" /* when it was last `refused` */

static void raise_alarm(json_t *round, const char *trouble)
{
    g_autofree char *alarm = g_strconcat("The fabric was not fully watched: ", trouble, ".", NULL);
    json_append_to(round, "alarms", alarm);
}

static void note_refusal(Ledger *ledger)
{
    g_autoptr(json_t) login = json_pack("{sf}", "refused", clock_wall());
    ledger_begin(ledger);
    readings_put(ledger, LOGIN_READING, login);
    /* A failure sticks, so the reading that follows reports it. */
    ledger_commit(ledger, NULL);
}

/* A refused login is not retried into a lock-out. False while UFM is left alone for that. */
static bool gather_events(const Site *site, Ledger *ledger, FabricInput *input)
{
    g_autoptr(json_t) login = readings_load(ledger, LOGIN_READING);
    bool rests =
        site->fabric.ufm.url && clock_wall() - json_quantity(login, "refused") < site->timeouts.login_rest;
    if (!rests && gather_from_ufm(site, ledger, input))
        return true;
    if (rests)
        gather_from_log(site, input);
    else
        note_refusal(ledger);
    set_text(&input->events_trouble,
             "UFM refused the login of `fabric.ufm`, and is not asked again within `timeouts.login_rest`");
    return false;
}

static void update_hosts(json_t *round, const json_t *concerned)
{
    g_autoptr(json_t) by_name = json_object();
    JSON_EACH (host, concerned)
        json_object_set(by_name, json_text(host, "name"), host);
    JSON_EACH (host, json_at(round, "hosts")) {
        json_t *later = json_object_get(by_name, json_text(host, "name"));
        if (later)
            json_object_update(host, later);
    }
}

/* What could not be read is an alarm, and not a fault. */
static bool tell_round(const FabricVerdict *verdict, json_t *round)
{
    json_t *faults = json_array();
    bool is_fine = true;
    JSON_EACH (fault, json_at(verdict->result, "faults")) {
        Result result = result_from_name(json_text(fault, "result"));
        if (result == RESULT_UNKNOWN || same(json_text(fault, "code"), code_info(CODE_FABRIC_ISOLATED)->code))
            raise_alarm(round, json_text(fault, "message"));
        else
            json_array_append(faults, fault);
        is_fine &= result < RESULT_UNKNOWN;
    }
    JSON_EACH (alarm, json_at(verdict->result, "alarms"))
        json_append_to(round, "alarms", json_string_value(alarm));
    update_hosts(round, json_at(verdict->result, "hosts"));
    json_object_set_new(round, "fabric",
                        json_pack("{so sO* sO*}", "faults", faults, "notes",
                                  json_at(verdict->result, "notes"), "disabled",
                                  json_at(verdict->result, "disabled")));
    return is_fine && !json_at(verdict->result, "alarms");
}

static FabricVerdict *play(const Site *site, Ledger *ledger, bool remove_failed, GError **error)
{
    g_auto(FabricInput) input = {0};
    g_autoptr(GError) trouble = NULL;
    Host *host;
    if (!fabric_choose_host(site, NULL, &host, error))
        return NULL;
    bool may_ask_ufm = gather_events(site, ledger, &input);
    if (!gather_reading(site, ledger, host, &input, &trouble) && trouble->code == ERR_CANCELLED)
        return fail_null(error, ERR_CANCELLED, "interrupted");
    g_autoptr(FabricVerdict) verdict = fabric_assess(site, ledger, &input, error);
    Job job = {.options.remove_failed = remove_failed,
               .when_busy = BUSY_SKIP,
               .is_passing = true,
               .how_to_confirm = "run `rackwake watch --once` with --remove-failed"};
    if (!verdict || !fabric_apply(&job, site, ledger, verdict, NULL, error))
        return NULL;
    LinkRequest request = {.site = site, .ledger = ledger};
    if (site->fabric.auto_disable && may_ask_ufm &&
        !links_disable_faulty(&request, json_at(verdict->result, "faults"), verdict->result))
        note_refusal(ledger);
    return g_steal_pointer(&verdict);
}

bool fabric_watch(const Site *site, Ledger *ledger, bool remove_failed, json_t *round)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(FabricVerdict) verdict = NULL;
    if (fabric_lock(ledger, PATIENCE_SECONDS, &error)) {
        verdict = play(site, ledger, remove_failed, &error);
        ledger_lock_fabric(ledger, false);
    }
    if (error)
        raise_alarm(round, error->message);
    return verdict && tell_round(verdict, round);
}
