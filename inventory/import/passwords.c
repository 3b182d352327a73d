#include "inventory/import/passwords.h"

#include "base/node.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/yaml_write.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The keys and texts of a mapping. NULL for any other YAML, and for a site file. */
static json_t *parse_secrets(const char *path, const char *text)
{
    if (!text_matches(text_after_bom(text), "(?m)^[ \\t]*(?!---\\s*$)[^#\\s]"))
        return json_object();
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Documents) documents = documents_new();
    const Node *root = documents_parse(documents, path, text, problems);
    if (!node_map(problems, root, NULL) || problems_count(problems) || node_get(root, "hosts"))
        return NULL;
    json_t *secrets = json_object();
    for (guint i = 0; i < root->count; i++) {
        const char *value = node_value(root, i)->text;
        json_object_set_new(secrets, node_key(root, i)->text, value ? json_string(value) : json_null());
    }
    return secrets;
}

/* Adds to the file's text, and proves that the whole then reads as it should. */
static bool extend(const char *path, GString *text, const json_t *passwords, GError **error)
{
    g_autoptr(json_t) wanted =
        g_utf8_validate_len(text->str, text->len, NULL) ? parse_secrets(path, text->str) : NULL;
    if (!wanted)
        return fail(error, ERR_INPUT,
                    "%s is not a YAML mapping of secrets in UTF-8; give --secrets another file", path);
    const char *key;
    json_t *password;
    json_object_foreach ((json_t *)passwords, key, password) {
        const json_t *held = json_object_get(wanted, key);
        if (held && !json_equal(held, password))
            return fail(error, ERR_INPUT,
                        "%s holds another value for '%s'; remove that key, or give --secrets another file",
                        path, key);
        if (held)
            continue;
        json_object_set(wanted, key, password);
        if (text->len && text->str[text->len - 1] != '\n')
            g_string_append_c(text, '\n');
        g_autoptr(json_t) pair = json_pack("{sO}", key, password);
        g_autofree char *line = yaml_write(pair, 1);
        g_string_append(text, line);
    }
    g_autoptr(json_t) found = parse_secrets(path, text->str);
    return json_equal(found, wanted) ||
           fail(error, ERR_INPUT,
                "lines cannot be added to %s as it is laid out; give --secrets another file", path);
}

static bool cannot_write(const char *path, GError **error)
{
    return fail(error, ERR_SYSTEM, "cannot write %s: %s", path, g_strerror(errno));
}

static bool append_passwords(int file, const char *path, const json_t *passwords, GError **error)
{
    struct stat info;
    if (flock(file, LOCK_EX) < 0 || fstat(file, &info) < 0)
        return cannot_write(path, error);
    if (!S_ISREG(info.st_mode) || info.st_size > TEXT_FILE_MAX_BYTES)
        return fail(error, ERR_INPUT, "%s is not a plain file of up to %d MiB", path,
                    TEXT_FILE_MAX_BYTES >> 20);
    /* New lines go after these very bytes, so they are not decoded as other files are. */
    g_autofree char *held = NULL;
    gsize length;
    if (!g_file_get_contents(path, &held, &length, error))
        return false;
    g_autoptr(GString) text = g_string_new_len(held, (gssize)length);
    if (!extend(path, text, passwords, error))
        return false;
    if (fchmod(file, 0600) < 0)
        return cannot_write(path, error);
    errno = ENOSPC; /* a short write sets none */
    if (write(file, text->str + length, text->len - length) == (ssize_t)(text->len - length) &&
        fsync(file) == 0)
        return true;
    cannot_write(path, error);
    if (ftruncate(file, (off_t)length) < 0)
        g_prefix_error(error, "its last line may be cut short: ");
    return false;
}

bool sheet_save_passwords(const char *path, const json_t *passwords, GError **error)
{
    if (!json_object_size(passwords))
        return true;
    int file = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return cannot_write(path, error);
    bool saved = append_passwords(file, path, passwords, error);
    close(file);
    return saved;
}
