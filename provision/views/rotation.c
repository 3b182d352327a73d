#include "provision/views/rotation.h"

bool rotation_covers_bmc(const Host *host)
{
    return host->bmc.previous_password && host->bmc.address;
}

bool rotation_is_unshared(const json_t *host)
{
    JSON_EACH (finding, json_at(host, "findings"))
        if (same(json_text(finding, "code"), "maas-login.stale"))
            return true;
    return false;
}

static GHashTable *find_done(const json_t *result, bool is_about_keys)
{
    GHashTable *done = g_hash_table_new(g_str_hash, g_str_equal);
    JSON_EACH (host, json_at(result, "hosts"))
        if (json_is_true(json_at(host, "rotated")) && (is_about_keys || !rotation_is_unshared(host)))
            g_hash_table_add(done, (char *)json_text(host, "name"));
    return done;
}

/* The list of `rotation` that a host belongs in when the run has not shown it to be done. */
static const char *list_for(Ledger *ledger, const Host *host, bool is_about_keys)
{
    g_autoptr(Record) record = ledger_peek(ledger, host->name, SECTION_COLUMNS);
    if (record_is_retired(record))
        return "retired";
    return is_about_keys && !record->has_os && !record->operation ? "without_system" : "left";
}

void rotation_add_view(json_t *result, const Site *site, Ledger *ledger, bool is_about_keys)
{
    g_autoptr(GHashTable) done = find_done(result, is_about_keys);
    json_t *view = json_ensure(result, "rotation", json_pack("{s[]}", "left"));
    if (!is_about_keys)
        json_put(view, "previous", "bmc.previous_password");
    else if (site->ssh.previous_key)
        json_put(view, "previous", "ssh.previous_key");
    FOR_EACH (const Host, host, site->hosts)
        if ((is_about_keys || rotation_covers_bmc(host)) && !g_hash_table_contains(done, host->name))
            json_append_to(view, list_for(ledger, host, is_about_keys), host->name);
}
