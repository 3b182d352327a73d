#include "validate/blame/prefix.h"

#define DAY 86400.0
#define LEAP_YEAR 2024
#define MAX_PREFIXES 8

static const int days_before[] = {0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335};

bool scan_text(const char **at, const char *text)
{
    const char *next = *at;
    for (; *text; text++, next++)
        if (*next != *text)
            return false;
    *at = next;
    return true;
}

static void skip_spaces(const char **at)
{
    while (**at == ' ')
        ++*at;
}

bool scan_number(const char **at, int *number)
{
    int value = 0, digits = 0;
    for (; g_ascii_isdigit((*at)[digits]); digits++) {
        if (digits == 9)
            return false;
        value = 10 * value + ((*at)[digits] - '0');
    }
    if (digits)
        *number = value;
    *at += digits;
    return digits;
}

static bool is_name_character(char c)
{
    return g_ascii_isalnum(c) || c == '-' || c == '.' || c == '_';
}

bool scan_name(const char **at, char *name)
{
    size_t length = 0;
    while (is_name_character((*at)[length]))
        length++;
    while (length && (*at)[length - 1] == '.')
        length--;
    if (length == 0 || length >= NAME_BYTES || !g_ascii_isalnum(**at))
        return false;
    memcpy(name, *at, length);
    name[length] = '\0';
    *at += length;
    return true;
}

gint64 number_after(const char *text, const char *key)
{
    const char *at = strcasestr(text, key);
    if (!at)
        return NO_NUMBER;
    at += strlen(key);
    skip_spaces(&at);
    return g_ascii_isdigit(*at) ? MIN(g_ascii_strtoll(at, NULL, 10), G_MAXINT64 / 2) : NO_NUMBER;
}

static bool scan_one_of(const char **at, const char *characters)
{
    bool found = **at && strchr(characters, **at);
    *at += found;
    return found;
}

static bool scan_month(const char **at, int *month)
{
    const char *const *names =
        WORDS("Jan ", "Feb ", "Mar ", "Apr ", "May ", "Jun ", "Jul ", "Aug ", "Sep ", "Oct ", "Nov ", "Dec ");
    for (*month = 1; *month <= 12; ++*month)
        if (scan_text(at, names[*month - 1]))
            return true;
    return false;
}

/* "2026-03-26", glog's "E326", syslog's "Mar 26" or dmesg's "Thu Mar 26". */
static bool scan_date(const char **at, int *year, int *month, int *day)
{
    if (g_ascii_isdigit(**at))
        return scan_number(at, year) && *year >= 2000 && *year < 3000 && scan_one_of(at, "-/") &&
               scan_number(at, month) && scan_one_of(at, "-/") && scan_number(at, day);
    if (!g_ascii_isupper(**at))
        return false;
    if (scan_one_of(&(const char *){*at}, "IWEF") && g_ascii_isdigit((*at)[1])) {
        ++*at;
        bool has_date = scan_number(at, day);
        *month = *day / 100 % 100;
        *day %= 100;
        return has_date;
    }
    if (strnlen(*at, 5) == 5 && (*at)[3] == ' ' && g_ascii_isupper((*at)[4]))
        *at += 4;
    if (!scan_month(at, month))
        return false;
    skip_spaces(at);
    return scan_number(at, day);
}

bool scan_stamp(const char **at, Stamp *stamp)
{
    const char *next = *at;
    int year = 0, month = 0, day = 0, hour, minute, second;
    if (!scan_date(&next, &year, &month, &day) || !scan_one_of(&next, " T_") || !scan_number(&next, &hour) ||
        !scan_text(&next, ":") || !scan_number(&next, &minute) || !scan_text(&next, ":") ||
        !scan_number(&next, &second))
        return false;
    if (month < 1 || month > 12 || day < 1 || day > 31 || hour > 23 || minute > 59 || second > 60)
        return false;
    *stamp = (Stamp){year, 1 + (days_before[month - 1] + day - 1) * DAY + hour * 3600 + minute * 60 + second};
    if (scan_one_of(&next, ".,"))
        next += strspn(next, "0123456789");
    if (scan_one_of(&next, "Z+-"))
        next += strspn(next, "0123456789:");
    *at = next;
    return true;
}

double stamp_gap(Stamp first, Stamp second)
{
    double gap = second.moment - first.moment, year = 366 * DAY;
    if (first.year && second.year)
        return gap + (second.year - first.year) * year;
    if (gap > year / 2)
        return gap - year;
    return gap < -year / 2 ? gap + year : gap;
}

double stamp_to_time(Stamp stamp, int year)
{
    g_autoptr(GDateTime) start = g_date_time_new_utc(LEAP_YEAR, 1, 1, 0, 0, 0),
                         leap = g_date_time_add_seconds(start, stamp.moment - 1),
                         local = g_date_time_new_local(
                             stamp.year ? stamp.year : year, g_date_time_get_month(leap),
                             g_date_time_get_day_of_month(leap), g_date_time_get_hour(leap),
                             g_date_time_get_minute(leap), g_date_time_get_second(leap));
    return local ? (double)g_date_time_to_unix(local) : 0;
}

static bool scan_between(const char **at, const char *before, int *number, const char *after)
{
    const char *next = *at;
    int value;
    if (!scan_text(&next, before) || !scan_number(&next, &value) || !scan_text(&next, after) ||
        value >= JOB_MAX_RANKS)
        return false;
    *number = value;
    *at = next;
    return true;
}

/* "[1,12]<stdout>:", where Open MPI 5 has a name in place of the 1. */
static bool scan_mpi_tag(const char **at, int *rank)
{
    if (**at != '[')
        return false;
    const char *next = *at + strcspn(*at, ", ]");
    if (!scan_between(&next, ",", rank, "]<std"))
        return false;
    *at = next + strcspn(next, ": ");
    scan_text(at, ":");
    return true;
}

/* A logger's bracket may hold more than the time. */
static bool scan_time(const char **at, Prefix *prefix)
{
    const char *next = *at;
    bool has_bracket = scan_text(&next, "[");
    if (!scan_stamp(&next, &prefix->stamp))
        return false;
    *at = has_bracket && strchr(next, ']') ? strchr(next, ']') + 1 : next;
    scan_text(at, ":");
    return true;
}

/* A time of day alone, or Ray's "(Worker pid=12)". Neither tells us anything. */
static bool skip_aside(const char **at)
{
    const char *next = *at;
    int part;
    if (scan_between(&next, "[", &part, ":") && scan_between(&next, "", &part, ":"))
        next += strspn(next, "0123456789.");
    else if (**at == '(' && memmem(*at, strcspn(*at, ")"), " pid=", strlen(" pid=")))
        next = *at + strcspn(*at, ")");
    else
        return false;
    if (!scan_one_of(&next, "])"))
        return false;
    *at = next;
    return true;
}

/* As pdsh and syslog put it. */
static bool scan_label(const char **at, Prefix *prefix)
{
    const char *next = *at;
    if (prefix->speaker.label || !scan_name(&next, prefix->label))
        return false;
    if (scan_text(&next, " kernel: "))
        prefix->speaker.name = prefix->label;
    else if (!strpbrk(prefix->label, "0123456789") || strstr(prefix->label, "Error") ||
             !scan_text(&next, ": "))
        return false;
    prefix->speaker.label = prefix->label;
    *at = next;
    return true;
}

static bool scan_prefix(const char **at, Prefix *prefix)
{
    Speaker *speaker = &prefix->speaker;
    if (scan_between(at, "[rank", &speaker->rank, "]:")) {
        prefix->has_rank_tag = true;
        return true;
    }
    bool may_have_task = speaker->task == NO_NUMBER && speaker->rank == NO_NUMBER;
    return (may_have_task && scan_between(at, "", &speaker->task, ": ")) ||
           scan_between(at, "[default", &speaker->local_rank, "]:") || scan_mpi_tag(at, &speaker->rank) ||
           scan_time(at, prefix) || skip_aside(at) || scan_label(at, prefix);
}

/* A progress bar leaves its line open, so another rank's may follow it. */
static void find_later_tag(Prefix *prefix)
{
    for (const char *at = strstr(prefix->words, "[rank"); at; at = strstr(at + 1, "[rank")) {
        if (!scan_between(&(const char *){at}, "[rank", &(int){0}, "]:"))
            continue;
        prefix->speaker.task = prefix->speaker.local_rank = NO_NUMBER;
        prefix->speaker.label = NULL;
        for (int i = 0; i < MAX_PREFIXES && scan_prefix(&at, prefix); i++)
            skip_spaces(&at);
        prefix->words = at;
        return;
    }
}

/* "HOST:PID:TID [DEVICE]", somewhere before NCCL's word. */
static void find_nccl_speaker(const char *line, Prefix *prefix)
{
    const char *end = strstr(line, "NCCL INFO");
    if (!end)
        end = strstr(line, "NCCL WARN");
    for (const char *at = line; end && (at = memchr(at, ':', end - at)); at++) {
        const char *next = at + 1, *start = at;
        int pid, thread;
        if (!scan_number(&next, &pid) || !scan_text(&next, ":") || !scan_number(&next, &thread) ||
            !scan_text(&next, " ["))
            continue;
        while (start > line && is_name_character(start[-1]))
            start--;
        if (scan_name(&(const char *){start}, prefix->name) &&
            strspn(prefix->name, "0123456789") < strlen(prefix->name)) {
            prefix->speaker.name = prefix->name;
            prefix->speaker.pid = pid;
            return;
        }
    }
}

void prefix_read(const char *line, Prefix *prefix)
{
    prefix->speaker = (Speaker){NO_NUMBER, NO_NUMBER, NO_NUMBER, NO_NUMBER, NO_NUMBER, NULL, NULL};
    prefix->stamp = (Stamp){0};
    prefix->has_rank_tag = false;
    const char *at = line;
    skip_spaces(&at);
    for (int i = 0; i < MAX_PREFIXES && scan_prefix(&at, prefix); i++)
        skip_spaces(&at);
    prefix->words = at;
    find_later_tag(prefix);
    find_nccl_speaker(line, prefix);
}
