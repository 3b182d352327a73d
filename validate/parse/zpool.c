#include "validate/parse/zpool.h"

#include "base/text.h"
#include "validate/parse/lines.h"

#define GROUPS "^(mirror|raidz\\d?|draid\\d?(:\\w+)*|spare|replacing|indirect)(-\\d+)?$"

static void zpool_free(void *data)
{
    Zpool *pool = data;
    g_free(pool->name);
    g_free(pool->state);
    g_free(pool->data_errors);
    g_string_free(pool->unwell, TRUE);
    g_string_free(pool->erring, TRUE);
    g_free(pool);
}

/* A row with only a name opens a class of devices, such as "logs". Spares have no counts, and any row may
 * carry trailing text. */
static void read_devices(Zpool *pool, const char *table)
{
    enum { NAME, STATE, READ, WRITE, CHECKSUM };
    g_autoptr(GPtrArray) rows =
        lines_rows(table, "^\\h*(\\S+)(?:\\h*$|\\h+([A-Z]+)\\b(?:\\h+(\\d\\S*)\\h+(\\d\\S*)\\h+(\\d\\S*))?)");
    bool holds_data = true;
    FOR_EACH (char *, row, rows) {
        if (!*row[STATE]) {
            holds_data = false;
            continue;
        }
        bool is_device = row_i > 0 && !text_matches(row[NAME], GROUPS);
        pool->members += is_device && holds_data;
        if (is_device && !g_strv_contains(WORDS("ONLINE", "AVAIL", "INUSE"), row[STATE]))
            g_string_append_printf(pool->unwell, "; %s is %s", row[NAME], row[STATE]);
        if (*row[READ] && !(same(row[READ], "0") && same(row[WRITE], "0") && same(row[CHECKSUM], "0")))
            g_string_append_printf(pool->erring, "%s%s has %s read, %s write and %s checksum errors",
                                   pool->erring->len ? "; " : "", row[NAME], row[READ], row[WRITE],
                                   row[CHECKSUM]);
    }
}

GPtrArray *zpool_parse(const char *text)
{
    GPtrArray *pools = g_ptr_array_new_with_free_func(zpool_free);
    g_auto(GStrv) blocks =
        g_regex_split_simple("^\\h*pool: ", text ? text : "", G_REGEX_MULTILINE | G_REGEX_RAW, 0);
    for (guint i = 1; blocks[0] && blocks[i]; i++) {
        Zpool pool = {lines_find(blocks[i], "\\A(.*)"), lines_find(blocks[i], "^\\h*state: (\\w+)\\h*\\R"),
                      lines_find(blocks[i], "^\\h*errors: (No known data errors|.*(?=\\R))"),
                      .unwell = g_string_new(NULL), .erring = g_string_new(NULL)};
        g_autofree char *table = lines_find(blocks[i], "^\\h*NAME\\h+STATE.*\\R((?:\\h+\\S.*\\R)*)");
        read_devices(&pool, table);
        g_ptr_array_add(pools, g_memdup2(&pool, sizeof pool));
    }
    return pools;
}
