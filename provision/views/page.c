#include "provision/views/page.h"

#include "base/clock.h"
#include "base/template.h"
#include "base/text.h"
#include "pool/reliability.h"
#include "pool/repairs/repairs.h"
#include "provision/views/cabling.h"
#include "provision/views/repairs.h"
#include "provision/views/status.h"

#define TIMELINE_EVENTS 50
#define PLACE "{{overview}}"

static void add_story(Ledger *ledger, json_t *host, json_t *durations)
{
    g_autoptr(Record) record = ledger_peek(ledger, json_text(host, "name"), SECTION_NONE);
    g_autoptr(json_t) history = ledger_history(ledger, record->name, TIMELINE_EVENTS, true);
    json_t *timeline = json_ensure(host, "timeline", json_array()), *milliseconds;
    JSON_EACH (event, history)
        json_array_append_new(timeline, json_pack("[OOO]", json_at(event, "time"), json_at(event, "actor"),
                                                  json_at(event, "text")));
    json_give(host, "next", report_next_action(host));
    json_object_del(json_at(host, "hardware"), "firmware");
    const char *step;
    json_object_foreach (record->durations, step, milliseconds)
        json_array_append(json_ensure(durations, step, json_array()), milliseconds);
}

json_t *page_gather(const Site *site, Ledger *ledger, const GPtrArray *hosts, GError **error)
{
    g_autoptr(json_t) overview = report_status(site, ledger, hosts, SECTION_NONE, error),
                      cables = overview ? cables_report(site, ledger, NULL, false, error) : NULL;
    if (!cables)
        return NULL;
    json_t *durations = json_ensure(overview, "durations", json_object());
    JSON_EACH (host, json_at(overview, "hosts"))
        add_story(ledger, host, durations);
    g_autoptr(GArray) ranking = reliability_read(ledger, hosts);
    for (guint i = 0; i < ranking->len; i++) {
        const Reliability *service = &g_array_index(ranking, Reliability, i);
        json_object_update_new(json_array_get(json_at(overview, "hosts"), service->index),
                               json_pack("{si sb}", "faults", service->faults, "repeat_offender",
                                         reliability_is_offender(service)));
    }
    json_object_update_new(overview,
                           json_pack("{ss* sO so so so}", "site", site->name, "cables", cables, "repairs",
                                     repairs_view(site, ledger, hosts), "causes", repairs_tally(ledger),
                                     "pool", reliability_pool_sizes(ledger)));
    json_give(overview, "time", text_from_time(clock_wall()));
    return ledger_check(ledger, error) ? g_steal_pointer(&overview) : NULL;
}

/* The data is a script element's text. With no "<" in it, nothing in it can end that element. */
char *page_render(const Site *site, const json_t *overview, GError **error)
{
    g_autofree char *page = template_source(site->templates, "report.html", error),
                    *data = json_dumps(overview, JSON_COMPACT | JSON_ENSURE_ASCII);
    const char *place = page ? strstr(page, PLACE) : NULL;
    if (!place)
        return page ? fail_null(error, ERR_INPUT, "the template report.html lacks " PLACE) : NULL;
    GString *text = g_string_new_len(page, place - page);
    for (const char *at = data; *at; at++)
        if (*at == '<')
            g_string_append(text, "\\u003c");
        else
            g_string_append_c(text, *at);
    return g_string_free(g_string_append(text, place + strlen(PLACE)), FALSE);
}
