#include "provision/install/authorized_keys.h"

#include "base/net/ssh.h"
#include "base/node.h"
#include "base/regex.h"

#define TEAM_BEGINS "# rackwake: the team's keys begin. `rackwake rotate ssh-key` replaces these lines."
#define TEAM_ENDS "# rackwake: the team's keys end."

/* Any options are passed over, since the host's sshd may know some that we do not. */
#define KEY_LINE                                                                                             \
    "^[ \\t]*+(?!#)(?:((?:[^ \\t\"]++|\"(?:\\\\\"|[^\"])*+\")++)[ \\t]++){0,1}?"                             \
    "((?:ssh|ecdsa|sk)-[\\w@.-]++)[ \\t]++(AAAA[A-Za-z0-9+/=]++)(.*)"

typedef struct {
    char *text;
    char *options, *bare, *comment; /* all NULL for a line without a key */
    bool is_marker, is_between_markers;
} Line;

static Line *line_new(const char *text)
{
    Line *line = g_new0(Line, 1);
    line->text = g_strdup(text);
    g_autoptr(GRegex) pattern = regex_get(KEY_LINE, G_REGEX_RAW);
    g_autoptr(GMatchInfo) match = NULL;
    if (g_regex_match(pattern, text, 0, &match)) {
        line->options = g_match_info_fetch(match, 1);
        line->bare = g_match_info_expand_references(match, "\\2 \\3", NULL);
        line->comment = g_strstrip(g_match_info_fetch(match, 4));
    }
    return line;
}

static void line_free(void *data)
{
    Line *line = data;
    g_free(line->text);
    g_free(line->options);
    g_free(line->bare);
    g_free(line->comment);
    g_free(line);
}

/* `texts` may be NULL. */
static GPtrArray *lines_new(const char *const *texts)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(line_free);
    for (; texts && *texts; texts++)
        g_ptr_array_add(lines, line_new(*texts));
    return lines;
}

/* A marker whose partner has been edited away encloses nothing. */
static GPtrArray *split_file(const char *text)
{
    g_autofree char *whole = g_strndup(text, strlen(text) - g_str_has_suffix(text, "\n"));
    g_auto(GStrv) texts = g_strsplit(whole, "\n", -1);
    GPtrArray *lines = lines_new((const char *const *)texts);
    guint first = G_MAXUINT;
    FOR_EACH (Line, line, lines) {
        bool begins = g_str_has_prefix(line->text, TEAM_BEGINS),
             ends = g_str_has_prefix(line->text, TEAM_ENDS);
        line->is_marker = begins || ends;
        for (guint i = first; ends && i < line_i; i++)
            ((Line *)lines->pdata[i])->is_between_markers = true;
        if (line->is_marker)
            first = begins ? line_i + 1 : G_MAXUINT;
    }
    return lines;
}

static const Line *find(const GPtrArray *lines, const char *bare)
{
    FOR_EACH (const Line, line, lines)
        if (same(line->bare, bare))
            return line;
    return NULL;
}

static char *describe(const Line *line)
{
    g_autofree char *fingerprint = sshkey_fingerprint(line->bare);
    return *line->comment ? g_strdup_printf("%s (%.80s)", fingerprint, line->comment)
                          : g_steal_pointer(&fingerprint);
}

bool authorized_keys_have(const char *text, const char *key)
{
    g_autoptr(GPtrArray) lines = split_file(text);
    return find(lines, key);
}

char *authorized_keys_add_own(const char *text, const WantedKeys *wanted)
{
    g_autoptr(GPtrArray) lines = split_file(text);
    if (find(lines, wanted->own))
        return g_strdup(text);
    GString *longer = g_string_new(text);
    if (*text && !g_str_has_suffix(text, "\n"))
        g_string_append_c(longer, '\n');
    const Line *previous = find(lines, wanted->previous);
    if (previous && *previous->options)
        g_string_append_printf(longer, "%s ", previous->options);
    g_string_append_printf(longer, "%s\n", wanted->own);
    return g_string_free(longer, FALSE);
}

/* The keys that rackwake has put into the file as the team's. The lines are lent. */
static GPtrArray *find_former_team(const GPtrArray *lines, const GPtrArray *installed)
{
    GPtrArray *former = g_ptr_array_new();
    bool is_marked = false;
    FOR_EACH (Line, line, lines) {
        is_marked |= line->is_marker;
        if (line->is_between_markers)
            g_ptr_array_add(former, line);
    }
    if (!is_marked)
        g_ptr_array_extend(former, (GPtrArray *)installed, NULL, NULL);
    return former;
}

/* Whether the team's first line with this key lets it do all that this line does. */
static bool is_covered(const Line *line, const GPtrArray *team)
{
    const Line *listed = find(team, line->bare);
    return listed && (!*listed->options || same(listed->options, line->options));
}

static bool stays(const Line *line, const WantedKeys *wanted, const GPtrArray *team, const GPtrArray *former,
                  GPtrArray *unlisted)
{
    if (line->is_marker)
        return !wanted->team;
    if (!line->bare)
        return true;
    if (same(line->bare, wanted->own))
        return !is_covered(line, team);
    if (same(line->bare, wanted->previous) || find(team, line->bare))
        return false;
    if (find(former, line->bare))
        return !wanted->team;
    if (unlisted && !wanted->removes_unlisted)
        g_ptr_array_add(unlisted, describe(line));
    return !wanted->removes_unlisted;
}

char *authorized_keys_settle(const char *text, const WantedKeys *wanted, GPtrArray *unlisted)
{
    g_autoptr(GPtrArray) lines = split_file(text), team = lines_new(wanted->team),
                         installed = lines_new(wanted->installed),
                         former = find_former_team(lines, installed);
    GString *settled = g_string_new(NULL);
    FOR_EACH (const Line, line, lines)
        if (stays(line, wanted, team, former, unlisted))
            g_string_append_printf(settled, "%s\n", line->text);
    if (wanted->team) {
        g_string_append(settled, TEAM_BEGINS "\n");
        FOR_EACH (const Line, line, team)
            g_string_append_printf(settled, "%s\n", line->text);
        g_string_append(settled, TEAM_ENDS "\n");
    }
    return g_string_free(settled, FALSE);
}

GPtrArray *authorized_keys_missing_from(const char *other, const char *text)
{
    g_autoptr(GPtrArray) lines = split_file(text), others = split_file(other);
    GPtrArray *missing = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (const Line, line, lines)
        if (line->bare && find(lines, line->bare) == line && !find(others, line->bare))
            g_ptr_array_add(missing, describe(line));
    return missing;
}

char **authorized_keys_of_install(const char *user_data, const char *user)
{
    g_autoptr(Documents) documents = documents_new();
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(GStrvBuilder) team = g_strv_builder_new();
    const Node *users = node_get(documents_parse(documents, "user-data", user_data, problems), "users"),
               *first = node_count(users) ? node_at(users, 0) : NULL, *name = node_get(first, "name"),
               *keys = name && same(name->text, user) ? node_get(first, "ssh_authorized_keys") : NULL;
    for (guint i = 1; i < node_count(keys); i++)
        if (node_at(keys, i)->kind == NODE_SCALAR && node_at(keys, i)->text)
            g_strv_builder_add(team, node_at(keys, i)->text);
    return g_strv_builder_end(team);
}
