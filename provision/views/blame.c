#include "provision/views/blame.h"

#include "base/text.h"

/* Logs name no time zone, so the margin must be wider than any zone's offset. */
#define MARGIN_SECONDS (24 * 3600)
#define SEARCHED_EVENTS 1000
#define SHOWN_EVENTS 10

/* Those nearest to the time. */
static json_t *events_around(Ledger *ledger, const char *host, double time)
{
    g_autoptr(json_t) history = ledger_history(ledger, host, SEARCHED_EVENTS, true);
    json_t *events = json_array();
    JSON_EACH (event, history) {
        double later_by = text_parse_time(json_text(event, "time")) - time;
        if (ABS(later_by) > MARGIN_SECONDS)
            continue;
        if (json_array_size(events) == SHOWN_EVENTS) {
            if (later_by > time - text_parse_time(json_text(json_array_get(events, 0), "time")))
                break;
            json_array_remove(events, 0);
        }
        json_array_append(events, event);
    }
    return events;
}

static json_t *describe_host(Ledger *ledger, const char *host, double time)
{
    g_autoptr(Record) record = ledger_peek(ledger, host, SECTION_COLUMNS);
    json_t *findings = json_array();
    FOR_EACH (const Finding, finding, record->findings)
        json_array_append_new(findings, finding_to_json(finding, host));
    return json_pack("{ss ss so so}", "host", host, "state", record_state(record), "findings", findings,
                     "events", events_around(ledger, host, time));
}

static bool has_trouble(const json_t *seen)
{
    JSON_EACH (event, json_at(seen, "events"))
        if (!same(json_text(event, "kind"), "state"))
            return true;
    return json_array_size(json_at(seen, "findings"));
}

bool blame_view_add(json_t *result, const Site *site, Ledger *ledger, GError **error)
{
    double time = text_parse_time(json_text(result, "time"));
    g_autoptr(json_t) names = json_object();
    JSON_EACH (suspect, json_at(result, "suspects"))
        json_object_set_new(names, json_text(suspect, "host"), json_true());
    JSON_EACH (name, json_at(result, "hosts"))
        json_ensure(names, json_string_value(name), json_false());
    json_t *list = json_ensure(result, "ledger", json_array()), *is_suspect;
    const char *name;
    ledger_hold_view(ledger, true);
    json_object_foreach (names, name, is_suspect) {
        const Host *host = site_find_host(site, name);
        g_autoptr(json_t) seen = host ? describe_host(ledger, host->name, time) : NULL;
        if (seen && (json_is_true(is_suspect) || has_trouble(seen)))
            json_array_append(list, seen);
    }
    ledger_hold_view(ledger, false);
    return ledger_check(ledger, error);
}
