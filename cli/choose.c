#include "cli/choose.h"

#include "base/range.h"
#include "base/text.h"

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
    return *cli->arguments || cli->all || cli->racks || cli->profiles || cli->states;
}

bool choose_by_plan(Cli *cli, GError **error)
{
    if (cli->all && *cli->arguments)
        return fail(error, ERR_INPUT, "give either hosts or --all");
    if (cli->needs_hosts && !cli->all && !*cli->arguments)
        return fail(error, ERR_INPUT,
                    "name the hosts, or give --all (which --rack, --profile and --in narrow)");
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
