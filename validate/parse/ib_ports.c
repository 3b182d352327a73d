#include "validate/parse/ib_ports.h"

#include "validate/parse/lines.h"

static json_t *member(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

json_t *ib_ports_parse(const char *text, const char *file, GError **error)
{
    bool framed = g_str_has_prefix(text, "begin\n");
    if (!lines_are_whole(text))
        return fail_null(error, ERR_INPUT, "%s is cut short", file);
    g_autoptr(GRegex) form =
        lines_pattern("/infiniband/([-.0-9A-Z_a-z]+)/(?:ports/(\\d+)/(counters/)?)?([_a-z]+):\\s*(.*)");
    g_autoptr(json_t) ports = json_object(), adapters = json_object();
    g_auto(GStrv) lines = lines_split(text);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) parts = lines_match(form, *line);
        if (!parts)
            continue;
        g_autofree char *name = g_strjoin("/", parts[0], same(parts[1], "1") ? NULL : parts[1], NULL);
        json_t *owner = *parts[1] ? member(ports, name) : member(adapters, parts[0]);
        json_put(*parts[2] ? member(owner, "counters") : owner, parts[3], parts[4]);
        json_put(owner, "device", parts[0]);
    }
    const char *name;
    json_t *port;
    json_object_foreach (ports, name, port)
        json_object_update_missing(port, json_object_get(adapters, json_text(port, "device")));
    return framed || json_object_size(ports) ? g_steal_pointer(&ports)
                                             : fail_null(error, ERR_INPUT, "%s lists no port", file);
}
