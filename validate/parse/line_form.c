#include "validate/parse/line_form.h"

#include "base/regex.h"

GRegex *line_form_new(const char *pattern)
{
    return regex_get(pattern, G_REGEX_RAW);
}

char **line_form_match(const GRegex *form, const char *line)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, line, 0, &match))
        return NULL;
    int count = g_regex_get_capture_count(form) + 1;
    char **groups = g_new0(char *, count + 1);
    for (int i = 0; i < count; i++)
        groups[i] = i < g_match_info_get_match_count(match) ? g_match_info_fetch(match, i) : g_strdup("");
    return groups;
}

char **trimmed_lines(const char *text)
{
    char **lines = g_strsplit_set(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++)
        g_strstrip(*line);
    return lines;
}
