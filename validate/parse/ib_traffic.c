#include "validate/parse/ib_traffic.h"

#include "validate/fabric/counters.h"

#define BYTES_PER_COUNT 4

typedef struct {
    guint64 guid, number;
    guint64 sent, received;
} Row;

struct IbTraffic {
    GHashTable *rows;
};

static guint hash_row(const void *row)
{
    return g_int64_hash(&((const Row *)row)->guid) * 257 + (guint)((const Row *)row)->number;
}

static gboolean is_same_port(const void *a, const void *b)
{
    const Row *one = a, *other = b;
    return one->guid == other->guid && one->number == other->number;
}

static guint64 read_counter(const char *line, const char *start)
{
    const char *found = strstr(line, start);
    return found ? g_ascii_strtoull(found + strlen(start), NULL, 10) : 0;
}

static void read_row(IbTraffic *traffic, const char *line)
{
    Row row;
    const char *rest = counters_read_row(line, &row.guid, &row.number);
    if (!rest)
        return;
    row.sent = read_counter(rest, "[PortXmitData == ");
    row.received = read_counter(rest, "[PortRcvData == ");
    g_hash_table_add(traffic->rows, g_memdup2(&row, sizeof row));
}

IbTraffic *ib_traffic_parse(const char *text, GError **error)
{
    if (!text || !strstr(text, "## Summary"))
        return fail_null(error, ERR_INPUT,
                         "`ibqueryerrors --counters` gave no summary, so it failed or was cut short");
    IbTraffic *traffic = g_new(IbTraffic, 1);
    traffic->rows = g_hash_table_new_full(hash_row, is_same_port, g_free, NULL);
    g_auto(GStrv) lines = g_strsplit_set(text, "\n", -1);
    for (char **line = lines; *line; line++)
        read_row(traffic, g_strchug(*line));
    return traffic;
}

void ib_traffic_free(IbTraffic *traffic)
{
    if (!traffic)
        return;
    g_hash_table_unref(traffic->rows);
    g_free(traffic);
}

/* A port that one reading lacks proves nothing. A counter that has fallen was cleared. */
static double growth(const IbTraffic *before, const IbTraffic *after, const IbPort *port, bool of_sent)
{
    Row key = {.guid = port->guid, .number = (guint64)port->number};
    const Row *old = g_hash_table_lookup(before->rows, &key), *new = g_hash_table_lookup(after->rows, &key);
    if (!old || !new)
        return 0;
    guint64 then = of_sent ? old->sent : old->received, now = of_sent ? new->sent : new->received;
    return BYTES_PER_COUNT * (double)(now < then ? now : now - then);
}

double ib_traffic_sent(const IbTraffic *before, const IbTraffic *after, const IbPort *port)
{
    double sent = growth(before, after, port, true), received = growth(before, after, port->peer, false);
    return MAX(sent, received);
}
