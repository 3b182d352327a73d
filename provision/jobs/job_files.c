#include "provision/jobs/job_files.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAX_DEPTH 16
#define MAX_THREADS 4
#define PIECE_BYTES (64 << 10)

/* Words about errors in these would accuse. */
#define OTHER_FILES                                                                                          \
    "\\.(py|pyc|ipynb|sh|bash|sbatch|md|rst|ya?ml|toml|c|cc|cpp|cu|h|so|html|pt|pth|ckpt|distcp|"            \
    "safetensors|bin|npy|db)$"
#define DUMP_FILES "(trace|dump)[a-z_-]*\\d+(\\.(json|pkl|pickle))?$"

/* A file, and what came of it: a log, a dump, an error, or nothing for one that is passed over. */
typedef struct {
    char *path;
    bool is_named; /* on the command line */
    JobLog *log;
    Dump *dump;
    GError *error;
    bool is_dump;
} Item;

typedef struct {
    GPtrArray *items;
    GHashTable *seen; /* devices and inodes */
    double last_written;
    int facts; /* atomic */
} Reading;

static void item_free(void *data)
{
    Item *item = data;
    g_free(item->path);
    job_log_free(item->log);
    dump_free(item->dump);
    g_clear_error(&item->error);
    g_free(item);
}

static bool find_files(Reading *reading, const char *path, int depth, GError **error);

static Item *add_item(Reading *reading, const char *path, bool is_named)
{
    Item *item = g_memdup2(&(Item){.path = g_strdup(path), .is_named = is_named}, sizeof(Item));
    g_ptr_array_add(reading->items, item);
    return item;
}

static bool find_in_directory(Reading *reading, const char *path, int depth, GError **error)
{
    g_autoptr(GDir) directory = depth < MAX_DEPTH ? g_dir_open(path, 0, NULL) : NULL;
    if (!directory) {
        g_set_error(&add_item(reading, path, false)->error, RW_ERROR, ERR_INPUT, "%s",
                    depth < MAX_DEPTH ? g_strerror(errno) : "it lies too deep");
        return true;
    }
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; paths->len <= JOB_MAX_FILES && (name = g_dir_read_name(directory));)
        if (*name != '.' && !text_matches(name, OTHER_FILES))
            g_ptr_array_add(paths, g_build_filename(path, name, NULL));
    g_ptr_array_sort(paths, text_compare);
    FOR_EACH (const char, inner, paths)
        if (!find_files(reading, inner, depth + 1, error))
            return false;
    return true;
}

/* A pipe is read only if it is named, since one in a directory may never end. */
static bool find_files(Reading *reading, const char *path, int depth, GError **error)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return depth > 0 || fail(error, ERR_INPUT, "cannot read %s: %s", path, g_strerror(errno));
    if (!g_hash_table_add(reading->seen,
                          g_strdup_printf("%ju %ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino)))
        return true;
    if (g_hash_table_size(reading->seen) > JOB_MAX_FILES)
        return fail(error, ERR_INPUT, "there are more than %d files; give only those of one job",
                    JOB_MAX_FILES);
    if (S_ISDIR(info.st_mode))
        return find_in_directory(reading, path, depth, error);
    if (!S_ISREG(info.st_mode) && !(depth == 0 && S_ISFIFO(info.st_mode)))
        return depth > 0 || fail(error, ERR_INPUT, "%s is no file, directory or pipe", path);
    Item *item = add_item(reading, path, depth == 0);
    if (info.st_size > JOB_MAX_LOG_BYTES)
        g_set_error(&item->error, RW_ERROR, ERR_INPUT, "it has more than %d GiB",
                    (int)(JOB_MAX_LOG_BYTES >> 30));
    reading->last_written = MAX(reading->last_written, MIN((double)info.st_mtime, clock_wall()));
    return true;
}

/* Appends up to this many bytes, and is false at the file's end. */
static bool read_more(FILE *file, GString *bytes, size_t most)
{
    size_t length = bytes->len;
    g_string_set_size(bytes, length + most);
    g_string_truncate(bytes, length + fread(bytes->str + length, 1, most, file));
    return bytes->len > length;
}

/* The rank is the last number in a dump's name. */
static int rank_of_dump(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    int rank = blame_rank_of_path(path);
    const char *end = name + strlen(name);
    while (end > name && !g_ascii_isdigit(end[-1]))
        end--;
    const char *start = end;
    while (start > name && g_ascii_isdigit(start[-1]))
        start--;
    if (rank != NO_NUMBER || start == end)
        return rank;
    guint64 number = g_ascii_strtoull(start, NULL, 10);
    return number < JOB_MAX_RANKS ? (int)number : NO_NUMBER;
}

/* False for a file that only begins like JSON, as a log of JSON lines does. */
static bool read_data(Item *item, FILE *file, GString *bytes, bool is_pickle)
{
    item->is_dump |=
        is_pickle || memmem(bytes->str, MIN(bytes->len, 200), "\"entries\"", strlen("\"entries\""));
    while (bytes->len <= PLAIN_MAX_BYTES && read_more(file, bytes, PIECE_BYTES))
        continue;
    g_autoptr(PlainStore) store = plain_store_new();
    const char *json = text_after_bom(bytes->str);
    const Plain *data = is_pickle
                            ? plain_from_pickle(store, bytes->str, bytes->len, &item->error)
                            : plain_from_json(store, json, bytes->len - (json - bytes->str), &item->error);
    if (!data && !item->is_dump) {
        g_clear_error(&item->error);
        return false;
    }
    if (!data || !(dump_is_meant(data) || item->is_dump))
        return true;
    if (rank_of_dump(item->path) == NO_NUMBER)
        g_set_error(&item->error, RW_ERROR, ERR_INPUT,
                    "only a dump's name can give its rank, and this one gives none");
    else
        item->dump = dump_summarize(data, item->path, rank_of_dump(item->path), &item->error);
    return true;
}

/* Colours and the NULs that a crash leaves in a file are no sign of other data. */
static bool is_text(const GString *head)
{
    size_t odd = 0;
    for (size_t i = 0; i < head->len; i++)
        odd += head->str[i] > 0 && head->str[i] < ' ' && !strchr("\a\b\t\n\f\r\033", head->str[i]);
    return odd * 25 <= head->len;
}

/* All that we look for is ASCII, so UTF-16 needs only its low bytes. */
static void narrow(GString *bytes, int low_byte)
{
    size_t length = bytes->len / 2;
    for (size_t i = 0; i < length; i++)
        bytes->str[i] = (char)(bytes->str[2 * i + 1 - low_byte] ? 0 : bytes->str[2 * i + low_byte]);
    g_string_truncate(bytes, length);
}

static void read_log(Item *item, FILE *file, GString *bytes)
{
    g_autoptr(LogReader) reader = log_reader_new(item->path);
    bool is_little = g_str_has_prefix(bytes->str, "\xff\xfe"),
         is_big = g_str_has_prefix(bytes->str, "\xfe\xff");
    gint64 size = 0;
    do {
        size += (gint64)bytes->len;
        if (is_little || is_big)
            narrow(bytes, is_big);
        if (size > JOB_MAX_LOG_BYTES || !log_reader_feed(reader, bytes->str, bytes->len)) {
            g_set_error(&item->error, RW_ERROR, ERR_INPUT,
                        "it has more than %d GiB, or more than %d different lines that matter",
                        (int)(JOB_MAX_LOG_BYTES >> 30), LOG_MAX_FACTS);
            return;
        }
        g_string_truncate(bytes, 0);
    } while (read_more(file, bytes, PIECE_BYTES));
    item->log = log_reader_finish(reader);
}

static bool is_compressed(const GString *head)
{
    for (const char *const *magic = WORDS("\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd\x37zXZ", "BZh9"); *magic;
         magic++)
        if (g_str_has_prefix(head->str, *magic))
            return true;
    return false;
}

static void read_open_file(Item *item, FILE *file)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    read_more(file, bytes, PIECE_BYTES);
    const char *text = text_after_bom(bytes->str), *problem = NULL;
    bool is_pickle = bytes->str[0] == '\x80' && bytes->str[1] >= 2 && bytes->str[1] <= 5;
    item->is_dump = text_matches(item->path, DUMP_FILES);
    if ((is_pickle || text[strspn(text, " \t\r\n")] == '{') && read_data(item, file, bytes, is_pickle))
        return;
    if (is_compressed(bytes))
        problem = "it is compressed; unpack it first";
    else if (item->is_dump)
        problem = bytes->len ? "it is neither JSON nor a pickle of protocol 2 or later" : "it is empty";
    else if (!is_text(bytes))
        problem = item->is_named ? "it is no text, and no dump" : NULL;
    else if (item->is_named || !g_str_has_prefix(text, "#!"))
        read_log(item, file, bytes);
    if (problem)
        g_set_error(&item->error, RW_ERROR, ERR_INPUT, "%s", problem);
}

static void read_item(void *data, void *shared)
{
    Item *item = data;
    Reading *reading = shared;
    if (item->error || g_atomic_int_get(&reading->facts) > LOG_MAX_FACTS)
        return;
    FILE *file = fopen(item->path, "re");
    if (file)
        read_open_file(item, file);
    if (!item->error && (!file || ferror(file)))
        g_set_error(&item->error, RW_ERROR, ERR_INPUT, "%s", g_strerror(errno));
    if (file)
        fclose(file);
    if (item->log)
        g_atomic_int_add(&reading->facts, job_log_facts(item->log));
}

static json_t *describe_unread(const Item *item)
{
    json_t *unread = json_object();
    json_put(unread, "file", item->path);
    json_put(unread, "why", item->error->message);
    if (item->is_dump && rank_of_dump(item->path) != NO_NUMBER)
        json_object_set_new(unread, "rank", json_integer(rank_of_dump(item->path)));
    return unread;
}

/* An empty log may tell that its rank was silent, but is nothing to go by alone. */
static bool gather(JobFiles *files, const Reading *reading, GError **error)
{
    bool has_content = false;
    FOR_EACH (Item, item, reading->items) {
        has_content |= item->dump || (item->log && item->log->lines && !item->log->is_address_list);
        if (item->error)
            json_array_append_new(files->unread, describe_unread(item));
        if (item->log)
            g_ptr_array_add(files->logs, g_steal_pointer(&item->log));
        if (item->dump)
            g_ptr_array_add(files->dumps, g_steal_pointer(&item->dump));
    }
    const json_t *first = json_array_get(files->unread, 0);
    if (!has_content && first)
        return fail(error, ERR_INPUT, "no log or dump could be read; %s: %s", json_text(first, "file"),
                    json_text(first, "why"));
    return has_content || fail(error, ERR_INPUT, "these paths hold no log and no dump, or only empty ones");
}

bool job_files_read(JobFiles *files, const char *const *paths, GError **error)
{
    files->logs = g_ptr_array_new_with_free_func((GDestroyNotify)job_log_free);
    files->dumps = g_ptr_array_new_with_free_func((GDestroyNotify)dump_free);
    files->unread = json_array();
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(item_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reading reading = {.items = items, .seen = seen};
    for (const char *const *path = paths; *path; path++)
        if (!find_files(&reading, *path, 0, error))
            return false;
    GThreadPool *pool =
        g_thread_pool_new(read_item, &reading, MIN((int)g_get_num_processors(), MAX_THREADS), TRUE, error);
    if (!pool)
        return false;
    FOR_EACH (Item, item, items)
        g_thread_pool_push(pool, item, NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    if (reading.facts > LOG_MAX_FACTS)
        return fail(error, ERR_INPUT,
                    "the logs have more than %d different lines that matter; give only those of one job",
                    LOG_MAX_FACTS);
    files->last_written = reading.last_written;
    return gather(files, &reading, error);
}

void job_files_clear(JobFiles *files)
{
    g_clear_pointer(&files->logs, g_ptr_array_unref);
    g_clear_pointer(&files->dumps, g_ptr_array_unref);
    g_clear_pointer(&files->unread, json_decref);
}
