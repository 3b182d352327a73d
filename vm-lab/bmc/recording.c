#include "vm-lab/bmc/recording.h"

#include "base/process.h"
#include "base/regex.h"
#include "vm-lab/bmc/vendor.h"

#define WIDE_MARK "wide-integer:"

struct Recording {
    json_t *bodies, *folded; /* by path, and by folded path */
    char *sessions_path;
};

static char *without_slash(const char *path)
{
    return g_strndup(path, strlen(path) - g_str_has_suffix(path, "/"));
}

static char *fold(const char *path)
{
    g_autofree char *bare = without_slash(path);
    return g_ascii_strdown(bare, -1);
}

static char *replace(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = regex_get(pattern, G_REGEX_RAW);
    char *changed = g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
    return changed ? changed : g_strdup(text);
}

/* iDRACs send integers that are too wide for the parser, so those are kept as marked strings. */
static char *quote_wide_integers(const char *text)
{
    return replace(text, "\"(?:[^\"\\\\]++|\\\\.)*+\"(*SKIP)(*FAIL)|(?<=[:,[\\s])-?\\d{19,}+(?![.eE])",
                   "\"" WIDE_MARK "\\0\"");
}

void recording_restore_numbers(GString *text)
{
    g_autofree char *restored =
        strstr(text->str, WIDE_MARK) ? replace(text->str, "\"" WIDE_MARK "(-?\\d+)\"", "\\1") : NULL;
    if (restored)
        g_string_assign(text, restored);
}

static json_t *parse_file(const char *file, GError **error)
{
    g_autofree char *text = NULL;
    if (!(g_str_has_suffix(file, ".gz") ? process_run(WORDS("gzip", "-dc", "--", file), &text, error)
                                        : g_file_get_contents(file, &text, NULL, error)))
        return NULL;
    json_error_t problem;
    g_autofree char *quoted = quote_wide_integers(text);
    json_t *bodies = json_loads(quoted, 0, &problem);
    return bodies ? bodies
                  : fail_null(error, ERR_INPUT, "it is not JSON: line %d: %s", problem.line, problem.text);
}

Recording *recording_read(const char *file, GError **error)
{
    g_autoptr(Recording) recording = g_new(Recording, 1);
    *recording = (Recording){.bodies = parse_file(file, error), .folded = json_object()};
    if (!recording->bodies)
        return NULL;
    const char *path;
    json_t *body;
    json_object_foreach (recording->bodies, path, body) {
        g_autofree char *folded = fold(path);
        json_object_set(recording->folded, folded, body);
    }
    const json_t *root = recording_get(recording, ROOT);
    if (!json_is_object(root))
        return fail_null(error, ERR_INPUT,
                         "expected an object of paths and their bodies, with " ROOT " among them");
    const char *sessions = json_text(root, "Links/Sessions/@odata.id");
    recording->sessions_path = without_slash(sessions ? sessions : ROOT "/SessionService/Sessions");
    return g_steal_pointer(&recording);
}

void recording_free(Recording *recording)
{
    if (!recording)
        return;
    json_decref(recording->bodies);
    json_decref(recording->folded);
    g_free(recording->sessions_path);
    g_free(recording);
}

json_t *recording_get(const Recording *recording, const char *path)
{
    json_t *exact = json_object_get(recording->bodies, path);
    g_autofree char *folded = exact ? NULL : fold(path);
    return exact ? exact : json_object_get(recording->folded, folded);
}

/* A recording keeps no status, so a failure gets the one that its message suggests. */
guint recording_status(const json_t *body)
{
    static const struct {
        const char *id;
        guint status;
    } statuses[] = {{"ResourceMissing", 404},
                    {"ResourceNotFound", 404},
                    {"SYS403", 404},
                    {"InsufficientPrivilege", 403},
                    {"InternalError", 500}};
    if (json_object_size(body) != 1 || !json_at(body, "error"))
        return 200;
    g_autofree char *text = json_to_text(body);
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++)
        if (strstr(text, statuses[i].id))
            return statuses[i].status;
    return 400;
}

json_t *recording_expand(const Recording *recording, json_t *collection)
{
    const char *key = json_at(collection, "Drives") ? "Drives" : "Members";
    if (!json_is_array(json_at(collection, key)))
        return json_incref(collection);
    json_t *copy = json_copy(collection), *members = json_array(), *member;
    size_t index;
    json_array_foreach (json_at(collection, key), index, member) {
        const char *path = json_text(member, "@odata.id");
        json_t *body = path ? recording_get(recording, path) : NULL;
        json_array_append(members, body && recording_status(body) == 200 ? body : member);
    }
    json_object_set_new(copy, key, members);
    return copy;
}

const char *recording_sessions_path(const Recording *recording)
{
    return recording->sessions_path;
}
