#include "base/range.h"

#define MAX_DIGITS 9

typedef struct {
    guint first, last;
    int width;
} Span;

/* The next bracket that holds a range, and its end. */
static const char *find_range(const char *text, const char **close)
{
    for (const char *open = text; (open = strchr(open, '[')); open++) {
        *close = open + 1 + strspn(open + 1, "0123456789,- ");
        if (**close == ']' || **close == '\0')
            return open;
    }
    return NULL;
}

static bool read_number(const char **at, guint *value, int *width)
{
    *at += strspn(*at, " ");
    size_t digits = strspn(*at, "0123456789");
    if (digits == 0 || digits > MAX_DIGITS)
        return false;
    *value = g_ascii_strtoull(*at, NULL, 10);
    *width = **at == '0' ? (int)digits : 0;
    *at += digits + strspn(*at + digits, " ");
    return true;
}

/* Reads what follows a "[". Returns how many numbers it names, or 0 when it is malformed. */
static double read_spans(const char *at, GArray *spans)
{
    double count = 0;
    do {
        Span span;
        int unused;
        if (!read_number(&at, &span.first, &span.width))
            return 0;
        span.last = span.first;
        if (*at == '-') {
            at++;
            if (!read_number(&at, &span.last, &unused) || span.last < span.first)
                return 0;
        }
        if (spans)
            g_array_append_val(spans, span);
        count += span.last - span.first + 1;
    } while (*at++ == ',');
    return at[-1] == ']' ? count : 0;
}

static bool check_size(const char *pattern, guint already, GError **error)
{
    double count = 1;
    size_t length = strlen(pattern);
    int ranges = 0;
    for (const char *open, *close = pattern; (open = find_range(close, &close));) {
        count *= read_spans(open + 1, NULL);
        length -= close - open;
        if (count == 0)
            return fail(error, ERR_INPUT, "bad range in '%.80s': write it as [1-16] or [001-016,020]",
                        pattern);
        if (++ranges > 8)
            return fail(error, ERR_INPUT, "'%.80s' has more than 8 ranges", pattern);
    }
    if (count + already > RANGE_LIMIT)
        return fail(error, ERR_INPUT, "'%.80s' is past the limit of %d names in a range", pattern,
                    RANGE_LIMIT);
    if (count * (double)length > RANGE_MAX_BYTES)
        return fail(error, ERR_INPUT, "'%.80s' expands past the limit of 64 MiB", pattern);
    return true;
}

static void expand(const char *rest, GString *prefix, GPtrArray *names)
{
    const char *close, *open = find_range(rest, &close);
    if (!open) {
        g_ptr_array_add(names, g_strconcat(prefix->str, rest, NULL));
        return;
    }
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(Span));
    read_spans(open + 1, spans);
    g_string_append_len(prefix, rest, open - rest);
    gsize length = prefix->len;
    for (guint i = 0; i < spans->len; i++) {
        Span span = g_array_index(spans, Span, i);
        for (guint n = span.first; n <= span.last; n++) {
            g_string_append_printf(g_string_truncate(prefix, length), "%0*u", span.width, n);
            expand(close + 1, prefix, names);
        }
    }
}

static bool expand_into(const char *pattern, GPtrArray *names, GError **error)
{
    if (!check_size(pattern, names->len, error))
        return false;
    g_autoptr(GString) prefix = g_string_new(NULL);
    expand(pattern, prefix, names);
    return true;
}

GPtrArray *range_expand(const char *pattern, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    return expand_into(pattern, names, error) ? g_steal_pointer(&names) : NULL;
}

GPtrArray *range_expand_list(const char *list, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    while (*(list += strspn(list, ", \t\r\n"))) {
        const char *end = list;
        for (bool inside = false; *end && (inside || !strchr(", \t\r\n", *end)); end++)
            inside = *end == '[' || (inside && *end != ']');
        g_autofree char *pattern = g_strndup(list, end - list);
        if (!expand_into(pattern, names, error))
            return NULL;
        list = end;
    }
    return g_steal_pointer(&names);
}

/* The length of the name without its final number. */
static size_t stem_length(const char *name)
{
    size_t end = strlen(name), stem = end;
    while (stem > 0 && g_ascii_isdigit(name[stem - 1]) && end - stem < MAX_DIGITS)
        stem--;
    return stem;
}

static bool is_next_number(const char *previous, const char *number)
{
    char next[24];
    g_snprintf(next, sizeof next, "%0*u", (int)strlen(previous),
               (guint)g_ascii_strtoull(previous, NULL, 10) + 1);
    return same(next, number);
}

char *range_compress(const GPtrArray *names)
{
    GString *out = g_string_new(NULL);
    char **name = (char **)names->pdata;
    for (guint start = 0, end; start < names->len; start = end) {
        size_t stem = stem_length(name[start]);
        for (end = start + 1; end < names->len && name[start][stem]; end++)
            if (stem_length(name[end]) != stem || !name[end][stem] ||
                strncmp(name[end], name[start], stem) != 0)
                break;
        g_string_append(out, start ? "," : "");
        if (end == start + 1) {
            g_string_append(out, name[start]);
            continue;
        }
        g_string_append_printf(out, "%.*s[", (int)stem, name[start]);
        for (guint first = start, last; first < end; first = last + 1) {
            for (last = first; last + 1 < end && is_next_number(name[last] + stem, name[last + 1] + stem);)
                last++;
            g_string_append_printf(out, "%s%s", first > start ? "," : "", name[first] + stem);
            if (last > first)
                g_string_append_printf(out, "-%s", name[last] + stem);
        }
        g_string_append_c(out, ']');
    }
    return g_string_free(out, FALSE);
}
