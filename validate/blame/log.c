/* Cuts a log's bytes into clean lines, and keeps what line.c finds in them. */
#include "validate/blame/line.h"

#define ESCAPE '\033'
#define MAX_TEXT_BYTES 500
#define MAX_REPEATS 8
#define REPEAT_SECONDS 60

static void clue_free(void *clue)
{
    g_free(((Clue *)clue)->text);
    g_free(clue);
}

void job_log_free(JobLog *log)
{
    if (!log)
        return;
    g_ptr_array_unref(log->clues);
    g_ptr_array_unref(log->placements);
    g_ptr_array_unref(log->namings);
    g_hash_table_unref(log->ranks);
    g_string_chunk_free(log->texts);
    g_free(log);
}

static GHashTable *new_index(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

LogReader *log_reader_new(const char *path)
{
    JobLog *log = g_new(JobLog, 1);
    *log = (JobLog){.clues = g_ptr_array_new_with_free_func(clue_free),
                    .placements = g_ptr_array_new_with_free_func(g_free),
                    .namings = g_ptr_array_new_with_free_func(g_free),
                    .ranks = g_hash_table_new(NULL, NULL),
                    .texts = g_string_chunk_new(512)};
    log->path = g_string_chunk_insert(log->texts, path);
    LogReader *reader = g_new0(LogReader, 1);
    reader->log = log;
    reader->number = 1;
    reader->wordings = wordings_new();
    reader->repeats = new_index(g_free);
    reader->placed = new_index(NULL);
    reader->reports = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return reader;
}

void log_reader_free(LogReader *reader)
{
    if (!reader)
        return;
    job_log_free(reader->log);
    wordings_free(reader->wordings);
    g_hash_table_unref(reader->repeats);
    g_hash_table_unref(reader->placed);
    g_hash_table_unref(reader->reports);
    g_free(reader);
}

const char *reader_keep_name(LogReader *reader, const char *name)
{
    return name ? g_string_chunk_insert_const(reader->log->texts, name) : NULL;
}

static void keep_speaker(LogReader *reader, Speaker *speaker)
{
    speaker->name = reader_keep_name(reader, speaker->name);
    speaker->label = reader_keep_name(reader, speaker->label);
}

typedef struct {
    Clue *last;
    int count;
    guint placements;
} Repeats;

/* A line is said anew once the job has made progress, time has passed or ranks have been started. */
static bool is_repeat(const LogReader *reader, const Repeats *repeats, const Clue *clue)
{
    const Clue *last = repeats->last;
    if (!last)
        return false;
    if (clue->kind == CLUE_RDMA)
        return true;
    if (clue->stamp.moment && last->stamp.moment && stamp_gap(last->stamp, clue->stamp) > REPEAT_SECONDS)
        return false;
    return clue->steps == last->steps && repeats->placements == reader->log->placements->len;
}

static Repeats *find_repeats(LogReader *reader, const Clue *clue)
{
    const Speaker *speaker = &clue->speaker;
    char *key =
        g_strdup_printf("%d %d %d %d %d %p %p %p %p %p %d %d", clue->kind, speaker->rank, speaker->task,
                        speaker->local_rank, speaker->group_rank, speaker->name, speaker->label, clue->peer,
                        clue->group, clue->job, clue->number > 0, clue->entered > 0);
    Repeats *repeats = g_hash_table_lookup(reader->repeats, key);
    if (repeats)
        g_free(key);
    else
        g_hash_table_insert(reader->repeats, key, repeats = g_new0(Repeats, 1));
    return repeats;
}

/* Of a line that keeps coming, the first few are kept and the last. */
void reader_add_clue(LogReader *reader, Clue clue, const char *text)
{
    JobLog *log = reader->log;
    keep_speaker(reader, &clue.speaker);
    clue.log = log;
    clue.line = reader->number;
    clue.steps = log->steps;
    reader->failures += clue.kind < CLUE_TROUBLE && clue.kind != CLUE_SOCKETS && clue.kind != CLUE_NO_ADAPTER;
    Repeats *repeats = find_repeats(reader, &clue);
    if (is_repeat(reader, repeats, &clue))
        return;
    repeats->placements = log->placements->len;
    if (repeats->count < MAX_REPEATS) {
        repeats->count++;
        repeats->last = g_new0(Clue, 1);
        g_ptr_array_add(log->clues, repeats->last);
    }
    g_free(repeats->last->text);
    clue.text = g_strndup(text, MIN(strlen(text), MAX_TEXT_BYTES));
    *repeats->last = clue;
}

/* A process joins many communicators, and only its largest can be the whole job. */
void reader_add_placement(LogReader *reader, Placement placement)
{
    const Speaker *speaker = &placement.speaker;
    char *key = g_strdup_printf("%s %d %d %d", speaker->name, speaker->pid, speaker->task,
                                placement.is_of_group ? -2 : speaker->rank);
    Placement *known = g_hash_table_lookup(reader->placed, key);
    if (!known) {
        known = g_new(Placement, 1);
        g_ptr_array_add(reader->log->placements, known);
        g_hash_table_insert(reader->placed, key, known);
    } else {
        g_free(key);
        if (known->world >= placement.world)
            return;
    }
    keep_speaker(reader, &placement.speaker);
    placement.log = reader->log;
    placement.line = reader->number;
    placement.failures = reader->failures;
    *known = placement;
}

void reader_add_naming(LogReader *reader, const char *address, const char *name, bool is_listed)
{
    if (!g_hash_table_insert(reader->placed, g_strconcat(address, "=", name, NULL), NULL))
        return;
    Naming naming = {reader_keep_name(reader, address), reader_keep_name(reader, name), is_listed};
    g_ptr_array_add(reader->log->namings, g_memdup2(&naming, sizeof naming));
}

/* Drops colours, byte order marks and other control characters. */
static size_t clean(char *text, size_t length)
{
    size_t kept = 0;
    text[length] = '\0';
    for (size_t at = 0; at < length; at++) {
        guint8 byte = text[at];
        if (byte == 0xef && g_str_has_prefix(text + at, "\xef\xbb\xbf"))
            at += 2;
        else if (byte >= ' ')
            text[kept++] = (char)byte;
        else if (byte == '\t')
            text[kept++] = ' ';
        else if (byte == ESCAPE && text[at + 1] == '[')
            at += 2 + strspn(text + at + 2, "0123456789;:?");
    }
    while (kept && text[kept - 1] == ' ')
        kept--;
    text[kept] = '\0';
    return kept;
}

static void end_piece(LogReader *reader)
{
    if (clean(reader->text, reader->length) && job_log_facts(reader->log) <= LOG_MAX_FACTS) {
        reader->log->lines++;
        line_read(reader, reader->text);
    }
    reader->length = 0;
}

static void add_bytes(LogReader *reader, const char *bytes, size_t size)
{
    while (size) {
        if (reader->length == LOG_MAX_LINE_BYTES)
            end_piece(reader);
        size_t taken = MIN(size, LOG_MAX_LINE_BYTES - reader->length);
        memcpy(reader->text + reader->length, bytes, taken);
        reader->length += taken;
        bytes += taken;
        size -= taken;
    }
}

/* A CR ends a piece, as a progress bar means it to, but lines are numbered as an editor numbers them. */
bool log_reader_feed(LogReader *reader, const char *bytes, size_t size)
{
    for (const char *at = bytes, *end = bytes + size; at < end;) {
        const char *newline = memchr(at, '\n', end - at), *stop = newline ? newline : end, *back;
        for (; (back = memchr(at, '\r', stop - at)); at = back + 1) {
            add_bytes(reader, at, back - at);
            end_piece(reader);
        }
        add_bytes(reader, at, stop - at);
        if (!newline)
            break;
        end_piece(reader);
        reader->number++;
        at = newline + 1;
    }
    return job_log_facts(reader->log) + g_hash_table_size(reader->reports) <= LOG_MAX_FACTS;
}

JobLog *log_reader_finish(LogReader *reader)
{
    JobLog *log = reader->log;
    size_t length = clean(reader->text, reader->length);
    log->is_cut = length && strchr(reader->text, '[') && reader->text[length - 1] != '.';
    reader->length = length;
    end_piece(reader);
    log->is_address_list = !reader->has_other_lines && log->namings->len;
    return g_steal_pointer(&reader->log);
}
