#include "validate/parse/roce_ports.h"

#include "base/text.h"
#include "validate/parse/lines.h"
#include "validate/parse/port_outputs.h"

#include <arpa/inet.h>

#define GREP_UNREADABLE 2 /* its status when some of the files could not be read, as an empty GID's type */

static void gid_free(void *data)
{
    Gid *gid = data;
    g_free(gid->address);
    g_free(gid->interface);
    g_free(gid);
}

static void port_free(void *data)
{
    RocePort *port = data;
    g_free(port->name);
    g_free(port->pci);
    g_free(port->interface);
    g_clear_pointer(&port->gids, g_ptr_array_unref);
    g_free(port);
}

/* NULL if the tool has not run, or has failed. */
static const char *output_of(const json_t *tools, const char *tool)
{
    const json_t *output = json_object_get(tools, tool);
    gint64 status = json_int(output, "status"), most = same(tool, "sysfs") ? GREP_UNREADABLE : 0;
    return status >= 0 && status <= most ? json_text(output, "text") : NULL;
}

static int whole_number(const char *text)
{
    return text ? (int)CLAMP(g_ascii_strtoll(text, NULL, 10), NOT_SHOWN, G_MAXINT) : NOT_SHOWN;
}

/* Maps the first group of each match to the second. */
static json_t *find_pairs(const char *text, const char *pattern)
{
    json_t *pairs = json_object();
    g_autoptr(GPtrArray) rows = lines_rows(text, pattern);
    FOR_EACH (char *, row, rows)
        json_put(pairs, row[0], g_strstrip(row[1]));
    return pairs;
}

static const char *pair_text(const json_t *pairs, const char *key)
{
    return key ? json_string_value(json_object_get(pairs, key)) : NULL;
}

static void add_gid(RocePort *port, const char *index, const char *text, const char *type,
                    const char *interface, const json_t *mtus)
{
    struct in6_addr address;
    char spelt[INET6_ADDRSTRLEN] = "";
    if (inet_pton(AF_INET6, text, &address) != 1 || IN6_IS_ADDR_UNSPECIFIED(&address))
        return;
    Gid gid = {.index = whole_number(index),
               .kind = IN6_IS_ADDR_LINKLOCAL(&address) ? GID_LINK_LOCAL : GID_IPV6,
               .is_v2 = text_matches(type, "v2"),
               .interface = g_strdup(interface),
               .is_foreign = interface && json_object_size(mtus) && !pair_text(mtus, interface),
               .mtu = whole_number(pair_text(mtus, interface))};
    if (IN6_IS_ADDR_V4MAPPED(&address)) {
        gid.kind = GID_IPV4;
        inet_ntop(AF_INET, &address.s6_addr[12], spelt, sizeof spelt);
    } else {
        inet_ntop(AF_INET6, &address, spelt, sizeof spelt);
    }
    gid.address = g_strdup(spelt);
    g_ptr_array_add(port->gids, g_memdup2(&gid, sizeof gid));
}

static int by_index(const void *a, const void *b)
{
    return (*(Gid *const *)a)->index - (*(Gid *const *)b)->index;
}

/* From sysfs, or from `ibv_devinfo -v`. */
static void read_gids(RocePort *port, const char *text, const json_t *mtus)
{
    g_autoptr(json_t) types = find_pairs(text, "gid_attrs/types/(\\d{1,5}):(.*)"),
                      interfaces = find_pairs(text, "gid_attrs/ndevs/(\\d{1,5}):(.*)");
    g_autoptr(GPtrArray) files = lines_rows(text, "gids/(\\d{1,5}):(\\S+)"),
                         listed = lines_rows(text, "GID\\[ *(\\d{1,5})\\]:\\s*([^\\s,]+)(.*)");
    port->gids = g_ptr_array_new_with_free_func(gid_free);
    FOR_EACH (char *, row, files)
        add_gid(port, row[0], row[1], pair_text(types, row[0]), pair_text(interfaces, row[0]), mtus);
    FOR_EACH (char *, row, listed)
        add_gid(port, row[0], row[1], row[2], NULL, mtus);
    g_ptr_array_sort(port->gids, by_index);
}

/* The pattern gives a priority, and whether it is on. */
static int find_priorities(const char *text, const char *pattern)
{
    g_autoptr(GPtrArray) rows = lines_rows(text, pattern);
    int set = 0;
    FOR_EACH (char *, row, rows)
        if (same(row[1], "1") || same(row[1], "on"))
            set |= 1 << (row[0][0] - '0');
    return rows->len ? set : NOT_SHOWN;
}

/* ECN needs both roles: to notify the sender (np), and to react to a notice (rp). */
static void read_sysfs(RocePort *port, const char *text)
{
    int notifies = find_priorities(text, "roce_np/enable/([0-7]):(\\d)"),
        reacts = find_priorities(text, "roce_rp/enable/([0-7]):(\\d)");
    port->ecn = notifies == NOT_SHOWN || reacts == NOT_SHOWN ? NOT_SHOWN : notifies & reacts;
    g_autofree char *forced = lines_find(text, "traffic_class:Global tclass=(\\d{1,3})\\b");
    port->forced_dscp = forced ? whole_number(forced) / 4 % DSCP_VALUES : NOT_SHOWN;
}

static void map_dscp(RocePort *port, const char *dscp, const char *priority)
{
    int value = whole_number(dscp);
    if (value >= 0 && value < DSCP_VALUES)
        port->priority_of_dscp[value] = whole_number(priority);
}

/* An adapter trusts DSCP for as long as its table has an entry for one. */
static void read_dcb(RocePort *port, const char *pfc, const char *table)
{
    g_autofree char *row = lines_find(pfc, "^\\s*prio-pfc (.*)"),
                    *entries = lines_find(table, "^\\s*dscp-prio (.*)");
    g_autoptr(GPtrArray) pairs = lines_rows(entries, "\\b(\\d{1,2}):([0-7])\\b");
    port->pfc = find_priorities(row, "\\b([0-7]):(on|off)");
    if (table)
        port->trust = entries && *entries ? "dscp" : "pcp";
    FOR_EACH (char *, pair, pairs)
        map_dscp(port, pair[0], pair[1]);
}

static void read_mlnx_qos(RocePort *port, const char *text)
{
    g_autofree char *trust = lines_find(text, "^Priority trust state: *(dscp|pcp)"),
                    *enabled = lines_find(text, "^[ \\t]*enabled((?:[ \\t]+[01]){8})");
    g_autoptr(GPtrArray) flags = lines_rows(enabled, "([01])"),
                         rows = lines_rows(text, "prio:([0-7]) dscp:([\\d,]*)");
    if (trust)
        port->trust = same(trust, "dscp") ? "dscp" : "pcp";
    if (enabled)
        port->pfc = 0;
    FOR_EACH (char *, flag, flags)
        if (enabled && same(flag[0], "1"))
            port->pfc |= 1 << flag_i;
    FOR_EACH (char *, row, rows) {
        g_autoptr(GPtrArray) values = lines_rows(row[1], "(\\d+)");
        FOR_EACH (char *, value, values)
            map_dscp(port, value[0], row[0]);
    }
}

static RocePort *port_new(const char *name, const json_t *tools)
{
    const char *links = output_of(tools, "links"), *sysfs = output_of(tools, "sysfs");
    g_autoptr(json_t) mtus = find_pairs(links, "^net/([^/\\s]+)/mtu:(\\d+)");
    RocePort port = {.name = g_strdup(name),
                     .pci = lines_find(links, "^pci:(\\S+)"),
                     .interface = lines_find(links, "^interface:(\\S+)"),
                     .is_software = text_matches(links, "(?m)^software:yes")};
    port.mtu = whole_number(pair_text(mtus, port.interface));
    for (int dscp = 0; dscp < DSCP_VALUES; dscp++)
        port.priority_of_dscp[dscp] = dscp / PRIORITIES;
    if (sysfs)
        read_gids(&port, sysfs, mtus);
    read_sysfs(&port, sysfs);
    read_dcb(&port, output_of(tools, "dcb-pfc"), output_of(tools, "dcb-app"));
    read_mlnx_qos(&port, output_of(tools, "mlnx_qos"));
    return g_memdup2(&port, sizeof port);
}

static int by_address(const void *a, const void *b)
{
    const RocePort *one = *(RocePort *const *)a, *other = *(RocePort *const *)b;
    int order = g_strcmp0(one->pci, other->pci);
    return order ? order : strverscmp(one->name, other->name);
}

static json_t *parse_outputs(const Snapshot *snapshot, const char *file, GError **error)
{
    const char *text = snapshot_read(snapshot, file, error);
    return text ? port_outputs_parse(text, file, error) : NULL;
}

GPtrArray *roce_ports_read(const Snapshot *snapshot, GError **error)
{
    g_autoptr(json_t) outputs = snapshot_parse(snapshot, ROCE_FILE, parse_outputs, error);
    if (!outputs)
        return NULL;
    GPtrArray *ports = g_ptr_array_new_with_free_func(port_free);
    const char *name;
    json_t *tools;
    json_object_foreach (outputs, name, tools)
        g_ptr_array_add(ports, port_new(name, tools));
    g_ptr_array_sort(ports, by_address);
    return ports;
}

json_t *roce_counters_parse(const char *text, GError **error)
{
    g_autoptr(json_t) outputs = port_outputs_parse(text, ROCE_COUNTERS_FILE, error);
    json_t *ports = outputs ? json_object() : NULL, *tools;
    const char *name;
    json_object_foreach (outputs, name, tools)
        for (const char *const *source = WORDS("sysfs", "ethtool"); *source; source++)
            if (output_of(tools, *source))
                json_object_set_new(json_ensure(ports, name, json_object()), *source,
                                    find_pairs(output_of(tools, *source), "\\b(\\w+): *(\\d+)[ \\t]*$"));
    return ports;
}
