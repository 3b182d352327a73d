#include "validate/fabric/topology.h"

#include "base/regex.h"
#include "base/text.h"
#include "validate/parse/lines.h"

#define MAX_PORT 255
#define ORIGIN "# Initiated from node "

/* NVLink 5 is managed as an InfiniBand subnet, in which a GPU is an adapter. */
#define NVLINK_GPU_MODEL 0x2900
#define NVLINK_GPU "^G[A-Z]\\d+ Nvidia Technologies"

static const struct {
    const char *name;
    double lane;
} speeds[] = {{"SDR", 2.5}, {"DDR", 5},  {"QDR", 10},  {"FDR10", 10}, {"FDR", 14},
              {"EDR", 25},  {"HDR", 50}, {"NDR", 100}, {"XDR", 200}};

typedef struct {
    Topology *topology;
    GRegex *node_form, *port_form;
    IbNode *node;
    guint model;
} Reader;

guint64 guid_parse(const char *text)
{
    if (!text)
        return 0;
    bool tagged =
        text[0] && (g_ascii_strncasecmp(text, "0x", 2) == 0 || (text[1] == '-' && strchr("SHRshr", text[0])));
    guint64 guid = 0;
    int digits = 0;
    for (const char *at = tagged ? text + 2 : text; *at; at++) {
        if (*at == ':')
            continue;
        if (!g_ascii_isxdigit(*at) || ++digits > 16)
            return 0;
        guid = guid << 4 | (guint)g_ascii_xdigit_value(*at);
    }
    return digits == 16 || g_ascii_strncasecmp(text, "0x", 2) == 0 ? guid : 0;
}

static void node_free(void *data)
{
    IbNode *node = data;
    g_ptr_array_unref(node->ports);
    g_free(node->description);
    g_free(node->name);
    g_free(node->adapter);
    g_free(node);
}

Topology *topology_new(void)
{
    Topology topology = {.nodes = g_ptr_array_new_with_free_func(node_free),
                         .links = g_ptr_array_new(),
                         .by_guid = g_hash_table_new(g_int64_hash, g_int64_equal)};
    return g_memdup2(&topology, sizeof topology);
}

void topology_free(Topology *topology)
{
    if (!topology)
        return;
    g_ptr_array_unref(topology->nodes);
    g_ptr_array_unref(topology->links);
    g_hash_table_unref(topology->by_guid);
    g_free(topology);
}

IbNode *topology_node(const Topology *topology, guint64 guid)
{
    return g_hash_table_lookup(topology->by_guid, &guid);
}

IbPort *topology_port(const IbNode *node, int number)
{
    FOR_EACH (IbPort, port, node ? node->ports : NULL)
        if (port->number == number)
            return port;
    return NULL;
}

static IbNode *need_node(Topology *topology, const char *id)
{
    IbNode *node = topology_node(topology, guid_parse(id));
    if (node)
        return node;
    node = g_memdup2(&(IbNode){.guid = guid_parse(id),
                               .is_switch = *id == 'S',
                               .ports = g_ptr_array_new_with_free_func(g_free)},
                     sizeof *node);
    g_hash_table_insert(topology->by_guid, &node->guid, node);
    g_ptr_array_add(topology->nodes, node);
    return node;
}

static int number_of(const char *digits)
{
    return (int)MIN(g_ascii_strtoull(digits, NULL, 10), G_MAXUINT16);
}

static IbPort *add_port(IbNode *node, const char *number, const char *guid, const char *rate)
{
    IbPort *port = g_new(IbPort, 1);
    *port = (IbPort){.node = node,
                     .number = number_of(number),
                     .guid = *guid ? g_ascii_strtoull(guid, NULL, 16) : node->guid,
                     .width = number_of(rate)};
    g_strlcpy(port->rate, rate, sizeof port->rate);
    for (size_t i = 0; i < G_N_ELEMENTS(speeds); i++)
        if (same(rate + strspn(rate, "0123456789x"), speeds[i].name))
            port->lane = speeds[i].lane;
    g_ptr_array_add(node->ports, port);
    return port;
}

/* Each link is listed from both ends. */
static void read_link(Reader *reader, char **parts)
{
    enum { NUMBER, GUID, PEER, PEER_NUMBER, PEER_GUID, RATE };
    IbNode *peer = need_node(reader->topology, parts[PEER]);
    if (MAX(number_of(parts[NUMBER]), number_of(parts[PEER_NUMBER])) > MAX_PORT ||
        topology_port(reader->node, number_of(parts[NUMBER])) ||
        topology_port(peer, number_of(parts[PEER_NUMBER])))
        return;
    IbPort *near = add_port(reader->node, parts[NUMBER], parts[GUID], parts[RATE]),
           *far = add_port(peer, parts[PEER_NUMBER], parts[PEER_GUID], parts[RATE]);
    near->peer = far;
    far->peer = near;
    IbPort *first = near->node->is_switch ? near : far;
    first->names_link = true;
    g_ptr_array_add(reader->topology->links, first);
}

static void read_node(Reader *reader, char **parts)
{
    enum { ID, DESCRIPTION, REST };
    IbNode *node = reader->node = need_node(reader->topology, parts[ID]);
    const char *lid = strstr(parts[REST], " lid ");
    set_text(&node->description, parts[DESCRIPTION]);
    node->model = reader->model;
    node->lid = lid ? number_of(lid + strlen(" lid ")) : 0;
    node->is_aggregator = !node->is_switch && strstr(node->description, "Aggregation Node");
}

static void read_origin(Topology *topology, const char *line)
{
    char *rest;
    topology->origin = g_ascii_strtoull(line + strlen(ORIGIN), &rest, 16);
    if (g_str_has_prefix(rest, " port "))
        topology->origin_port = g_ascii_strtoull(rest + strlen(" port "), NULL, 16);
}

static bool read_line(Reader *reader, const char *line)
{
    g_auto(GStrv) parts = lines_match(*line == '[' ? reader->port_form : reader->node_form, line);
    if (g_str_has_prefix(line, "devid="))
        reader->model = (guint)g_ascii_strtoull(line + strlen("devid="), NULL, 16);
    if (g_str_has_prefix(line, ORIGIN))
        read_origin(reader->topology, line);
    if (*line == '[' && (!parts || !reader->node))
        return false;
    if (parts)
        (*line == '[' ? read_link : read_node)(reader, parts);
    return true;
}

Topology *topology_parse(const char *text, GError **error)
{
    g_autoptr(Topology) topology = topology_new();
    g_autoptr(GRegex) node_form = regex_get(
                          "^(?:Switch|Ca|Rt)\\s+\\d+\\s+\"([SHR]-[0-9a-f]{16})\"\\s+# \"(.*)\"(.*)$",
                          G_REGEX_RAW | G_REGEX_OPTIMIZE),
                      port_form = regex_get("^\\[(\\d+)\\](?:\\[ext "
                                            "\\d+\\])?(?:\\((\\w+)\\))?\\s+\"([SHR]-[0-9a-f]{16})\"\\[(\\d+"
                                            ")\\](?:\\[ext \\d+\\])?(?:\\((\\w+)\\))?"
                                            "\\s+#.*\" lid \\d+ (\\d+x\\S+)",
                                            G_REGEX_RAW | G_REGEX_OPTIMIZE);
    Reader reader = {.topology = topology, .node_form = node_form, .port_form = port_form};
    g_auto(GStrv) lines = lines_split(text_after_bom(text));
    for (guint i = 0; lines[i]; i++)
        if (!read_line(&reader, lines[i]))
            return fail_null(error, ERR_INPUT,
                             "ibnetdiscover.txt:%u: this link cannot be read; the file may be cut short",
                             i + 1);
    FOR_EACH (const IbNode, node, topology->nodes)
        if (!node->description)
            return fail_null(error, ERR_INPUT,
                             "ibnetdiscover.txt is cut short: it lacks the node 0x%016" G_GINT64_MODIFIER "x",
                             node->guid);
    FOR_EACH (const IbNode, node, topology->nodes)
        if (!node->is_switch &&
            (node->model == NVLINK_GPU_MODEL || text_matches(node->description, NVLINK_GPU)))
            return fail_null(
                error, ERR_INPUT,
                "ibnetdiscover.txt shows GPUs and NVSwitches, so it was read through a port that "
                "manages those; choose one of the fabric with `ibnetdiscover -C ADAPTER`");
    return topology->nodes->len ? g_steal_pointer(&topology)
                                : fail_null(error, ERR_INPUT,
                                            "ibnetdiscover.txt lists no node; it must be the output of "
                                            "`ibnetdiscover` without -p or -l");
}

bool topology_has_lids(const Topology *topology)
{
    FOR_EACH (const IbNode, node, topology->nodes)
        if (node->lid > 0)
            return true;
    return false;
}
