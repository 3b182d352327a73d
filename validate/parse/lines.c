#include "validate/parse/lines.h"

#include "base/regex.h"

bool lines_are_whole(const char *text)
{
    return text && g_str_has_suffix(text, g_str_has_prefix(text, "begin\n") ? "\nend\n" : "\n");
}

const char *lines_read(const Snapshot *snapshot, const char *name, GError **error)
{
    const char *text = snapshot_read(snapshot, name, error);
    if (text && !lines_are_whole(text))
        return fail_null(error, ERR_INPUT, "%s is cut short", name);
    return text;
}

/* Paths and values both hold colons. A file's name does not, and starts with a letter, unlike a PCI address.
 */
static char *find_value(char *line)
{
    for (char *slash = line; (slash = strchr(slash, '/')); slash++) {
        size_t length = strspn(slash + 1, G_CSET_a_2_z "_");
        if (length && slash[1 + length] == ':')
            return slash;
    }
    return NULL;
}

static json_t *parse_sysfs(const Snapshot *snapshot, const char *name, GError **error)
{
    const char *text = lines_read(snapshot, name, error);
    if (!text)
        return NULL;
    g_autoptr(json_t) tree = json_object();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *slash = find_value(*line), *colon = slash ? strchr(slash, ':') : NULL;
        if (!colon)
            continue;
        *slash = *colon = '\0';
        if (!json_object_get(tree, *line))
            json_object_set_new(tree, *line, json_object());
        json_put(json_object_get(tree, *line), slash + 1, g_strstrip(colon + 1));
    }
    return json_object_size(tree) ? g_steal_pointer(&tree)
                                  : fail_null(error, ERR_INPUT, "%s has no path:value lines", name);
}

json_t *sysfs_read(const Snapshot *snapshot, const char *name, GError **error)
{
    return snapshot_parse(snapshot, name, parse_sysfs, error);
}

char **lines_split(const char *text)
{
    char **lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++)
        g_strstrip(*line);
    return lines;
}

GRegex *lines_pattern(const char *pattern)
{
    return regex_get(pattern, G_REGEX_MULTILINE | G_REGEX_RAW | G_REGEX_NEWLINE_ANYCRLF);
}

static char **row_of(const GMatchInfo *match)
{
    int groups = g_regex_get_capture_count(g_match_info_get_regex(match));
    char **row = g_new0(char *, groups + 1);
    for (int i = 0; i < groups; i++) {
        g_autofree char *group = g_match_info_fetch(match, i + 1);
        row[i] = g_utf8_make_valid(group ? group : "", -1);
    }
    return row;
}

char **lines_match(const GRegex *pattern, const char *line)
{
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(pattern, line ? line : "", 0, &match) ? row_of(match) : NULL;
}

GPtrArray *lines_rows(const char *text, const char *pattern)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GRegex) regex = lines_pattern(pattern);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text ? text : "", 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_ptr_array_add(rows, row_of(match));
    return rows;
}

char *lines_find(const char *text, const char *pattern)
{
    g_autoptr(GRegex) regex = lines_pattern(pattern);
    g_auto(GStrv) row = lines_match(regex, text);
    return row ? g_strstrip(g_strdup(row[0])) : NULL;
}

double lines_number(const char *text, const char *pattern)
{
    g_autofree char *found = lines_find(text, pattern);
    return found ? CLAMP(g_ascii_strtod(found, NULL), 0, 1e15) : 0;
}

int lines_count_ranges(const char *list)
{
    g_autoptr(GPtrArray) ranges = lines_rows(list, "(\\d{1,5})(?:-(\\d{1,5}))?");
    gint64 count = 0;
    FOR_EACH (char *, range, ranges)
        count += 1 + MAX(g_ascii_strtoll(range[1], NULL, 10) - g_ascii_strtoll(range[0], NULL, 10), 0);
    return (int)MIN(count, G_MAXINT);
}
