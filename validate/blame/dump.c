#include "validate/blame/dump.h"

#include "validate/blame/log.h"

#define MAX_GROUPS 256
#define MAX_KEYS 64
#define MAX_NAME_BYTES 100
#define MAX_SHAPE_ITEMS 8
#define KEPT_ARRIVALS 128

void dump_free(Dump *dump)
{
    if (!dump)
        return;
    g_array_unref(dump->standings);
    g_array_unref(dump->arrivals);
    g_string_chunk_free(dump->texts);
    g_free(dump);
}

bool dump_is_meant(const Plain *data)
{
    return plain_get(data, "entries") || plain_get(data, "pg_config") || plain_get(data, "pg_status");
}

bool dump_waits(const Dump *dump)
{
    for (guint i = 0; i < dump->standings->len; i++) {
        const Standing *standing = &g_array_index(dump->standings, Standing, i);
        if (standing->waits_in || standing->waits_for_peer)
            return true;
    }
    return false;
}

bool collective_is_even(const char *operation)
{
    for (const char *const *name = WORDS("all_reduce", "allreduce", "broadcast", "_base"); *name; name++)
        if (strcasestr(operation, *name))
            return !strcasestr(operation, "alltoall") && !strcasestr(operation, "all_to_all");
    return false;
}

static bool is_name(const Plain *value)
{
    return value && value->kind == PLAIN_TEXT && value->length <= MAX_NAME_BYTES;
}

static const char *keep_name(Dump *dump, const Plain *value)
{
    return is_name(value) ? g_string_chunk_insert_len(dump->texts, value->text, value->length) : NULL;
}

/* The group's index, or -1. */
static int find_group(Dump *dump, const Plain *name, const Plain *description)
{
    if (!is_name(name) || memchr(name->text, '\0', name->length))
        return -1;
    for (guint i = 0; i < dump->standings->len; i++) {
        const char *known = g_array_index(dump->standings, Standing, i).name;
        if (strncmp(known, name->text, name->length) == 0 && !known[name->length])
            return (int)i;
    }
    if (dump->standings->len == MAX_GROUPS)
        return -1;
    Standing standing = {.name = keep_name(dump, name), .is_default = plain_is(description, "default_pg")};
    g_array_append_val(dump->standings, standing);
    return (int)dump->standings->len - 1;
}

/* The members are a text such as "[0, 1, 2]", in rising order. */
static int last_member(const Plain *members)
{
    if (!members || members->kind != PLAIN_TEXT || members->length < 3)
        return -1;
    int last = -1;
    for (int at = (int)members->length - 2, unit = 1; at > 0 && unit < 10000000; at--, unit *= 10) {
        if (!g_ascii_isdigit(members->text[at]))
            break;
        last = MAX(last, 0) + unit * (members->text[at] - '0');
    }
    return last < JOB_MAX_RANKS ? last : -1;
}

/* With gloo the groups have no names here. */
static void read_groups(Dump *dump, const Plain *config)
{
    for (guint i = 1; i < MIN(plain_count(config), 2 * MAX_GROUPS); i += 2) {
        const Plain *name = plain_item(config, i - 1), *group = plain_item(config, i);
        if (plain_count(group) > 2 * MAX_KEYS)
            continue;
        dump->world = MAX(dump->world, last_member(plain_get(group, "ranks")) + 1);
        if (is_name(name) && name->length && find_group(dump, name, plain_get(group, "desc")) >= 0)
            dump->lists_groups = true;
    }
}

/* With gloo the state stays "scheduled", and NCCL's last entries may be complete before they are retired. */
static bool is_finished(const Plain *entry)
{
    const Plain *state = plain_get(entry, "state");
    if (plain_is(state, "completed"))
        return true;
    return plain_number(plain_get(entry, "retired"), 0) && !plain_is(state, "started");
}

static bool is_point_to_point(const Plain *entry)
{
    if (plain_number(plain_get(entry, "is_p2p"), 0))
        return true;
    const Plain *name = plain_get(entry, "profiling_name");
    if (!is_name(name) || name->length < strlen("nccl:send"))
        return false;
    const char *operation = name->text + strlen("nccl:");
    return memcmp(operation, "send", 4) == 0 || memcmp(operation, "recv", 4) == 0 ||
           plain_is(name, "nccl:coalesced");
}

/* The elements of each input, as in "4096 Float". */
static char *describe_inputs(const Plain *entry)
{
    const Plain *sizes = plain_get(entry, "input_sizes"), *types = plain_get(entry, "input_dtypes");
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(plain_count(sizes), MAX_SHAPE_ITEMS); i++) {
        const Plain *size = plain_item(sizes, i), *type = plain_item(types, i);
        guint64 elements = 1;
        for (guint j = 0; j < MIN(plain_count(size), MAX_SHAPE_ITEMS); j++)
            elements *= (guint64)plain_number(plain_item(size, j), 0);
        g_string_append_printf(text, "%s%" G_GUINT64_FORMAT, i ? ", " : "", elements);
        if (is_name(type))
            g_string_append_printf(text, " %.*s", (int)type->length, type->text);
    }
    return g_string_free(text, FALSE);
}

static void describe_wait(Dump *dump, Standing *standing, const Plain *entry)
{
    const char *name = keep_name(dump, plain_get(entry, "profiling_name"));
    if (!name)
        return;
    g_autofree char *inputs = describe_inputs(entry);
    standing->operation = strchr(name, ':') ? strchr(name, ':') + 1 : name;
    standing->is_barrier = strstr(name, "barrier") || g_str_has_prefix(inputs, "1 ");
    if (collective_is_even(name) && !strstr(name, "barrier") && *inputs)
        standing->shape = g_string_chunk_insert(dump->texts, inputs);
}

static double time_of(const Plain *entry, const char *key)
{
    return (double)plain_number(plain_get(entry, key), 0) / 1e9;
}

/* `waits` gets the entry that each group waits in. */
static bool read_entry(Dump *dump, const Plain *entry, const Plain **waits)
{
    if (entry->kind != PLAIN_MAP || plain_count(entry) > 2 * MAX_KEYS)
        return false;
    const Plain *names = plain_get(entry, "process_group"), *id = plain_get(entry, "collective_seq_id");
    int group = find_group(dump, plain_item(names, 0), plain_item(names, 1));
    gint64 number = plain_number(id ? id : plain_get(entry, "seq_id"), -1);
    if (group < 0 || number < 0)
        return false;
    Standing *standing = &g_array_index(dump->standings, Standing, group);
    if (!dump->last_at)
        dump->last_at = time_of(entry, "time_created_ns");
    if (is_point_to_point(entry)) {
        standing->waits_for_peer |= !is_finished(entry);
        return true;
    }
    standing->entered = MAX(standing->entered, number);
    if (!is_finished(entry) && (!standing->waits_in || number <= standing->waits_in)) {
        standing->waits_in = MAX(number, 1);
        waits[group] = entry;
    }
    if (dump->arrivals->len < KEPT_ARRIVALS) {
        Arrival arrival = {group, number, time_of(entry, "time_created_ns"),
                           time_of(entry, "time_discovered_completed_ns")};
        g_array_append_val(dump->arrivals, arrival);
    }
    return true;
}

Dump *dump_summarize(const Plain *data, const char *path, int rank, GError **error)
{
    const Plain *entries = plain_get(data, "entries"), *waits[MAX_GROUPS] = {0};
    if (!dump_is_meant(data) || (entries && entries->kind != PLAIN_LIST))
        return fail_null(error, ERR_INPUT, "it is no dump of the flight recorder");
    g_autoptr(Dump) dump = g_new(Dump, 1);
    *dump = (Dump){.rank = rank,
                   .standings = g_array_new(FALSE, FALSE, sizeof(Standing)),
                   .arrivals = g_array_new(FALSE, FALSE, sizeof(Arrival)),
                   .texts = g_string_chunk_new(256)};
    dump->path = g_string_chunk_insert(dump->texts, path);
    read_groups(dump, plain_get(data, "pg_config"));
    for (guint i = plain_count(entries); i-- > 0;)
        if (!read_entry(dump, plain_item(entries, i), waits))
            return fail_null(error, ERR_INPUT, "entry %u is no collective of one of at most %d groups", i,
                             MAX_GROUPS);
    for (guint i = 0; i < dump->standings->len; i++)
        if (waits[i])
            describe_wait(dump, &g_array_index(dump->standings, Standing, i), waits[i]);
    return g_steal_pointer(&dump);
}
