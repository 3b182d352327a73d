#include "cli/writers/storage.h"

#include "cli/writers/output.h"

static char *rate_cell(const json_t *host, const char *path)
{
    return json_at(host, path) ? g_strdup_printf("%.1f", json_quantity(host, path)) : g_strdup("-");
}

static void write_hosts(const json_t *hosts)
{
    g_autoptr(GPtrArray) table =
        table_new(WORDS("MB/s", "WRITE ALONE", "READ ALONE", "WRITE TOGETHER", "READ TOGETHER"));
    g_autoptr(json_t) buffered = json_array();
    JSON_EACH (host, hosts) {
        g_autofree char *wrote = rate_cell(host, "alone/write"), *read = rate_cell(host, "alone/read"),
                        *saved = rate_cell(host, "checkpoint/write"),
                        *loaded = rate_cell(host, "checkpoint/read");
        table_add(table, WORDS(shown(host, "name"), wrote, read, saved, loaded));
        if (!json_is_true(json_at(host, "direct")))
            json_array_append(buffered, host);
    }
    table_write(table, stdout);
    g_autofree char *range = range_of(buffered);
    if (json_array_size(buffered))
        say(stdout, "The file system refuses direct I/O on %s, so a cache may have sped up the reads there.",
            range);
}

static void write_checkpoint(const json_t *checkpoint)
{
    int hosts = (int)json_int(checkpoint, "hosts"), at_once = (int)json_int(checkpoint, "most_at_once");
    g_autofree char *size = g_format_size(json_int(checkpoint, "bytes")),
                    *verified = g_format_size(json_int(checkpoint, "verified_bytes"));
    say(stdout,
        "Checkpoint: %d host%s wrote %s in %.2f s, which is %.1f MB/s. Other hosts read back and verified "
        "%s.",
        hosts, hosts == 1 ? "" : "s", size, json_quantity(checkpoint, "seconds"),
        json_quantity(checkpoint, "write"), verified);
    if (at_once < hosts)
        say(stdout,
            "At most %d of them wrote at once, since the last began %.2f s after the first. So the storage "
            "may be "
            "able to do more; give a larger --size.",
            at_once, json_quantity(checkpoint, "last_start"));
}

void write_storage(const json_t *result)
{
    const json_t *storage = json_at(result, "storage");
    if (json_array_size(json_at(storage, "hosts")))
        write_hosts(json_at(storage, "hosts"));
    if (json_at(storage, "checkpoint"))
        write_checkpoint(json_at(storage, "checkpoint"));
    JSON_EACH (path, json_at(storage, "leftovers"))
        say(stdout, "%s is from another test. Unless that is still running, remove it.",
            json_string_value(path));
}
