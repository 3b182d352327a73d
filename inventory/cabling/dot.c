/* PTM's topology.dot: each edge `"device":"port" -- "device":"port"` is a cable, and the rest is passed over.
 */
#include "base/csv.h"
#include "base/text_file.h"
#include "inventory/cabling/cable.h"
#include "inventory/cabling/formats.h"

#define MARKS "{}[]:;,="

/* Any other token is one of MARKS. */
enum { TOKEN_END = 0, TOKEN_WORD = 'w', TOKEN_EDGE = '-' };

typedef struct {
    Problems *problems;
    const char *at, *line_start;
    guint line;
    char token;
    Place place;   /* of the token */
    GString *word; /* its text */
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

static void skip_blanks(Scanner *scanner)
{
    bool in_block = false, in_line = false;
    for (const char *at; *(at = scanner->at); scanner->at++) {
        if (*at == '\n') {
            scanner->line++;
            scanner->line_start = at + 1;
            in_line = false;
        } else if (!in_line && begins(at, in_block ? "*/" : "/*")) {
            in_block = !in_block;
            scanner->at++;
        } else if (!in_block && (*at == '#' || begins(at, "//"))) {
            in_line = true;
        } else if (begins(at, "\xc2\xa0")) {
            scanner->at++;
        } else if (!in_block && !in_line && !g_ascii_isspace(*at)) {
            return;
        }
    }
}

static void read_quoted(Scanner *scanner)
{
    const char *at = scanner->at + 1;
    for (; *at && *at != '"'; at++) {
        at += *at == '\\' && at[1];
        if (*at == '\n') {
            scanner->line++;
            scanner->line_start = at + 1;
        }
        g_string_append_c(scanner->word, *at);
    }
    scanner->at = at + (*at == '"');
    if (!*at)
        reject(scanner, scanner->place, "this quote is never closed");
}

static bool ends_word(const char *at)
{
    return g_ascii_isspace(*at) || strchr(MARKS "\"", *at) || begins(at, "--") || begins(at, "->") ||
           begins(at, "//") || begins(at, "/*");
}

static void advance(Scanner *scanner)
{
    skip_blanks(scanner);
    const char *at = scanner->at;
    scanner->place = (Place){scanner->place.file, scanner->line, at - scanner->line_start + 1};
    scanner->token = TOKEN_WORD;
    g_string_truncate(scanner->word, 0);
    if (!*at || scanner->failed) {
        scanner->token = TOKEN_END;
    } else if (begins(at, "--") || begins(at, "->")) {
        scanner->token = TOKEN_EDGE;
        scanner->at += 2;
    } else if (strchr(MARKS, *at)) {
        scanner->token = *scanner->at++;
    } else if (*at == '"') {
        read_quoted(scanner);
    } else {
        while (!ends_word(scanner->at))
            g_string_append_c(scanner->word, *scanner->at++);
    }
}

static char *take_word(Scanner *scanner)
{
    char *word = scanner->token == TOKEN_WORD ? g_strstrip(g_strdup(scanner->word->str)) : NULL;
    if (word)
        advance(scanner);
    return word;
}

static char *take_port(Scanner *scanner)
{
    if (scanner->token != ':')
        return NULL;
    advance(scanner);
    return take_word(scanner);
}

/* What begins with a word: an edge, or something to pass over. False once the plan is too large to go on. */
static bool read_statement(Site *site, Scanner *scanner)
{
    ListedCable cable = {.place = scanner->place, .places = {scanner->place}, .may_repeat = true};
    g_autofree char *a = take_word(scanner), *a_port = take_port(scanner);
    if (scanner->token != TOKEN_EDGE && !a_port)
        return true;
    bool joined = scanner->token == TOKEN_EDGE;
    advance(scanner);
    cable.places[1] = scanner->place;
    g_autofree char *z = take_word(scanner), *z_port = take_port(scanner);
    cable.ends[0] = (CableEnd){a, a_port};
    cable.ends[1] = (CableEnd){z, z_port};
    if (joined && a && *a && a_port && *a_port && z && *z && z_port && *z_port)
        return plan_add_cable(site, scanner->problems, &cable);
    reject(scanner, cable.place, "expected a cable such as \"leaf01\":\"swp1\" -- \"gpu001\":\"eth0\"");
    return true;
}

bool plan_read_dot(Site *site, const char *path, const Node *named_by, Problems *problems)
{
    g_autofree char *text = text_file_load(path, named_by->place, problems);
    if (!text)
        return true;
    g_autoptr(GString) word = g_string_new(NULL);
    Scanner scanner = {problems, text, text, 1, .place.file = path, .word = word};
    int depth = 0;
    bool has_graph = false, in_attributes = false;
    advance(&scanner);
    while (scanner.token != TOKEN_END) {
        if (scanner.token == TOKEN_WORD && !in_attributes) {
            if (!read_statement(site, &scanner))
                return false;
            continue;
        }
        if (scanner.token == TOKEN_EDGE)
            reject(&scanner, scanner.place, "an edge joins two ports; give each cable an edge of its own");
        in_attributes = scanner.token == '[' || (in_attributes && scanner.token != ']');
        has_graph |= scanner.token == '{';
        depth += (scanner.token == '{') - (scanner.token == '}');
        advance(&scanner);
    }
    if (!has_graph || depth || in_attributes)
        reject(&scanner, scanner.place,
               "expected a whole `graph G { ... }`; a brace, bracket or comment is not closed");
    return true;
}
