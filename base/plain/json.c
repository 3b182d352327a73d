/* jansson allocates for every value, which is too slow for gigabytes. */
#include "base/plain/store.h"

typedef struct {
    PlainStore *store;
    const char *at, *end;
} Scanner;

static bool read_value(Scanner *scanner, int depth);

/* The next character that is no space; NUL at the end. */
static char peek(Scanner *scanner)
{
    for (; scanner->at < scanner->end; scanner->at++)
        if (*scanner->at > ' ' || !g_ascii_isspace(*scanner->at))
            return *scanner->at;
    return '\0';
}

static bool take(Scanner *scanner, char wanted)
{
    if (peek(scanner) != wanted)
        return false;
    scanner->at++;
    return true;
}

static bool refuse(Scanner *scanner)
{
    return store_refuse(scanner->store, scanner->at < scanner->end ? "it is not JSON" : "it is cut short");
}

static bool is_escaped(const char *start, const char *quote)
{
    const char *at = quote;
    while (at > start && at[-1] == '\\')
        at--;
    return (quote - at) % 2;
}

static bool read_text(Scanner *scanner)
{
    if (!take(scanner, '"'))
        return refuse(scanner);
    const char *start = scanner->at, *quote;
    do {
        quote = memchr(scanner->at, '"', scanner->end - scanner->at);
        scanner->at = quote ? quote + 1 : scanner->end;
    } while (quote && is_escaped(start, quote));
    if (!quote)
        return refuse(scanner);
    return store_push(scanner->store, (Plain){.kind = PLAIN_TEXT, .length = quote - start, .text = start});
}

static bool read_real(Scanner *scanner)
{
    char text[64] = "", *rest;
    memcpy(text, scanner->at, MIN(sizeof text - 1, (size_t)(scanner->end - scanner->at)));
    double real = g_ascii_strtod(text, &rest);
    scanner->at += rest - text;
    return rest == text ? refuse(scanner) : store_push_real(scanner->store, real);
}

static bool read_number(Scanner *scanner)
{
    const char *at = scanner->at;
    guint64 number = 0;
    for (; at < scanner->end && g_ascii_isdigit(*at) && at - scanner->at < 19; at++)
        number = 10 * number + (*at - '0');
    bool goes_on = at < scanner->end && (*at == '.' || g_ascii_isalnum(*at));
    if (at == scanner->at || goes_on || number > G_MAXINT64)
        return read_real(scanner);
    scanner->at = at;
    return store_push(scanner->store, (Plain){.kind = PLAIN_NUMBER, .number = (gint64)number});
}

static bool read_word(Scanner *scanner, const char *word, Plain value)
{
    for (; *word; word++, scanner->at++)
        if (scanner->at == scanner->end || *scanner->at != *word)
            return refuse(scanner);
    return store_push(scanner->store, value);
}

static bool read_key(Scanner *scanner)
{
    return read_text(scanner) && (take(scanner, ':') || refuse(scanner));
}

static bool read_items(Scanner *scanner, PlainKind kind, char closer, int depth)
{
    if (depth == PLAIN_MAX_DEPTH)
        return store_refuse(scanner->store, "it is nested too deeply");
    guint from = scanner->store->height;
    scanner->at++;
    for (bool is_first = true; !take(scanner, closer); is_first = false) {
        if (!is_first && !take(scanner, ','))
            return refuse(scanner);
        if ((kind == PLAIN_MAP && !read_key(scanner)) || !read_value(scanner, depth + 1))
            return false;
    }
    return store_wrap(scanner->store, kind, from);
}

static bool read_value(Scanner *scanner, int depth)
{
    switch (peek(scanner)) {
    case '{':
        return read_items(scanner, PLAIN_MAP, '}', depth);
    case '[':
        return read_items(scanner, PLAIN_LIST, ']', depth);
    case '"':
        return read_text(scanner);
    case 't':
        return read_word(scanner, "true", (Plain){.kind = PLAIN_NUMBER, .number = 1});
    case 'f':
        return read_word(scanner, "false", (Plain){.kind = PLAIN_NUMBER});
    case 'n':
        return read_word(scanner, "null", (Plain){0});
    default:
        return read_number(scanner);
    }
}

const Plain *plain_from_json(PlainStore *store, const char *bytes, size_t size, GError **error)
{
    if (size > PLAIN_MAX_BYTES)
        return fail_null(error, ERR_INPUT, "it has more than %d MiB", PLAIN_MAX_BYTES >> 20);
    Scanner scanner = {store, bytes, bytes + size};
    if (!read_value(&scanner, 0))
        return fail_null(error, ERR_INPUT, "%s", store->problem);
    return peek(&scanner) ? fail_null(error, ERR_INPUT, "more follows its JSON") : store->stack;
}
