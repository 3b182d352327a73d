#include "base/text.h"

#include "base/regex.h"

#include <fnmatch.h>

char *text_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (g_unichar_isprint(c))
            g_string_append_unichar(out, c);
        else if (c > 0xffff)
            g_string_append_printf(out, "\\U%08x", c);
        else
            g_string_append_printf(out, c < 0x100 ? "\\x%02x" : "\\u%04x", c);
    }
    return g_string_free(out, FALSE);
}

static guint edit_distance(const char *a, const char *b)
{
    size_t width = strlen(b);
    g_autofree guint *row = g_new0(guint, width + 1);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < 64; i++) {
        guint diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            guint replace = diagonal + (g_ascii_tolower(a[i]) != g_ascii_tolower(b[j - 1]));
            guint skip = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replace, skip);
        }
    }
    return row[width];
}

const char *text_nearest(const char *typed, const char *const *words)
{
    const char *nearest = NULL;
    guint least = G_MAXUINT;
    for (; *words; words++) {
        guint distance = edit_distance(typed, *words);
        if (distance < least) {
            least = distance;
            nearest = *words;
        }
    }
    return nearest;
}

typedef struct {
    const char *name;
    double factor;
} Unit;

static bool parse_quantity(const char *text, const Unit *units, double *value)
{
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double number = g_ascii_strtod(text, &end);
    if (digits == 0 || end != text + digits)
        return false;
    end += strspn(end, " ");
    for (; units->name; units++)
        if (same_nocase(end, units->name)) {
            *value = number * units->factor;
            return *value < 1e18;
        }
    return false;
}

bool text_parse_bytes(const char *text, gint64 *bytes)
{
    static const Unit units[] = {
        {"", 1},         {"B", 1},        {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12},
        {"PB", 1e15},    {"K", 0x1p10},   {"M", 0x1p20},   {"G", 0x1p30},   {"T", 0x1p40},   {"P", 0x1p50},
        {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"PiB", 0x1p50}, {NULL, 0}};
    double value;
    if (!parse_quantity(text, units, &value))
        return false;
    *bytes = (gint64)value;
    return true;
}

bool text_parse_seconds(const char *text, double *seconds)
{
    static const Unit units[] = {{"", 1},     {"ms", 1e-3}, {"s", 1}, {"m", 60},
                                 {"min", 60}, {"h", 3600},  {NULL, 0}};
    return parse_quantity(text, units, seconds);
}

char *text_from_seconds(double seconds)
{
    gint64 whole = (gint64)MIN(seconds, 1e15);
    if (whole < 120)
        return g_strdup_printf("%" G_GINT64_FORMAT "s", whole);
    if (whole < 7200)
        return g_strdup_printf("%dm%02ds", (int)(whole / 60), (int)(whole % 60));
    if (whole >= 3LL * 86400)
        return g_strdup_printf("%" G_GINT64_FORMAT " days", whole / 86400);
    return g_strdup_printf("%" G_GINT64_FORMAT "h%02dm", whole / 3600, (int)(whole % 3600 / 60));
}

char *text_parse_mac(const char *text)
{
    char mac[18] = "";
    int digits = 0;
    for (; text && *text; text++) {
        if (strchr(":-. ", *text))
            continue;
        if (!g_ascii_isxdigit(*text) || digits == 12)
            return NULL;
        if (digits && digits % 2 == 0)
            mac[digits + digits / 2 - 1] = ':';
        mac[digits + digits / 2] = g_ascii_tolower(*text);
        digits++;
    }
    return digits == 12 && !same(mac, "00:00:00:00:00:00") ? g_strdup(mac) : NULL;
}

bool text_matches(const char *text, const char *pattern)
{
    return text && regex_finds(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW);
}

bool text_fits_glob(const char *text, const char *glob)
{
    return text && fnmatch(glob, text, FNM_CASEFOLD | FNM_NOESCAPE) == 0;
}

double text_parse_time(const char *text)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, utc) : NULL;
    return time ? (double)g_date_time_to_unix(time) : 0;
}

char *text_from_time(double seconds)
{
    char text[64] = "";
    struct tm parts = {0};
    gmtime_r(&(time_t){(time_t)CLAMP(seconds, 0, 1e11)}, &parts);
    strftime(text, sizeof text, "%FT%TZ", &parts);
    return g_strdup(text);
}

int text_compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *text_after_bom(const char *text)
{
    return g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;
}

char *text_tail(const char *text, guint lines)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text ? text : ""));
    g_auto(GStrv) all = g_strsplit(trimmed, "\n", -1);
    guint count = g_strv_length(all);
    g_autofree char *joined = g_strjoinv("; ", all + (count > lines ? count - lines : 0));
    size_t length = strlen(joined);
    return g_utf8_make_valid(joined + (length > 600 ? length - 600 : 0), -1);
}

void text_append_quoted(GString *line, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(line, " %s", quoted);
}
