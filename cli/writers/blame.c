#include "cli/writers/blame.h"

#include "cli/writers/output.h"

#define SHOWN_EVIDENCE 4
#define SHOWN_HOSTS 8
#define SHOWN_FILES 5

static void write_evidence(const json_t *list, size_t most)
{
    JSON_EACH (evidence, list) {
        if (evidence_i == most)
            break;
        if (json_int(evidence, "line"))
            say(stdout, "    %s:%" G_GINT64_FORMAT ": %s", shown(evidence, "file"),
                json_int(evidence, "line"), shown(evidence, "text"));
        else
            say(stdout, "    %s: %s", shown(evidence, "file"), shown(evidence, "text"));
    }
}

/* As in "gpu003 (ranks 4, 5)". */
static char *name_entry(const json_t *entry)
{
    const json_t *ranks = json_at(entry, "ranks");
    const char *host = json_text(entry, "host");
    GString *text = g_string_new(host ? host : "an unknown host");
    if (json_array_size(ranks))
        g_string_append(text, json_array_size(ranks) == 1 ? " (rank" : " (ranks");
    JSON_EACH (rank, ranks)
        g_string_append_printf(text, "%s %" JSON_INTEGER_FORMAT, rank_i ? "," : "", json_integer_value(rank));
    g_string_append(text, json_array_size(ranks) ? ")" : "");
    return g_string_free(text, FALSE);
}

static void write_more(size_t count, size_t shown_count)
{
    if (count > shown_count)
        say(stdout, "  and %zu more, which --json lists", count - shown_count);
}

static void write_leads(const json_t *leads)
{
    if (json_array_size(leads))
        printf("\nWorth a look, but not accused:\n");
    for (size_t i = 0; i < MIN(json_array_size(leads), SHOWN_HOSTS); i++) {
        const json_t *lead = json_array_get(leads, i);
        g_autofree char *name = name_entry(lead);
        say(stdout, "  %s: %s.", name, shown(lead, "why"));
        write_evidence(json_at(lead, "evidence"), 1);
    }
    write_more(json_array_size(leads), SHOWN_HOSTS);
}

static void write_ledger(const json_t *result)
{
    const json_t *hosts = json_at(result, "ledger");
    if (json_array_size(hosts)) {
        putchar('\n');
        say(stdout, "The ledger, within a day of %s:", shown(result, "time"));
    }
    for (size_t i = 0; i < MIN(json_array_size(hosts), SHOWN_HOSTS); i++) {
        const json_t *host = json_array_get(hosts, i);
        bool is_quiet =
            !json_array_size(json_at(host, "events")) && !json_array_size(json_at(host, "findings"));
        say(stdout, "  %s is %s%s", shown(host, "host"), shown(host, "state"),
            is_quiet ? ", and has nothing on record." : ":");
        JSON_EACH (event, json_at(host, "events"))
            say(stdout, "    %s  %s", shown(event, "time"), shown(event, "text"));
        JSON_EACH (finding, json_at(host, "findings"))
            say(stdout, "    open now: %s: %s", shown(finding, "code"), shown(finding, "message"));
    }
    write_more(json_array_size(hosts), SHOWN_HOSTS);
}

static void write_sources(const json_t *result)
{
    gint64 logs = json_int(result, "read/logs"), dumps = json_int(result, "read/dumps");
    const json_t *unread = json_at(result, "unread");
    putchar('\n');
    say(stdout, "Read %" G_GINT64_FORMAT " text file%s and %" G_GINT64_FORMAT " dump%s. %s", logs,
        logs == 1 ? "" : "s", dumps, dumps == 1 ? "" : "s", shown(result, "mapping"));
    if (json_array_size(unread))
        say(stdout, "Could not read:");
    for (size_t i = 0; i < MIN(json_array_size(unread), SHOWN_FILES); i++)
        say(stdout, "  %s: %s", shown(json_array_get(unread, i), "file"),
            shown(json_array_get(unread, i), "why"));
    write_more(json_array_size(unread), SHOWN_FILES);
}

void write_blame(const json_t *result)
{
    const char *job = json_text(result, "job");
    say(stdout, "%s%s: %s. %s", job ? "Job " : "Verdict", job ? job : "", shown(result, "verdict"),
        shown(result, "summary"));
    write_evidence(json_at(result, "evidence"), SHOWN_EVIDENCE);
    JSON_EACH (suspect, json_at(result, "suspects")) {
        g_autofree char *name = name_entry(suspect);
        putchar('\n');
        say(stdout, "  %s: %s.", name, shown(suspect, "why"));
        write_evidence(json_at(suspect, "evidence"), SHOWN_EVIDENCE);
        if (same(json_text(suspect, "confidence"), "weak"))
            say(stdout, "    This is a suspicion, which only a test can confirm.");
    }
    write_leads(json_at(result, "leads"));
    write_ledger(result);
    write_sources(result);
}

void write_blame_end(const json_t *result)
{
    const json_t *tests = json_at(result, "tests");
    if (json_at(result, "drained")) {
        g_autofree char *range = range_of(json_at(result, "drained/hosts"));
        putchar('\n');
        say(stdout, "Drained %s: %s.", range, shown(result, "drained/reason"));
        write_findings(tests ? tests : json_at(result, "drained"));
    }
    if (json_text(result, "next")) {
        putchar('\n');
        say(stdout, "Next: %s", json_text(result, "next"));
    }
}
