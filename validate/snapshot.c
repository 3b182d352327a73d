#include "validate/snapshot.h"

#include "base/process.h"
#include "base/template.h"
#include "base/text.h"

#include <errno.h>
#include <glib/gstdio.h>

#define STATUS_FILE "status.json"
#define EARLIER "earlier-"
#define MAX_COUNTERS (256 << 10) /* of one file; they are kept in the ledger */
#define MAX_KEPT (1 << 20)
#define AS_ROOT                                                                                              \
    "sh -c 'if [ \"$(id -u)\" != 0 ] && sudo -n true 2>/dev/null </dev/null; then exec sudo -n sh -s; fi; "  \
    "exec sh -s'"

struct Snapshot {
    GHashTable *files;
    json_t *statuses; /* NULL when the snapshot was put together by hand */
    json_t *parsed;   /* by file */
};

Snapshot *snapshot_new(void)
{
    Snapshot snapshot = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free), json_object(),
                         json_object()};
    return g_memdup2(&snapshot, sizeof snapshot);
}

void snapshot_free(Snapshot *snapshot)
{
    if (!snapshot)
        return;
    g_hash_table_unref(snapshot->files);
    json_decref(snapshot->statuses);
    json_decref(snapshot->parsed);
    g_free(snapshot);
}

void snapshot_put(Snapshot *snapshot, const char *name, const char *text, int status)
{
    g_hash_table_insert(snapshot->files, g_strdup(name), g_strdup(text));
    json_object_del(snapshot->parsed, name);
    json_object_set_new(snapshot->statuses, name, json_integer(status));
}

/* The host chooses these names, and they become files here. */
static bool is_file_name(const char *name)
{
    return g_ascii_isalnum(*name) && strlen(name) < 64 &&
           !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-")] && !same(name, STATUS_FILE);
}

Snapshot *snapshot_from_stream(const char *stream, const char *boundary)
{
    Snapshot *snapshot = snapshot_new();
    g_autofree char *separator = g_strconcat("\n", boundary, " ", NULL);
    g_auto(GStrv) parts = g_strsplit(stream, separator, -1);
    const char *name = NULL;
    for (guint i = 1; parts[0] && parts[i]; i++) {
        char *body = strchr(parts[i], '\n');
        if (!body)
            break;
        *body++ = '\0';
        if (g_str_has_prefix(parts[i], "begin ")) {
            name = is_file_name(parts[i] + strlen("begin ")) ? parts[i] + strlen("begin ") : NULL;
            if (name)
                snapshot_put(snapshot, name, body, -1);
        } else if (name && g_str_has_prefix(parts[i], "end ")) {
            json_object_set_new(snapshot->statuses, name,
                                json_integer(g_ascii_strtoll(parts[i] + strlen("end "), NULL, 10)));
            if (*body)
                g_hash_table_insert(snapshot->files, g_strconcat(name, ".stderr", NULL), g_strdup(body));
        }
    }
    return snapshot;
}

static char *with_prelude(const char *script, const char *boundary)
{
    g_autofree char *prelude = template_source(NULL, "sections.sh", NULL);
    return g_strconcat("boundary=", boundary, "\n", prelude, script, NULL);
}

Snapshot *snapshot_capture_here(const char *script, GError **error)
{
    g_autofree char *boundary = g_uuid_string_random(), *input = with_prelude(script, boundary),
                    *output = NULL;
    return process_run(WORDS("sh", "-c", input), &output, error) ? snapshot_from_stream(output, boundary)
                                                                 : NULL;
}

static Snapshot *capture(Ssh *ssh, const char *shell, const char *script, double timeout, GError **error)
{
    g_autofree char *boundary = g_uuid_string_random(), *input = with_prelude(script, boundary);
    g_autoptr(SshResult) result = ssh_run(ssh, shell, input, timeout, error);
    if (!result)
        return NULL;
    for (gsize i = 0; i < result->out->len; i++) /* a stray NUL must not hide the sections after it */
        result->out->str[i] = (char)(result->out->str[i] ? result->out->str[i] : '?');
    if (strstr(result->out->str, boundary))
        return snapshot_from_stream(result->out->str, boundary);
    g_autofree char *said = text_tail(result->err->len ? result->err->str : result->out->str, 2);
    return fail_null(error, ERR_CONNECT, "the host ran nothing of the script%s%s", *said ? ": " : "", said);
}

Snapshot *snapshot_capture(Ssh *ssh, const char *script, double timeout, GError **error)
{
    return capture(ssh, AS_ROOT, script, timeout, error);
}

Snapshot *snapshot_capture_as_user(Ssh *ssh, const char *script, double timeout, GError **error)
{
    return capture(ssh, "sh -s", script, timeout, error);
}

const char *snapshot_read(const Snapshot *snapshot, const char *name, GError **error)
{
    int status;
    const char *text = snapshot_output(snapshot, name, &status);
    if (!text)
        return fail_null(error, ERR_INPUT, "%s is missing", name);
    if (status == -1 || status == 124)
        return fail_null(error, ERR_INPUT, "the tool that makes %s did not finish in time", name);
    if (status != 0) {
        g_autofree char *said = text_tail(snapshot_errors(snapshot, name), 2),
                        *uid = same(name, "boot.txt") ? NULL : snapshot_value(snapshot, "boot.txt", "uid");
        bool for_want_of_root = uid && !same(uid, "0") && text_matches(said, "permi|denied|root");
        return fail_null(error, ERR_INPUT, "the tool that makes %s ended with status %d%s%s%s", name, status,
                         *said ? ": " : "", said,
                         for_want_of_root ? "; it needs root, and sudo is not allowed" : "");
    }
    return text[strspn(text, " \t\r\n")] ? text : fail_null(error, ERR_INPUT, "%s is empty", name);
}

json_t *snapshot_parse(const Snapshot *snapshot, const char *name, SnapshotParser parse, GError **error)
{
    if (!json_object_get(snapshot->parsed, name))
        json_object_set_new(snapshot->parsed, name, parse(snapshot, name, error));
    return json_incref(json_object_get(snapshot->parsed, name));
}

static json_t *parse_json(const Snapshot *snapshot, const char *name, GError **error)
{
    const char *text = snapshot_read(snapshot, name, error);
    if (!text)
        return NULL;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_error_t trouble;
    json_t *json = json_loads(valid, 0, &trouble);
    return json
               ? json
               : fail_null(error, ERR_INPUT, "%s is cut short, or is not JSON (line %d)", name, trouble.line);
}

json_t *snapshot_read_json(const Snapshot *snapshot, const char *name, GError **error)
{
    return snapshot_parse(snapshot, name, parse_json, error);
}

bool snapshot_expects(const Snapshot *snapshot, const char *name)
{
    return snapshot->statuses || g_hash_table_contains(snapshot->files, name);
}

const char *snapshot_output(const Snapshot *snapshot, const char *name, int *status)
{
    const char *text = g_hash_table_lookup(snapshot->files, name);
    const json_t *recorded = json_object_get(snapshot->statuses, name);
    *status = (int)json_integer_value(recorded);
    if (!text || (snapshot->statuses && !recorded))
        return NULL;
    return text_after_bom(text);
}

bool snapshot_has(const Snapshot *snapshot, const char *name)
{
    return snapshot_output(snapshot, name, &(int){0});
}

bool snapshot_timed_out(const Snapshot *snapshot, const char *name)
{
    int status;
    if (snapshot_output(snapshot, name, &status))
        return status == -1 || status == 124;
    const char *other;
    json_t *recorded;
    json_object_foreach (snapshot->statuses, other, recorded)
        if (json_integer_value(recorded) == -1)
            return true;
    return false;
}

const char *snapshot_errors(const Snapshot *snapshot, const char *name)
{
    g_autofree char *stderr_name = g_strconcat(name, ".stderr", NULL);
    return g_hash_table_lookup(snapshot->files, stderr_name);
}

bool snapshot_has_statuses(const Snapshot *snapshot)
{
    return snapshot->statuses;
}

GPtrArray *snapshot_names(const Snapshot *snapshot, const char *glob)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_keys(snapshot->files), (GCompareFunc)strcmp);
    for (const GList *name = all; name; name = name->next)
        if (text_fits_glob(name->data, glob))
            g_ptr_array_add(names, name->data);
    return names;
}

static double uptime_in(const Snapshot *snapshot, const char *name)
{
    g_autofree char *uptime = snapshot_value(snapshot, name, "uptime");
    return uptime ? g_ascii_strtod(uptime, NULL) : 0;
}

const char *snapshot_earlier(const Snapshot *snapshot, const char *name, double *seconds)
{
    g_autofree char *earlier = g_strconcat(EARLIER, name, NULL), *boot = g_strconcat(earlier, ".boot", NULL);
    int status;
    *seconds = uptime_in(snapshot, "boot.txt") - uptime_in(snapshot, boot);
    return *seconds > 0 ? snapshot_output(snapshot, earlier, &status) : NULL;
}

json_t *snapshot_counters(const Snapshot *snapshot)
{
    json_t *counters = json_object();
    const char *boot = snapshot_read(snapshot, "boot.txt", NULL);
    GHashTableIter files;
    void *name;
    for (g_hash_table_iter_init(&files, snapshot->files);
         boot && g_hash_table_iter_next(&files, &name, NULL);) {
        int status;
        const char *text =
            g_str_has_prefix(name, "counters-") ? snapshot_output(snapshot, name, &status) : NULL;
        if (text && status == 0 && strlen(text) < MAX_COUNTERS)
            json_object_set_new(
                counters, name,
                json_pack("{so so}", "boot", json_from_text(boot), "text", json_from_text(text)));
    }
    return counters;
}

void snapshot_add_earlier(Snapshot *snapshot, json_t *counters)
{
    g_autofree char *id = snapshot_value(snapshot, "boot.txt", "id"),
                    *line = g_strconcat("id=", id, "\n", NULL);
    const char *name;
    json_t *reading;
    json_object_foreach (id ? counters : NULL, name, reading) {
        g_autofree char *earlier = g_strconcat(EARLIER, name, NULL),
                        *boot = g_strconcat(earlier, ".boot", NULL);
        if (!json_text(reading, "boot") || !g_str_has_prefix(json_text(reading, "boot"), line))
            continue;
        snapshot_put(snapshot, earlier, json_text(reading, "text"), 0);
        snapshot_put(snapshot, boot, json_text(reading, "boot"), 0);
    }
}

char *snapshot_value(const Snapshot *snapshot, const char *name, const char *key)
{
    const char *text = snapshot_read(snapshot, name, NULL);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, key) && (*line)[strlen(key)] == '=') {
            const char *value = g_strstrip(*line + strlen(key) + 1);
            return *value ? g_utf8_make_valid(value, -1) : NULL;
        }
    return NULL;
}

json_t *snapshot_files(const Snapshot *snapshot)
{
    json_t *json = json_object();
    GHashTableIter files;
    void *name, *text;
    for (g_hash_table_iter_init(&files, snapshot->files); g_hash_table_iter_next(&files, &name, &text);)
        json_put(json, name, (char *)text + MAX((gssize)strlen(text) - MAX_KEPT, 0));
    json_give(json, STATUS_FILE, json_dumps(snapshot->statuses, JSON_INDENT(2)));
    return json;
}

static bool write_file(const char *directory, const char *name, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0666, error);
}

bool snapshot_save(const Snapshot *snapshot, const char *directory, GError **error)
{
    if (g_mkdir_with_parents(directory, 0777) < 0)
        return fail(error, ERR_SYSTEM, "cannot make %s: %s", directory, g_strerror(errno));
    GHashTableIter files;
    void *name, *text;
    for (g_hash_table_iter_init(&files, snapshot->files); g_hash_table_iter_next(&files, &name, &text);)
        if (!write_file(directory, name, text, error))
            return false;
    g_autofree char *statuses = json_dumps(snapshot->statuses, JSON_INDENT(2));
    return write_file(directory, STATUS_FILE, statuses, error);
}

Snapshot *snapshot_load(const char *directory, GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, error);
    g_autoptr(Snapshot) snapshot = snapshot_new();
    g_clear_pointer(&snapshot->statuses, json_delete);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        GStatBuf info;
        char *text;
        if (g_stat(path, &info) < 0 || !S_ISREG(info.st_mode))
            continue;
        if (info.st_size > SSH_MAX_OUTPUT)
            return fail_null(error, ERR_INPUT, "%s is past the limit of %d MiB", path, SSH_MAX_OUTPUT >> 20);
        if (!g_file_get_contents(path, &text, NULL, error))
            return NULL;
        g_hash_table_insert(snapshot->files, g_strdup(name), text);
    }
    if (g_hash_table_contains(snapshot->files, STATUS_FILE) &&
        !(snapshot->statuses = snapshot_read_json(snapshot, STATUS_FILE, error)))
        return NULL;
    return listing ? g_steal_pointer(&snapshot) : NULL;
}
