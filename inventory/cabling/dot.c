/* PTM's topology.dot: each edge `"device":"port" -- "device":"port"` is a cable. Statements about nodes,
 * attributes and the braces of subgraphs are passed over. An edge of any other form is refused, never guessed
 * at.
 *
 * Graphviz's libcgraph is not used. It keeps global state, and cannot say on which line an edge stood, which
 * every message about a cable needs. So this reads all of DOT's tokens itself. It is kinder than Graphviz in
 * one way: a name such as leaf-01 or Ethernet1/1 needs no quotes. */
#include "base/text_file.h"
#include "inventory/cabling/cable.h"

#define MARKS "{}[]:;,=+>"
#define NO_BREAK_SPACE "\xc2\xa0"
#define COMPASS_POINTS WORDS("n", "ne", "e", "se", "s", "sw", "w", "nw", "c", "_")
#define CABLE_FORM "expected a cable such as \"leaf01\":\"swp1\" -- \"gpu001\":\"eth0\""
#define ONE_CABLE "an edge joins two ports; give each cable an edge of its own"
#define NOT_CLOSED "expected a whole `graph G { ... }`; a brace or bracket is not closed"

/* Any other token is one of MARKS. */
enum { TOKEN_END = 0, TOKEN_WORD = 'w', TOKEN_EDGE = '-' };

typedef struct {
    Problems *problems;
    const char *at, *line_start;
    guint line;
    char token;
    Place place;   /* of the token */
    GString *word; /* its text */
    bool quoted;
    bool failed;
} Scanner;

/* Ends the reading: what follows a mistake in the syntax cannot be trusted. */
static void reject(Scanner *scanner, Place place, const char *message)
{
    if (!scanner->failed)
        problems_add(scanner->problems, place, "%s", message);
    scanner->failed = true;
    scanner->token = TOKEN_END;
}

static bool begins(const char *at, const char *pair)
{
    return at[0] == pair[0] && at[1] == pair[1];
}

static Place here(const Scanner *scanner)
{
    return (Place){scanner->place.file, scanner->line, scanner->at - scanner->line_start + 1};
}

static void move_to(Scanner *scanner, const char *end)
{
    for (; scanner->at < end; scanner->at++)
        if (*scanner->at == '\n') {
            scanner->line++;
            scanner->line_start = scanner->at + 1;
        }
}

static const char *after_comment(Scanner *scanner)
{
    const char *at = scanner->at + 2;
    while (*at && !begins(at, "*/"))
        at++;
    if (*at)
        return at + 2;
    reject(scanner, here(scanner), "this comment is not closed");
    return at;
}

static void skip_blanks(Scanner *scanner)
{
    for (;;) {
        const char *at = scanner->at;
        if (g_ascii_isspace(*at))
            move_to(scanner, at + 1);
        else if (begins(at, NO_BREAK_SPACE))
            move_to(scanner, at + 2);
        else if (*at == '#' || begins(at, "//"))
            move_to(scanner, strchrnul(at, '\n'));
        else if (begins(at, "/*"))
            move_to(scanner, after_comment(scanner));
        else
            return;
    }
}

/* A backslash hides a quote, or joins two lines. Any other stays, with the character after it. */
static void read_quoted(Scanner *scanner)
{
    const char *at = scanner->at + 1;
    for (; *at && *at != '"'; at++) {
        if (*at != '\\' || !at[1])
            g_string_append_c(scanner->word, *at);
        else if (*++at == '"')
            g_string_append_c(scanner->word, '"');
        else if (*at != '\n')
            g_string_append_len(scanner->word, at - 1, 2);
    }
    if (!*at)
        reject(scanner, here(scanner), "this quote is never closed");
    move_to(scanner, *at ? at + 1 : at);
}

/* An HTML string is the text between a < and the > that balances it. */
static void read_html(Scanner *scanner)
{
    const char *at = scanner->at + 1;
    for (int depth = 1; *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (!depth)
            break;
        g_string_append_c(scanner->word, *at);
    }
    if (!*at)
        reject(scanner, here(scanner), "this < is never closed");
    move_to(scanner, *at ? at + 1 : at);
}

/* One word from strings that are joined by +. */
static void read_strings(Scanner *scanner)
{
    for (;;) {
        if (*scanner->at == '"')
            read_quoted(scanner);
        else if (*scanner->at == '<')
            read_html(scanner);
        else
            reject(scanner, here(scanner), "a + joins two quoted strings");
        skip_blanks(scanner);
        if (scanner->failed || *scanner->at != '+')
            return;
        scanner->at++;
        skip_blanks(scanner);
    }
}

static bool ends_word(const char *at)
{
    return !*at || g_ascii_isspace(*at) || strchr(MARKS "\"<#", *at) || begins(at, "--") ||
           begins(at, "->") || begins(at, "//") || begins(at, "/*") || begins(at, NO_BREAK_SPACE);
}

static void advance(Scanner *scanner)
{
    skip_blanks(scanner);
    const char *at = scanner->at;
    scanner->place = here(scanner);
    scanner->token = TOKEN_WORD;
    scanner->quoted = *at == '"' || *at == '<';
    g_string_truncate(scanner->word, 0);
    if (!*at || scanner->failed) {
        scanner->token = TOKEN_END;
    } else if (begins(at, "--") || begins(at, "->")) {
        scanner->token = TOKEN_EDGE;
        scanner->at += 2;
    } else if (*at == '+' || *at == '>') {
        reject(scanner, scanner->place,
               "a name with + or > in it needs quotes, and a + joins two quoted strings");
    } else if (strchr(MARKS, *at)) {
        scanner->token = *scanner->at++;
    } else if (scanner->quoted) {
        read_strings(scanner);
    } else {
        while (!ends_word(scanner->at))
            g_string_append_c(scanner->word, *scanner->at++);
    }
}

static bool take(Scanner *scanner, char token)
{
    if (scanner->token != token)
        return false;
    advance(scanner);
    return true;
}

static char *take_word(Scanner *scanner)
{
    char *word = scanner->token == TOKEN_WORD ? g_strstrip(g_strdup(scanner->word->str)) : NULL;
    if (word)
        advance(scanner);
    return word;
}

static bool at_compass_point(const Scanner *scanner)
{
    return scanner->token == TOKEN_WORD && g_strv_contains(COMPASS_POINTS, scanner->word->str);
}

/* `:port`, or `:port:point`, where the point says only on which side to draw the edge. */
static char *take_port(Scanner *scanner)
{
    if (!take(scanner, ':'))
        return NULL;
    Place place = scanner->place;
    bool is_point = at_compass_point(scanner) && !scanner->quoted;
    char *port = take_word(scanner);
    if (take(scanner, ':')) {
        if (!at_compass_point(scanner))
            reject(scanner, place, "a port with a colon in it needs quotes");
        advance(scanner);
    } else if (is_point) {
        reject(scanner, place, "in DOT this is a compass point; if a port has that name, put it in quotes");
    }
    return port;
}

/* Graphviz lets two of an edge's attributes replace its ports. */
static void skip_attributes(Scanner *scanner, bool of_edge)
{
    while (scanner->token == '[') {
        Place opening = scanner->place;
        advance(scanner);
        while (scanner->token != TOKEN_END && strchr("w=;,:", scanner->token)) {
            Place place = scanner->place;
            bool names_port = same(scanner->word->str, "headport") || same(scanner->word->str, "tailport");
            advance(scanner);
            if (of_edge && names_port && scanner->token == '=')
                reject(scanner, place,
                       "headport and tailport are not read; write each port after its device");
        }
        if (!take(scanner, ']'))
            reject(scanner, opening, NOT_CLOSED);
    }
}

static bool is_whole(CableEnd end)
{
    return end.device && *end.device && end.port && *end.port;
}

/* What begins with a word. Keywords, and the names of graphs, are passed over as nodes are. False once the
 * plan is too large to go on. */
static bool read_statement(Site *site, Scanner *scanner, bool in_graph)
{
    ListedCable cable = {.place = scanner->place, .places = {scanner->place}, .may_repeat = true};
    g_autofree char *a = take_word(scanner), *a_port = take_port(scanner);
    if (!a_port && scanner->token != TOKEN_EDGE) {
        if (take(scanner, '=') && !take(scanner, TOKEN_WORD))
            reject(scanner, cable.place, "this attribute has no value");
        return true;
    }
    if (!take(scanner, TOKEN_EDGE))
        reject(scanner, cable.place, scanner->token == ',' ? ONE_CABLE : CABLE_FORM);
    cable.places[1] = scanner->place;
    g_autofree char *z = take_word(scanner), *z_port = take_port(scanner);
    cable.ends[0] = (CableEnd){a, a_port};
    cable.ends[1] = (CableEnd){z, z_port};
    if (scanner->token == TOKEN_EDGE || scanner->token == ',')
        reject(scanner, scanner->place, ONE_CABLE);
    skip_attributes(scanner, true);
    if (!is_whole(cable.ends[0]) || !is_whole(cable.ends[1]))
        reject(scanner, cable.place, CABLE_FORM);
    if (!in_graph)
        reject(scanner, cable.place, "this edge is outside the braces of `graph G { ... }`");
    return scanner->failed || plan_add_cable(site, scanner->problems, &cable);
}

/* In `a, b:1 -- c:1` the edge starts from both nodes. */
static void skip_listed_node(Scanner *scanner)
{
    Place place = scanner->place;
    take(scanner, TOKEN_WORD);
    if (scanner->token == ':' || scanner->token == TOKEN_EDGE)
        reject(scanner, place, ONE_CABLE);
}

bool plan_read_dot(Site *site, const char *path, const Node *named_by, Problems *problems)
{
    g_autofree char *text = text_file_load(path, named_by->place, problems);
    if (!text)
        return true;
    g_autoptr(GString) word = g_string_new(NULL);
    Scanner scanner = {
        .problems = problems, .at = text, .line_start = text, .line = 1, .place.file = path, .word = word};
    int depth = 0;
    bool has_graph = false;
    advance(&scanner);
    while (scanner.token != TOKEN_END) {
        if (scanner.token == TOKEN_WORD) {
            if (!read_statement(site, &scanner, depth > 0))
                return false;
        } else if (scanner.token == '[') {
            skip_attributes(&scanner, false);
        } else if (take(&scanner, '{')) {
            has_graph = true;
            depth++;
        } else if (depth > 0 && take(&scanner, '}')) {
            depth--;
        } else if (take(&scanner, ',')) {
            skip_listed_node(&scanner);
        } else if (!take(&scanner, ';')) {
            reject(&scanner, scanner.place, scanner.token == TOKEN_EDGE ? ONE_CABLE : CABLE_FORM);
        }
    }
    if (!has_graph)
        reject(&scanner, scanner.place, "the file holds no `graph G { ... }`");
    if (depth)
        reject(&scanner, scanner.place, NOT_CLOSED);
    return true;
}
