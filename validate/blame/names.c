#include "validate/blame/names.h"

#include "base/net/address.h"
#include "base/regex.h"

struct Names {
    GHashTable *hosts;    /* by name in lower case, or by address; NULL for one that several hosts use */
    GHashTable *declared; /* those keys that no process has merely claimed */
    GStringChunk *texts;
};

static bool is_address(const char *name)
{
    return address_parse(name, &(Address){0});
}

static char *key_of(const char *name)
{
    Address address;
    return address_parse(name, &address) ? address_to_text(&address) : g_ascii_strdown(name, -1);
}

static char *short_of(const char *name)
{
    return g_strndup(name, is_address(name) ? strlen(name) : strcspn(name, "."));
}

/* The key under which the name is known: as it is, without its domain, or without an interface's suffix. */
static char *find_key(GHashTable *table, const char *name)
{
    g_autofree char *key = key_of(name), *brief = short_of(key);
    if (g_hash_table_contains(table, key))
        return g_steal_pointer(&key);
    char *suffix = strrchr(brief, '-');
    if (!g_hash_table_contains(table, brief) && suffix && regex_finds("^-(ib|eth|roce)\\d*$", suffix, 0))
        *suffix = '\0';
    return g_hash_table_contains(table, brief) ? g_steal_pointer(&brief) : NULL;
}

const char *names_find(const Names *names, const char *name)
{
    g_autofree char *key = name ? find_key(names->hosts, name) : NULL;
    return key ? g_hash_table_lookup(names->hosts, key) : NULL;
}

bool names_is_declared(const Names *names, const char *name)
{
    g_autofree char *key = find_key(names->declared, name);
    return key;
}

/* A key that gets two hosts means neither. */
static void add_key(Names *names, const char *name, const char *host, bool is_declared)
{
    char *key = key_of(name);
    void *known;
    if (g_hash_table_lookup_extended(names->hosts, key, NULL, &known) && known != host)
        host = NULL;
    if (is_declared)
        g_hash_table_add(names->declared, g_strdup(key));
    g_hash_table_insert(names->hosts, key, (char *)host);
}

const char *names_intern(Names *names, const char *name)
{
    g_autofree char *key = name ? find_key(names->hosts, name) : NULL;
    if (!name || key)
        return names_find(names, name);
    g_autofree char *brief = short_of(name);
    const char *host = g_string_chunk_insert_const(names->texts, brief);
    add_key(names, brief, host, false);
    return host;
}

/* Two names that differ only in their domains are two hosts. */
static const char *declare(Names *names, const char *name)
{
    g_autofree char *brief = short_of(name);
    const char *host = names_find(names, brief);
    if (!host || (strchr(host, '.') && strchr(name, '.') && !same_nocase(host, name)))
        host = g_string_chunk_insert_const(names->texts, name);
    add_key(names, name, host, true);
    add_key(names, brief, host, true);
    return host;
}

static void declare_site(Names *names, const Site *site)
{
    FOR_EACH (const Host, host, site->hosts)
        declare(names, host->name);
    FOR_EACH (const Host, host, site->hosts)
        if (host->address && !names_find(names, host->address))
            add_key(names, host->address, names_find(names, host->name), true);
}

/* Of an address's names, one that is known already is its host's, and the others are then its aliases. */
static void declare_listed(Names *names, const JobLog *log)
{
    FOR_EACH (const Naming, naming, log->namings)
        if (names_find(names, naming->name) && !names_find(names, naming->address))
            add_key(names, naming->address, names_find(names, naming->name), true);
    FOR_EACH (const Naming, naming, log->namings) {
        const char *host = names_find(names, naming->address);
        if (!host)
            add_key(names, naming->address, host = names_intern(names, naming->name), true);
        if (!names_find(names, naming->name) || names_find(names, naming->name) == host)
            add_key(names, naming->name, host, true);
    }
}

/* A process that has a host's address under another name is in a container on it. */
static void learn_containers(Names *names, const JobLog *log)
{
    FOR_EACH (const Naming, naming, log->namings) {
        const char *host = names_find(names, naming->address);
        if (host && !names_is_declared(names, naming->name))
            names_add_container(names, naming->name, host);
    }
}

Names *names_new(const JobFiles *files, const Hostfile *list)
{
    Names *names = g_new(Names, 1);
    *names = (Names){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), g_string_chunk_new(4096)};
    if (files->site)
        declare_site(names, files->site);
    FOR_EACH (const char, name, list ? list->hosts : NULL)
        if (!is_address(name))
            declare(names, name);
    FOR_EACH (const JobLog, log, files->logs)
        if (log->is_address_list)
            declare_listed(names, log);
    FOR_EACH (const JobLog, log, files->logs)
        if (!log->is_address_list)
            learn_containers(names, log);
    return names;
}

void names_free(Names *names)
{
    g_hash_table_unref(names->hosts);
    g_hash_table_unref(names->declared);
    g_string_chunk_free(names->texts);
    g_free(names);
}

void names_add_container(Names *names, const char *name, const char *host)
{
    g_autofree char *brief = short_of(name);
    add_key(names, brief, host, false);
}

void names_learn_addresses(Names *names, const JobFiles *files)
{
    FOR_EACH (const JobLog, log, files->logs)
        FOR_EACH (const Naming, naming, log->namings)
            if (!naming->is_listed && !names_is_declared(names, naming->address))
                add_key(names, naming->address, names_intern(names, naming->name), false);
}

/* The longest name that stands in the text between marks. It gives up on a text that has two. */
static const char *find_in_part(const Names *names, const char *part)
{
    const char *found = NULL;
    size_t length = strlen(part);
    for (size_t start = 0; start < length; start++)
        for (size_t end = length; end > start && (start == 0 || !g_ascii_isalnum(part[start - 1])); end--) {
            g_autofree char *name = g_ascii_isalnum(part[end]) ? NULL : g_strndup(part + start, end - start);
            const char *host = names_find(names, name);
            if (host && found && host != found)
                return NULL;
            if (host) {
                found = host;
                start = end;
            }
        }
    return found;
}

const char *names_find_in_path(const Names *names, const char *path)
{
    g_autofree char *file = g_path_get_basename(path), *directory = g_path_get_dirname(path),
                    *folder = g_path_get_basename(directory);
    const char *host = find_in_part(names, file);
    return host ? host : names_find(names, folder);
}
