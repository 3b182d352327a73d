#include "validate/parse/port_outputs.h"

#include "validate/parse/lines.h"

json_t *port_outputs_parse(const char *text, const char *file, GError **error)
{
    if (!lines_are_whole(text))
        return fail_null(error, ERR_INPUT, "%s is cut short", file);
    g_autoptr(GRegex) heading = lines_pattern("\\A(\\S+) (\\S+)[ \\t]*$");
    g_autofree char *whole = g_strconcat("\n", text, NULL);
    if (g_str_has_prefix(text, "begin\n"))
        whole[strlen(whole) - strlen("end\n")] = '\0';
    g_auto(GStrv) parts = g_strsplit(whole, "\n== ", -1);
    json_t *ports = json_object(), *output = NULL;
    for (char **part = parts + 1; *part; part++) {
        g_auto(GStrv) words = lines_match(heading, *part);
        if (!words)
            continue;
        if (same(words[0], "status")) {
            json_object_set_new(output, "status", json_integer(g_ascii_strtoll(words[1], NULL, 10)));
            continue;
        }
        output = json_ensure(json_ensure(ports, words[0], json_object()), words[1], json_object());
        json_put(output, "text", *part + strcspn(*part, "\n"));
    }
    return ports;
}
