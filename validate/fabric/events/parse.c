/* The forms in which UFM's events come.
 *
 * A line of the log is `TIME [SERIAL] [CODE] SEVERITY Site [NAME] [CATEGORY] TYPE [OBJECT] [dev_id: GUID]:
 * MESSAGE`, in which the site, the object and the GUID may be absent, and the message may go on over more
 * lines. Syslog puts a header in front, mixes in other programs' lines, and folds repeats.
 *
 * A reply is a list of events, or a page with that list under `data` or `content`. Pages may follow each
 * other in one file. */
#include "base/text.h"
#include "validate/fabric/events/event.h"
#include "validate/parse/lines.h"

#define LONGEST_ENTRY 2048
#define MOST_JSON_VALUES 4000000
#define DEEPEST_PAGE 3

#define TIME "\\d{4}-\\d\\d-\\d\\d[ T]\\d\\d:\\d\\d:\\d\\d(?:[.,]\\d{1,9})?(?:Z|[+-]\\d\\d:?\\d\\d)?"
#define HEAD "\\[(\\d{1,18})\\] +\\[(\\d{1,6})\\] +[A-Za-z]+ +"

typedef struct {
    EventLog *log;
    GRegex *head, *time, *body, *folded;
    GString *entry; /* the last one, which the next line may continue or repeat */
    bool may_go_on;
    guint entries;
} LineReader;

static int small_number(const char *digits)
{
    return (int)MIN(g_ascii_strtoull(digits, NULL, 10), G_MAXINT / 2);
}

/* UFM's own time is the last before the serial; syslog's may be before that. */
static double find_time(const LineReader *reader, const char *entry, int length)
{
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *text = NULL;
    for (g_regex_match_full(reader->time, entry, length, 0, 0, &match, NULL); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_free(text);
        text = g_match_info_fetch(match, 0);
    }
    return event_log_time(reader->log, text);
}

static void take_entry(LineReader *reader, int repeats)
{
    g_autoptr(GMatchInfo) match = NULL;
    const char *entry = reader->entry->str;
    int start, end;
    if (!g_regex_match(reader->head, entry, 0, &match) || !g_match_info_fetch_pos(match, 0, &start, &end))
        return;
    g_autofree char *serial = g_match_info_fetch(match, 1), *code = g_match_info_fetch(match, 2);
    g_auto(GStrv) parts = lines_match(reader->body, entry + end);
    UfmEvent event = {.time = find_time(reader, entry, start),
                      .serial = g_ascii_strtoll(serial, NULL, 10),
                      .code = small_number(code),
                      .count = 1 + repeats};
    if (!parts || event.time == 0) {
        reader->log->unreadable++;
        return;
    }
    event.object = parts[0];
    event.id = parts[1];
    event.message = parts[2];
    event_log_add(reader->log, &event);
    reader->entries++;
}

static void end_entry(LineReader *reader)
{
    take_entry(reader, 0);
    g_string_truncate(reader->entry, 0);
    reader->may_go_on = false;
}

/* rsyslog quotes the line that it has folded, in brackets. Other daemons mean the line before. */
static void take_folded(LineReader *reader, char **parts)
{
    char *quoted = g_strchomp(parts[1]);
    if (*quoted) {
        end_entry(reader);
        if (g_str_has_suffix(quoted, "]"))
            quoted[strlen(quoted) - 1] = '\0';
        g_string_assign(reader->entry, quoted);
    }
    take_entry(reader, small_number(parts[0]));
    reader->may_go_on = false;
}

static bool starts_with_time(const LineReader *reader, const char *line)
{
    return g_regex_match(reader->time, line, G_REGEX_MATCH_ANCHORED, NULL);
}

static void take_line(LineReader *reader, const char *line)
{
    g_auto(GStrv) folded = strstr(line, "message repeated") ? lines_match(reader->folded, line) : NULL;
    if (folded) {
        take_folded(reader, folded);
    } else if (strchr(line, '[') && g_regex_match(reader->head, line, 0, NULL)) {
        end_entry(reader);
        g_string_assign(reader->entry, line);
        reader->may_go_on = starts_with_time(reader, line);
    } else if (reader->may_go_on && reader->entry->len < LONGEST_ENTRY && !starts_with_time(reader, line)) {
        g_string_append_printf(reader->entry, " %s", line);
    } else if (reader->entry->len) {
        end_entry(reader);
    }
}

static bool check_count(const EventLog *log, GError **error)
{
    return log->read + log->unreadable <= EVENTS_MOST ||
           fail(error, ERR_INPUT, "it is past the limit of %d events", EVENTS_MOST);
}

static bool parse_lines(EventLog *log, const char *text, GError **error)
{
    g_autoptr(GRegex) head = lines_pattern(HEAD), time = lines_pattern(TIME),
                      folded = lines_pattern("message repeated (\\d+) times?(?:: *\\[(.*))?"),
                      body = lines_pattern("^(?:Site \\[[^]]*\\] +(?=\\[))?\\[[^]]*\\] *"
                                           "(?:\\w+ \\[(.*?)\\](?: +\\[dev_id: *(\\w*)[^]]*\\])?:)?(.*)");
    g_autoptr(GString) entry = g_string_new(NULL), line = g_string_new(NULL);
    LineReader reader = {log, head, time, body, folded, entry, false, 0};
    for (const char *at = text; *(at += strspn(at, " \t\r\n"));) {
        size_t length = strcspn(at, "\r\n");
        g_string_append_len(g_string_truncate(line, 0), at, (gssize)MIN(length, LONGEST_ENTRY));
        take_line(&reader, line->str);
        if (!check_count(log, error))
            return false;
        at += length;
    }
    end_entry(&reader);
    return reader.entries > 0 || line->len == 0 ||
           fail(error, ERR_INPUT,
                "no line is an event of UFM, which begins like `2026-01-31 08:00:00.000 [7] [329] WARNING`");
}

/* It is in `type` up to UFM 6.16. Later that names the kind of object. */
static int code_of(const json_t *event)
{
    for (const char *const *key = WORDS("event_type", "type"); *key; key++) {
        double code = json_quantity(event, *key);
        if (code >= 1 && code < 1e6)
            return (int)code;
    }
    return 0;
}

static void take_object(EventLog *log, const json_t *object, guint *entries)
{
    double serial = json_quantity(object, "id");
    UfmEvent event = {.time = event_log_time(log, json_text(object, "timestamp")),
                      .serial = serial > 0 && serial < 1e18 ? (gint64)serial : 0,
                      .code = code_of(object),
                      .object = (char *)json_text(object, "object_path"),
                      .id = (char *)json_text(object, "object_name"),
                      .message = (char *)json_text(object, "description")};
    if (event.time == 0 || event.code == 0) {
        log->unreadable++;
        return;
    }
    event_log_add(log, &event);
    (*entries)++;
}

static bool take_value(EventLog *log, const json_t *value, int depth, guint *entries, GError **error)
{
    const json_t *list = json_at(value, "data") ? json_at(value, "data") : json_at(value, "content");
    if (json_is_string(list))
        return parse_lines(log, json_string_value(list), error);
    if (json_is_array(value))
        list = value;
    if (!json_is_array(list) || depth == DEEPEST_PAGE) {
        take_object(log, value, entries);
        return check_count(log, error);
    }
    JSON_EACH (item, list)
        if (!take_value(log, item, depth + 1, entries, error))
            return false;
    return true;
}

/* A value takes far more memory than text, so they are counted before any is made. */
static bool has_few_values(const char *text)
{
    guint values = 0, containers = 0;
    for (const char *at = text; (at = strpbrk(at, ",[{")); at++) {
        values++;
        containers += *at != ',';
    }
    return values <= MOST_JSON_VALUES && containers <= 2 * EVENTS_MOST;
}

static bool parse_replies(EventLog *log, const char *text, GError **error)
{
    if (!has_few_values(text))
        return fail(error, ERR_INPUT, "it is past the limit of %d JSON values", MOST_JSON_VALUES);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    const char *end = valid + strlen(valid);
    guint entries = 0, unreadable = log->unreadable;
    for (const char *at = valid; *(at += strspn(at, " \t\r\n"));) {
        json_error_t problem;
        g_autoptr(json_t) reply =
            json_loadb(at, end - at, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &problem);
        if (!reply)
            return fail(error, ERR_INPUT, "its JSON is broken or cut short at byte %td",
                        at - valid + problem.position);
        if (!take_value(log, reply, 0, &entries, error))
            return false;
        at += problem.position;
    }
    return entries > 0 || log->unreadable == unreadable ||
           fail(error, ERR_INPUT,
                "it is JSON, but no reply of UFM's `app/events`: nothing in it has a "
                "`timestamp` and an event's code");
}

bool event_log_parse(EventLog *log, const char *text, GError **error)
{
    text = text_after_bom(text);
    text += strspn(text, " \t\r\n");
    const char *second = *text ? text + 1 + strspn(text + 1, " \t\r\n") : text;
    bool is_json = *text == '{' || (*text == '[' && strchr("[]{", *second));
    bool is_read = is_json ? parse_replies(log, text, error) : parse_lines(log, text, error);
    event_log_sort(log);
    return is_read;
}
