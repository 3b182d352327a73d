#include "validate/parse/printout.h"

#include "base/regex.h"

bool printout_is_whole(const char *text)
{
    return g_str_has_suffix(text, g_str_has_prefix(text, "begin\n") ? "\nend\n" : "\n");
}

const char *printout_read(const Snapshot *snapshot, const char *name, GError **error)
{
    const char *text = snapshot_read(snapshot, name, error);
    return !text || printout_is_whole(text) ? text : fail_null(error, ERR_INPUT, "%s is cut short", name);
}

GPtrArray *printout_rows(const char *text, const char *pattern)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GRegex) regex = regex_get(pattern, G_REGEX_MULTILINE | G_REGEX_RAW | G_REGEX_NEWLINE_ANYCRLF);
    g_autoptr(GMatchInfo) match = NULL;
    int groups = g_regex_get_capture_count(regex);
    for (g_regex_match(regex, text ? text : "", 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        char **row = g_new0(char *, groups + 1);
        for (int i = 0; i < groups; i++) {
            g_autofree char *group = g_match_info_fetch(match, i + 1);
            row[i] = g_utf8_make_valid(group ? group : "", -1);
        }
        g_ptr_array_add(rows, row);
    }
    return rows;
}

char *printout_find(const char *text, const char *pattern)
{
    g_autoptr(GPtrArray) rows = printout_rows(text, pattern);
    return rows->len ? g_strstrip(g_strdup(*(char **)rows->pdata[0])) : NULL;
}

double printout_number(const char *text, const char *pattern)
{
    g_autofree char *found = printout_find(text, pattern);
    return found ? CLAMP(g_ascii_strtod(found, NULL), 0, 1e15) : 0;
}

int printout_count_ranges(const char *list)
{
    g_autoptr(GPtrArray) ranges = printout_rows(list, "(\\d{1,5})(?:-(\\d{1,5}))?");
    gint64 count = 0;
    FOR_EACH (char *, range, ranges)
        count += 1 + MAX(g_ascii_strtoll(range[1], NULL, 10) - g_ascii_strtoll(range[0], NULL, 10), 0);
    return (int)MIN(count, G_MAXINT);
}
