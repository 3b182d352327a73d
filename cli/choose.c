#include "cli/choose.h"

#include "base/range.h"
#include "base/text.h"
#include "inventory/site/custom_checks.h"
#include "provision/views/status.h"

static bool report_unknown(const Site *site, const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (const Host, host, site->hosts)
        g_ptr_array_add(names, (char *)host->name);
    g_ptr_array_add(names, NULL);
    const char *nearest = text_nearest(name, (const char *const *)names->pdata);
    return fail(error, ERR_INPUT, "the site has no host '%s'%s%s", name, nearest ? "; the nearest is " : "",
                nearest ? nearest : "");
}

/* An empty list is most likely an unset shell variable, and must not mean "all". */
static GPtrArray *expand_all(char **lists, const char *what, GError **error)
{
    g_autofree char *joined = g_strjoinv(",", lists);
    g_autoptr(GPtrArray) names = range_expand_list(joined, error);
    return !names || names->len ? g_steal_pointer(&names)
                                : fail_null(error, ERR_INPUT, "the list of %s is empty", what);
}

static bool keep_named(Cli *cli, GError **error)
{
    g_autoptr(GPtrArray) names = expand_all(cli->arguments, "hosts", error);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    FOR_EACH (const char, name, names) {
        Host *host = site_find_host(cli->site, name);
        if (!host)
            return report_unknown(cli->site, name, error);
        g_hash_table_add(named, host);
    }
    g_ptr_array_set_size(cli->hosts, 0);
    FOR_EACH (Host, host, cli->site->hosts)
        if (g_hash_table_contains(named, host))
            g_ptr_array_add(cli->hosts, host);
    return names != NULL;
}

/* Keeps the hosts whose text at `offset` is in the lists. A name that no host of the site has is a mistake.
 */
static bool keep_by_field(Cli *cli, char **lists, const char *what, size_t offset, GError **error)
{
    g_autoptr(GPtrArray) names = expand_all(lists, what, error);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal),
                          wanted = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (Host, host, cli->site->hosts)
        if (G_STRUCT_MEMBER(char *, host, offset))
            g_hash_table_add(known, G_STRUCT_MEMBER(char *, host, offset));
    FOR_EACH (char, name, names) {
        if (!g_hash_table_contains(known, name))
            return fail(error, ERR_INPUT, "'%s' is not among the %s of the site's hosts", name, what);
        g_hash_table_add(wanted, name);
    }
    g_autoptr(GPtrArray) before = g_steal_pointer(&cli->hosts);
    cli->hosts = g_ptr_array_new();
    FOR_EACH (Host, host, before)
        if (G_STRUCT_MEMBER(char *, host, offset) &&
            g_hash_table_contains(wanted, G_STRUCT_MEMBER(char *, host, offset)))
            g_ptr_array_add(cli->hosts, host);
    return names != NULL;
}

bool choose_is_explicit(const Cli *cli)
{
    return *cli->arguments || cli->all || cli->racks || cli->profiles || cli->states || cli->codes;
}

bool choose_by_plan(Cli *cli, GError **error)
{
    if (cli->all && *cli->arguments)
        return fail(error, ERR_INPUT, "give either hosts or --all");
    if (cli->needs_hosts && !cli->all && !*cli->arguments)
        return fail(error, ERR_INPUT,
                    "name the hosts, or give --all (which --rack, --profile, --in and --finding narrow)");
    cli->hosts = g_ptr_array_copy(cli->site->hosts, NULL, NULL);
    return (!*cli->arguments || keep_named(cli, error)) &&
           (!cli->racks || keep_by_field(cli, cli->racks, "racks", offsetof(Host, rack), error)) &&
           (!cli->profiles || keep_by_field(cli, cli->profiles, "profiles", offsetof(Host, profile), error));
}

bool choose_by_state(Cli *cli, GError **error)
{
    if (!cli->states)
        return true;
    g_autofree char *list = g_strjoinv(",", cli->states);
    g_auto(GStrv) states = cli_words("--in", list, WORDS(STATE_NAMES), error);
    if (!states)
        return false;
    g_strfreev(cli->states);
    cli->states = g_strdupv(states);
    g_autoptr(GPtrArray) before = g_steal_pointer(&cli->hosts);
    cli->hosts = g_ptr_array_new();
    ledger_hold_view(cli->ledger, true);
    FOR_EACH (Host, host, before) {
        g_autoptr(Record) record = ledger_peek(cli->ledger, host->name, SECTION_COLUMNS);
        if (g_strv_contains((const char *const *)states, record_state(record)))
            g_ptr_array_add(cli->hosts, host);
    }
    ledger_hold_view(cli->ledger, false);
    return ledger_check(cli->ledger, error);
}

/* A check that the site file no longer has may have left its finding open. */
static bool is_own_code(const Cli *cli, const char *code)
{
    if (!own_check_may_raise(code))
        return false;
    g_autofree char *name = g_strndup(code, strcspn(code, "."));
    FOR_EACH (const Host, host, cli->site->hosts)
        if (own_check_find(host, name))
            return true;
    g_autoptr(GPtrArray) records = ledger_with_finding(cli->ledger, code);
    return records->len;
}

static bool check_codes(const Cli *cli, GError **error)
{
    if (!*cli->codes)
        return fail(error, ERR_INPUT, "the list of findings is empty");
    for (char **code = cli->codes; *code; code++)
        if (!g_strv_contains(code_names, *code) && !is_own_code(cli, *code))
            return fail(error, ERR_INPUT, "--finding: there is no code '%s'; did you mean '%s'?", *code,
                        text_nearest(*code, code_names));
    return true;
}

static bool has_finding(const json_t *host, char **codes)
{
    JSON_EACH (finding, json_at(host, "findings"))
        if (g_strv_contains((const char *const *)codes, json_text(finding, "code")))
            return true;
    return false;
}

bool choose_by_finding(Cli *cli, GError **error)
{
    if (!cli->codes)
        return true;
    g_autofree char *list = g_strjoinv(",", cli->codes);
    g_strfreev(cli->codes);
    cli->codes = cli_split(list);
    g_autoptr(json_t) status = check_codes(cli, error)
                                   ? report_status(cli->site, cli->ledger, cli->hosts, SECTION_COLUMNS, error)
                                   : NULL;
    if (!status)
        return false;
    g_ptr_array_set_size(cli->hosts, 0);
    JSON_EACH (host, json_at(status, "hosts"))
        if (has_finding(host, cli->codes))
            g_ptr_array_add(cli->hosts, site_find_host(cli->site, json_text(host, "name")));
    return true;
}
