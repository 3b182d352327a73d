#include "base/yaml.h"

#include "base/text.h"
#include "base/text_file.h"

#include <yaml.h>

#define WORD_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

struct Documents {
    GStringChunk *texts;
    GPtrArray *nodes;
    GHashTable *roots; /* by path */
};

typedef struct {
    Documents *documents;
    Problems *problems;
    const char *file, *text;
    yaml_parser_t parser;
    yaml_event_t event;
    GHashTable *anchors;
    guint64 aliased;
} Loader;

static void node_free(void *data)
{
    Node *node = data;
    g_free(node->items);
    g_free(node->merges);
    g_free(node);
}

Documents *documents_new(void)
{
    Documents *documents = g_new(Documents, 1);
    documents->texts = g_string_chunk_new(1 << 16);
    documents->nodes = g_ptr_array_new_with_free_func(node_free);
    documents->roots = g_hash_table_new(g_str_hash, g_str_equal);
    return documents;
}

void documents_free(Documents *documents)
{
    if (!documents)
        return;
    g_string_chunk_free(documents->texts);
    g_ptr_array_unref(documents->nodes);
    g_hash_table_unref(documents->roots);
    g_free(documents);
}

static Place place_of(const Loader *loader, yaml_mark_t mark)
{
    return (Place){loader->file, mark.line + 1, mark.column + 1};
}

/* A character that YAML forbids is found before the parser gets to it, so it has only an offset. */
static Place place_at(const Loader *loader, size_t offset)
{
    Place place = {loader->file, 1, 1};
    for (const char *at = loader->text; at < loader->text + offset; at = g_utf8_next_char(at)) {
        place.line += *at == '\n';
        place.column = *at == '\n' ? 1 : place.column + 1;
    }
    return place;
}

static const char *syntax_hint(const Loader *loader)
{
    const yaml_char_t *next = loader->parser.buffer.pointer;
    if (next && *next == '\t')
        return "; YAML is indented with spaces, not tabs";
    if (next && *next == '`')
        return "; remove the Markdown fence";
    if (strstr(loader->text, "\xc2\xa0"))
        return "; the file holds no-break spaces, as text pasted from a web page may";
    if (strstr(loader->parser.problem, "expected ',' or"))
        return "; inside { } or [ ], a value with a range needs quotes";
    return "";
}

static bool advance(Loader *loader)
{
    yaml_parser_t *parser = &loader->parser;
    yaml_event_delete(&loader->event);
    if (yaml_parser_parse(parser, &loader->event))
        return true;
    if (parser->error == YAML_READER_ERROR)
        problems_add(loader->problems, place_at(loader, parser->problem_offset), "bad YAML: %s",
                     parser->problem);
    else
        problems_add(loader->problems, place_of(loader, parser->problem_mark), "bad YAML: %s%s",
                     parser->problem, syntax_hint(loader));
    return false;
}

static void merge_into(GPtrArray *pairs, GHashTable *keys, const Node *source, Problems *problems)
{
    if (source->kind != NODE_MAP) {
        problems_add(problems, source->place, "'<<' merges a mapping, or a list of mappings");
        return;
    }
    for (size_t i = 0; i < source->count; i++)
        if (g_hash_table_insert(keys, (char *)source->items[2 * i]->text, NULL)) {
            g_ptr_array_add(pairs, (Node *)source->items[2 * i]);
            g_ptr_array_add(pairs, (Node *)source->items[2 * i + 1]);
        }
}

/* The pairs of a map without its duplicates, and with its merge keys replaced by what they bring. */
static GPtrArray *resolve_pairs(Node *map, const GPtrArray *raw, Problems *problems)
{
    GPtrArray *pairs = g_ptr_array_sized_new(raw->len);
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) merges = g_ptr_array_new();
    for (guint i = 0; i + 1 < raw->len; i += 2) {
        Node *key = raw->pdata[i], *value = raw->pdata[i + 1], *first;
        if (key->kind != NODE_SCALAR) {
            problems_add(problems, key->place, "a key must be plain text");
        } else if (same(key->text, "<<")) {
            g_ptr_array_add(merges, value);
        } else if ((first = g_hash_table_lookup(keys, key->text))) {
            problems_add(problems, key->place, "duplicate key '%s' (first on line %u)",
                         key->may_be_secret ? "..." : key->text, first->place.line);
        } else {
            g_hash_table_insert(keys, (char *)key->text, key);
            g_ptr_array_add(pairs, key);
            g_ptr_array_add(pairs, value);
        }
    }
    FOR_EACH (const Node, merge, merges) {
        if (merge->kind != NODE_LIST)
            merge_into(pairs, keys, merge, problems);
        for (guint i = 0; merge->kind == NODE_LIST && i < merge->count; i++)
            merge_into(pairs, keys, merge->items[i], problems);
    }
    if (merges->len) {
        g_ptr_array_add(merges, NULL);
        map->merges = (const Node **)g_ptr_array_free(g_steal_pointer(&merges), FALSE);
    }
    return pairs;
}

/* By parts of words, so that it holds for a misspelt key too. */
static bool names_secret(const char *key)
{
    g_autofree char *lower = g_ascii_strdown(key, -1);
    for (const char *const *part = WORDS("pas", "pw", "word", "secret", "token", "key", "url"); *part; part++)
        if (strstr(lower, *part))
            return true;
    return false;
}

/* To YAML, `{username: root password:hunter2}` is one long user name. */
static bool has_swallowed_secret(const Node *key, const Node *value)
{
    if (!value->text || value->style != STYLE_PLAIN || same(key->text, "command") ||
        !strchr(value->text, ' '))
        return false;
    return text_matches(value->text, "\\s((initial_|previous_)?password|api_key|token):\\S");
}

/* A secret that is typed without quotes, or without the comma or space around its key, strays into other
 * places of a mapping, where messages and results would repeat it. This takes the keys and values in turn,
 * and marks each key that could be a piece of a secret. A value that has swallowed one is a problem, and is
 * replaced. */
static void mark_stray_secrets(const GPtrArray *pairs, Problems *problems)
{
    guint secret_line = 0;
    for (guint i = 0; i + 1 < pairs->len; i += 2) {
        Node *key = pairs->pdata[i], *value = pairs->pdata[i + 1];
        if (!key->text)
            continue;
        bool is_word = !key->text[strspn(key->text, WORD_LETTERS)];
        if (!is_word || same(value->text, "") || key->place.line == secret_line)
            key->may_be_secret = true;
        if (names_secret(key->text))
            secret_line = value->place.line;
        if (has_swallowed_secret(key, value)) {
            problems_add(problems, value->place,
                         "this value runs on into a secret; each key needs a comma or a line of its own "
                         "before it, and a colon and a space after it");
            value->text = "...";
        }
    }
}

static const Node *read_node(Loader *loader, int depth);

static bool read_children(Loader *loader, Node *node, int depth)
{
    if (depth >= YAML_MAX_DEPTH) {
        problems_add(loader->problems, node->place, "nested past the limit of %d levels", YAML_MAX_DEPTH);
        return false;
    }
    g_autoptr(GPtrArray) children = g_ptr_array_sized_new(16);
    for (;;) {
        if (!advance(loader))
            return false;
        if (loader->event.type == YAML_SEQUENCE_END_EVENT || loader->event.type == YAML_MAPPING_END_EVENT)
            break;
        const Node *child = read_node(loader, depth + 1);
        if (!child)
            return false;
        node->weight += child->weight;
        g_ptr_array_add(children, (Node *)child);
    }
    if (node->kind == NODE_MAP)
        mark_stray_secrets(children, loader->problems);
    GPtrArray *items =
        node->kind == NODE_MAP ? resolve_pairs(node, children, loader->problems) : g_steal_pointer(&children);
    node->count = node->kind == NODE_MAP ? items->len / 2 : items->len;
    node->items = (const Node **)g_ptr_array_free(items, FALSE);
    return true;
}

static const Node *read_alias(Loader *loader)
{
    Place place = place_of(loader, loader->event.start_mark);
    const Node *node = g_hash_table_lookup(loader->anchors, loader->event.data.alias.anchor);
    if (!node) {
        /* The name is left out: it may be a password that begins with a star. */
        problems_add(loader->problems, place,
                     "this alias has no anchor before it; text that begins with * needs quotes");
        return NULL;
    }
    loader->aliased += node->weight;
    if (loader->aliased <= YAML_MAX_ALIASED)
        return node;
    problems_add(loader->problems, place, "aliases expand past the limit of %d values", YAML_MAX_ALIASED);
    return NULL;
}

static const Node *read_node(Loader *loader, int depth)
{
    const yaml_event_t *event = &loader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(loader);
    Node *node = g_new(Node, 1);
    *node = (Node){.place = place_of(loader, event->start_mark), .weight = 1};
    g_ptr_array_add(loader->documents->nodes, node);
    g_autofree char *anchor = NULL;
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = g_strdup((char *)event->data.scalar.anchor);
        node->text = g_string_chunk_insert(loader->documents->texts, (char *)event->data.scalar.value);
        node->style = same((char *)event->data.scalar.tag, "tag:yaml.org,2002:binary") ? STYLE_BINARY
                      : event->data.scalar.plain_implicit                              ? STYLE_PLAIN
                                                                                       : STYLE_QUOTED;
        if (strlen(node->text) != event->data.scalar.length)
            problems_add(loader->problems, node->place, "a value cannot hold a NUL character");
    } else {
        node->kind = event->type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
        anchor = g_strdup((char *)(node->kind == NODE_MAP ? event->data.mapping_start.anchor
                                                          : event->data.sequence_start.anchor));
        if (!read_children(loader, node, depth))
            return NULL;
    }
    if (anchor)
        g_hash_table_insert(loader->anchors, g_steal_pointer(&anchor), node);
    return node;
}

static const Node *read_document(Loader *loader)
{
    const Node *root = NULL;
    while (advance(loader)) {
        if (loader->event.type == YAML_STREAM_END_EVENT) {
            if (!root)
                problems_add(loader->problems, (Place){loader->file, 1, 1}, "the file is empty");
            return root;
        }
        if (loader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const Node *next = advance(loader) ? read_node(loader, 0) : NULL;
        if (!next)
            return NULL;
        if (same(next->text, ""))
            continue;
        if (root) {
            problems_add(loader->problems, next->place,
                         "a second YAML document begins here; a file holds one");
            return NULL;
        }
        root = next;
    }
    return NULL;
}

const Node *documents_parse(Documents *documents, const char *name, const char *text, Problems *problems)
{
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Loader loader = {.documents = documents,
                     .problems = problems,
                     .file = g_string_chunk_insert_const(documents->texts, name),
                     .text = text,
                     .anchors = anchors};
    yaml_parser_initialize(&loader.parser);
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)text, strlen(text));
    const Node *root = read_document(&loader);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    return root;
}

const Node *documents_load(Documents *documents, const char *path, const Node *named_by, Problems *problems)
{
    const Node *root = g_hash_table_lookup(documents->roots, path);
    if (root)
        return root;
    g_autofree char *text = text_file_load(path, named_by ? named_by->place : (Place){path, 0, 0}, problems);
    if (!text)
        return NULL;
    root = documents_parse(documents, path, text, problems);
    g_hash_table_insert(documents->roots, g_string_chunk_insert_const(documents->texts, path), (Node *)root);
    return root;
}
