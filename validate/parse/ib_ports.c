#include "validate/parse/ib_ports.h"

#include "validate/parse/line_form.h"

static json_t *member(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

json_t *ib_ports_parse(const char *text, const char *file, GError **error)
{
    bool framed = g_str_has_prefix(text, "begin\n");
    if (!g_str_has_suffix(text, framed ? "\nend\n" : "\n"))
        return fail_null(error, ERR_INPUT, "%s is cut short", file);
    g_autoptr(GRegex) form =
        line_form_new("/infiniband/([-.0-9A-Z_a-z]+)/(?:ports/(\\d+)/(counters/)?)?([_a-z]+):\\s*(.*)");
    g_autoptr(json_t) ports = json_object(), adapters = json_object();
    g_auto(GStrv) lines = trimmed_lines(text);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) parts = line_form_match(form, *line);
        if (!parts)
            continue;
        g_autofree char *name = g_strjoin("/", parts[1], same(parts[2], "1") ? NULL : parts[2], NULL);
        json_t *owner = *parts[2] ? member(ports, name) : member(adapters, parts[1]);
        json_put(*parts[3] ? member(owner, "counters") : owner, parts[4], parts[5]);
        json_put(owner, "device", parts[1]);
    }
    const char *name;
    json_t *port;
    json_object_foreach (ports, name, port)
        json_object_update_missing(port, json_object_get(adapters, json_text(port, "device")));
    return framed || json_object_size(ports) ? g_steal_pointer(&ports)
                                             : fail_null(error, ERR_INPUT, "%s lists no port", file);
}
