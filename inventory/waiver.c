#include "inventory/waiver.h"

#include "base/clock.h"
#include "base/range.h"
#include "base/text.h"
#include "inventory/severity.h"
#include "inventory/site/custom_checks.h"

/* These say that a host cannot be reached, is the wrong one or is in use; no install could go on past them.
 */
#define NOT_WAIVABLE                                                                                         \
    "^(identity|ssh|host|bios|power|boot|install|maas|mirror)\\.|^bmc\\.(unreachable|tls|login|password-"    \
    "change|licence|error)$"

/* A check of the site's may have the name of one of these areas, and its findings can be waived. */
#define OF_OTHER_WORK "^(erase|bmc-password|ssh-key|maas-login)\\."

static bool may_be_waived(const char *code)
{
    if (same(code, code_info(CODE_HOST_RESTARTED)->code) || own_check_may_raise(code))
        return true;
    return !text_matches(code, NOT_WAIVABLE) && !text_matches(code, OF_OTHER_WORK);
}

/* It may be that of a check which the site file no longer has, and whose finding is still open. */
static bool is_own_code(const char *code)
{
    g_autofree char *name = g_strndup(code, strcspn(code, "."));
    return own_check_may_be_called(name) &&
           text_matches(code + strlen(name), "^\\.(failed|warning|unknown)$");
}

static void check_code(Problems *problems, const Node *node, const char *code, const Host *host)
{
    if (!g_strv_contains(code_names, code) && !own_check_may_raise(code))
        problems_add_first(problems, node->place, "%s can have no finding '%.60s'; did you mean '%s'?",
                           host->name, code, text_nearest(code, code_names));
    else if (!may_be_waived(code))
        problems_add_first(problems, node->place, "%s cannot be waived: only the findings of checks can",
                           code);
}

static void review_own_code(Site *site, const Node *code, const GPtrArray *hosts)
{
    g_autofree char *name = g_strndup(code->text, strcspn(code->text, "."));
    if (!is_own_code(code->text))
        return;
    FOR_EACH (const Host, host, hosts)
        if (!own_check_find(host, name)) {
            problems_warn(site->warnings, code->place,
                          "%s has no check '%s', so this waiver can only close a finding that is left of one",
                          host->name, name);
            return;
        }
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
    review_own_code(site, code, hosts);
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

static bool is_wrong_port(const char *code)
{
    return same(code, code_info(CODE_CABLING_WRONG_PORT)->code) ||
           same(code, code_info(CODE_CABLING_SWAPPED)->code);
}

/* A swap is stored as a wrong port, and gets its own code only as a result is printed. */
static bool covers(const Waiver *waiver, const char *code)
{
    return same(waiver->code, code) || (is_wrong_port(waiver->code) && is_wrong_port(code));
}

const Waiver *waiver_find(const Host *host, const char *code)
{
    FOR_EACH (const Waiver, waiver, host->waivers)
        if (covers(waiver, code) && (!waiver->until || clock_wall() <= waiver->ends))
            return waiver;
    return NULL;
}

static char *describe(const Waiver *waiver, const Finding *finding)
{
    const char *verb = finding->result == RESULT_WARN ? "accepted" : "waived";
    if (waiver->until)
        return g_strdup_printf("%s until %s: %s", verb, waiver->until, waiver->reason);
    return g_strdup_printf("%s: %s", verb, waiver->reason);
}

/* A swap is judged as a wrong port, so either code's severity holds for both. */
static Result set_by_site(const Host *host, const char *code, Result usual)
{
    if (!is_wrong_port(code))
        return severity_of(host, code, usual);
    return MIN(severity_of(host, code_info(CODE_CABLING_WRONG_PORT)->code, usual),
               severity_of(host, code_info(CODE_CABLING_SWAPPED)->code, usual));
}

void waiver_apply(const Host *host, Finding *finding)
{
    Result usual = finding->waived_from ? finding->waived_from : finding->result;
    finding->result = set_by_site(host, finding->code, usual);
    g_clear_pointer(&finding->waiver_note, g_free);
    const Waiver *waiver = waiver_find(host, finding->code), *ended = NULL;
    FOR_EACH (const Waiver, other, host->waivers)
        if (covers(other, finding->code))
            ended = other;
    if (waiver) {
        finding->waiver_note = describe(waiver, finding);
        finding->result = RESULT_WARN;
    } else if (finding->result != usual) {
        finding->waiver_note =
            g_strdup_printf("the site file sets its severity to %s", result_name(finding->result));
    } else if (ended) {
        finding->waiver_note = g_strdup_printf("its waiver ended on %s", ended->until);
    }
    finding->waived_from = finding->result == usual ? RESULT_SKIPPED : usual;
}

void waivers_apply(const Host *host, GPtrArray *findings)
{
    FOR_EACH (Finding, finding, findings)
        waiver_apply(host, finding);
}
