#include "validate/blame/hostfile.h"

#include "base/net/address.h"
#include "base/range.h"
#include "validate/blame/prefix.h"
#include "validate/parse/lines.h"

typedef struct {
    Hostfile *hostfile;
    GHashTable *seen; /* by name in lower case */
    bool gives_slots;
} Parser;

void hostfile_free(Hostfile *hostfile)
{
    if (!hostfile)
        return;
    g_ptr_array_unref(hostfile->hosts);
    g_clear_pointer(&hostfile->ranks, g_ptr_array_unref);
    g_free(hostfile);
}

static bool add_host(Parser *parser, const char *name, gint64 slots, GError **error)
{
    const char *rest = name;
    if (!address_parse(name, &(Address){0}) && !(scan_name(&rest, (char[NAME_BYTES]){0}) && !*rest))
        return fail(error, ERR_INPUT, "'%.60s' is no host's name", name);
    if (slots < 1 || parser->hostfile->ranks->len + slots > JOB_MAX_RANKS)
        return fail(error, ERR_INPUT, "a host needs a slot, and a job has at most %d", JOB_MAX_RANKS);
    g_autofree char *key = g_ascii_strdown(name, -1);
    char *host = g_hash_table_lookup(parser->seen, key);
    if (!host) {
        host = g_strdup(name);
        g_hash_table_insert(parser->seen, g_steal_pointer(&key), host);
        g_ptr_array_add(parser->hostfile->hosts, host);
    }
    while (slots-- > 0)
        g_ptr_array_add(parser->hostfile->ranks, host);
    return true;
}

/* The slots are as Open MPI and DeepSpeed write them, or as in MPICH's "gpu001:8". */
static bool read_line(Parser *parser, const char *line, GError **error)
{
    enum { NAMES, SHORT_SLOTS, SLOTS };
    g_autoptr(GRegex) pattern =
        lines_pattern("(?i)^([^:=]+?|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*)(?::(\\d+))?"
                      "(?:\\s+slots\\s*=\\s*(\\d+))?(?:\\s+max[-_]slots\\s*=\\s*\\d+)?$");
    g_auto(GStrv) parts = strlen(line) < 1 << 20 ? lines_match(pattern, line) : NULL;
    if (!parts)
        return fail(error, ERR_INPUT, "expected a host's name, perhaps with slots=N; not '%.60s'", line);
    const char *slots = *parts[SLOTS] ? parts[SLOTS] : parts[SHORT_SLOTS];
    parser->gives_slots |= *slots != '\0';
    g_autoptr(GPtrArray) names = range_expand_list(parts[NAMES], error);
    FOR_EACH (const char, name, names)
        if (!add_host(parser, name, *slots ? number_after(slots, "") : 1, error))
            return false;
    return names;
}

Hostfile *hostfile_parse(const char *text, const char *path, GError **error)
{
    g_autoptr(Hostfile) hostfile = g_new(Hostfile, 1);
    *hostfile = (Hostfile){g_ptr_array_new_with_free_func(g_free), g_ptr_array_new()};
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Parser parser = {hostfile, seen, false};
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (int i = 0; lines[i]; i++) {
        lines[i][strcspn(lines[i], "#")] = '\0';
        if (*g_strstrip(lines[i]) && !read_line(&parser, lines[i], error)) {
            g_prefix_error(error, "%s:%d: ", path, i + 1);
            return NULL;
        }
    }
    if (hostfile->hosts->len == 0)
        return fail_null(error, ERR_INPUT, "%s names no host", path);
    if (!parser.gives_slots && hostfile->ranks->len == hostfile->hosts->len)
        g_clear_pointer(&hostfile->ranks, g_ptr_array_unref);
    return g_steal_pointer(&hostfile);
}
