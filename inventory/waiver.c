#include "inventory/waiver.h"

#include "base/clock.h"
#include "base/range.h"
#include "base/text.h"
#include "inventory/own_checks.h"

/* These say that a host cannot be reached, is the wrong one or is in use; no install could go on past them.
 */
#define NOT_WAIVABLE                                                                                         \
    "^(identity|ssh|host|bios|power|boot|install|maas|mirror)\\.|^bmc\\.(unreachable|tls|login|password-"    \
    "change|licence|error)$"

static bool is_own_code(const Host *host, const char *code)
{
    g_autofree char *name = g_strndup(code, strcspn(code, "."));
    return own_check_find(host, name) && text_matches(code + strlen(name), "^\\.(failed|warning|unknown)$");
}

static void check_code(Problems *problems, const Node *node, const char *code, const Host *host)
{
    const char *codes[CODE_COUNT + 1] = {0};
    for (Code known = 0; known < CODE_COUNT; known++)
        codes[known] = code_info(known)->code;
    if (!g_strv_contains(codes, code) && !is_own_code(host, code))
        problems_add_first(problems, node->place, "%s can have no finding '%.60s'; did you mean '%s'?",
                           host->name, code, text_nearest(code, codes));
    else if (text_matches(code, NOT_WAIVABLE))
        problems_add_first(problems, node->place, "%s cannot be waived: only the findings of checks can",
                           code);
}

static GPtrArray *read_hosts(const Site *site, Problems *problems, const Node *list)
{
    GPtrArray *hosts = g_ptr_array_new();
    for (guint i = 0; i < node_count(list); i++) {
        const char *text;
        g_autoptr(GError) error = NULL;
        g_autoptr(GPtrArray) names =
            node_text(problems, node_at(list, i), &text) ? range_expand_list(text, &error) : NULL;
        if (error)
            problems_add(problems, node_at(list, i)->place, "%s", error->message);
        FOR_EACH (const char, name, names)
            if (site_find_host(site, name))
                g_ptr_array_add(hosts, site_find_host(site, name));
            else
                problems_add_first(problems, node_at(list, i)->place, "the site has no host '%.80s'", name);
    }
    return hosts;
}

static void read_waiver(Site *site, Problems *problems, const Node *node)
{
    Waiver *waiver = site_own(site, g_new0(Waiver, 1), g_free);
    const Node *code = node_need(problems, node, "code"), *until = node_get(node, "until");
    node_text(problems, node_need(problems, node, "reason"), &waiver->reason);
    if (node_text(problems, until, &waiver->until)) {
        g_autofree char *last_moment = g_strconcat(waiver->until, "T23:59:59Z", NULL);
        if ((waiver->ends = text_parse_time(last_moment)) <= 0)
            problems_add(problems, until->place, "expected a date such as 2027-01-31, not '%.40s'",
                         waiver->until);
    }
    g_autoptr(GPtrArray) hosts = read_hosts(site, problems, node_need(problems, node, "hosts"));
    if (!node_text(problems, code, &waiver->code))
        return;
    FOR_EACH (Host, host, hosts) {
        check_code(problems, code, waiver->code, host);
        if (!host->waivers)
            host->waivers = site_own(site, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
        g_ptr_array_add(host->waivers, waiver);
    }
}

void waivers_read(Site *site, Problems *problems, const Node *list)
{
    for (guint i = 0; i < node_count(list); i++)
        if (node_map(problems, node_at(list, i), WORDS("hosts", "code", "reason", "until")))
            read_waiver(site, problems, node_at(list, i));
}

/* A swap is a wrong port until it is named, as a result is printed. */
static bool covers(const Waiver *waiver, const char *code)
{
    return same(waiver->code, code) || (same(waiver->code, code_info(CODE_CABLING_SWAPPED)->code) &&
                                        same(code, code_info(CODE_CABLING_WRONG_PORT)->code));
}

const Waiver *waiver_find(const Host *host, const char *code)
{
    FOR_EACH (const Waiver, waiver, host->waivers)
        if (covers(waiver, code) && (!waiver->until || clock_wall() <= waiver->ends))
            return waiver;
    return NULL;
}

void waivers_apply(const Host *host, GPtrArray *findings)
{
    FOR_EACH (Finding, finding, host->waivers ? findings : NULL) {
        const Waiver *waiver = waiver_find(host, finding->code), *ended = NULL;
        FOR_EACH (const Waiver, other, waiver ? NULL : host->waivers)
            ended = covers(other, finding->code) ? other : ended;
        g_autofree char *message =
            waiver  ? g_strdup_printf("%s [waived%s%s: %s]", finding->message, waiver->until ? " until " : "",
                                     waiver->until ? waiver->until : "", waiver->reason)
            : ended ? g_strdup_printf("%s [its waiver ended on %s]", finding->message, ended->until)
                    : NULL;
        if (message)
            set_text(&finding->message, message);
        if (waiver)
            finding->result = RESULT_WARN;
    }
}
