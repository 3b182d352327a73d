#include "base/yaml.h"

#include "base/stray.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <yaml.h>

struct Documents {
    GStringChunk *texts;
    GPtrArray *nodes;
    GHashTable *roots; /* by path */
};

typedef struct {
    Documents *documents;
    Problems *problems;
    const char *file;
    FILE *stream;
    size_t bytes;
    bool has_no_break_space;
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

/* Counts what it reads, since a pipe has no size to ask for. */
static int read_bytes(void *data, unsigned char *buffer, size_t size, size_t *got)
{
    Loader *loader = data;
    *got = fread(buffer, 1, size, loader->stream);
    loader->bytes += *got;
    loader->has_no_break_space |= memmem(buffer, *got, "\xc2\xa0", 2) != NULL;
    return !ferror(loader->stream) && loader->bytes <= YAML_MAX_BYTES;
}

static void report_size(Loader *loader)
{
    problems_add(loader->problems, (Place){loader->file, 1, 1}, "the file is past the limit of %d MiB",
                 YAML_MAX_BYTES >> 20);
}

static bool advance(Loader *loader)
{
    yaml_parser_t *parser = &loader->parser;
    yaml_event_delete(&loader->event);
    if (yaml_parser_parse(parser, &loader->event))
        return true;
    if (loader->bytes > YAML_MAX_BYTES) {
        report_size(loader);
    } else if (parser->error == YAML_READER_ERROR) {
        problems_add(loader->problems, (Place){loader->file, 0, 0}, "not UTF-8 text: %s at byte %zu",
                     parser->problem, parser->problem_offset);
    } else {
        const yaml_char_t *next = parser->buffer.pointer;
        const char *hint = "";
        if (next && *next == '\t')
            hint = "; YAML is indented with spaces, not tabs";
        else if (next && *next == '`')
            hint = "; remove the Markdown fence";
        else if (loader->has_no_break_space)
            hint = "; the file holds no-break spaces, as text pasted from a web page may";
        else if (next && strstr(parser->problem, "expected ',' or"))
            hint = "; inside { } or [ ], a value with a range needs quotes";
        problems_add(loader->problems, place_of(loader, parser->problem_mark), "bad YAML: %s%s",
                     parser->problem, hint);
    }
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

static const Node *read_node(Loader *loader, int depth);

static bool read_children(Loader *loader, Node *node, int depth)
{
    if (depth >= YAML_MAX_DEPTH) {
        problems_add(loader->problems, node->place, "nested past the limit of %d levels", YAML_MAX_DEPTH);
        return false;
    }
    g_autoptr(GPtrArray) children = g_ptr_array_new();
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
        stray_mark(children, loader->problems);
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

/* Closes the stream. */
static const Node *read_stream(Loader *loader)
{
    loader->anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    yaml_parser_initialize(&loader->parser);
    yaml_parser_set_input(&loader->parser, read_bytes, loader);
    const Node *root = read_document(loader);
    yaml_event_delete(&loader->event);
    yaml_parser_delete(&loader->parser);
    g_hash_table_unref(loader->anchors);
    fclose(loader->stream);
    return root;
}

const Node *documents_load(Documents *documents, const char *path, const Node *named_by, Problems *problems)
{
    const Node *root = g_hash_table_lookup(documents->roots, path);
    if (root)
        return root;
    Loader loader = {
        .documents = documents, .problems = problems, .file = g_string_chunk_insert(documents->texts, path)};
    struct stat info;
    int reason = stat(path, &info) < 0 ? errno : S_ISDIR(info.st_mode) ? EISDIR : 0;
    if (!reason && info.st_size > YAML_MAX_BYTES) {
        report_size(&loader);
        return NULL;
    }
    if (reason || !(loader.stream = fopen(path, "rbe"))) {
        problems_add(problems, named_by ? named_by->place : (Place){path, 0, 0}, "cannot read %s: %s",
                     named_by ? path : "the file", g_strerror(reason ? reason : errno));
        return NULL;
    }
    root = read_stream(&loader);
    g_hash_table_insert(documents->roots, (char *)loader.file, (Node *)root);
    return root;
}

const Node *documents_parse(Documents *documents, const char *name, const char *text, Problems *problems)
{
    return read_stream(&(Loader){.documents = documents,
                                 .problems = problems,
                                 .file = g_string_chunk_insert(documents->texts, name),
                                 .stream = fmemopen((char *)text, strlen(text), "r")});
}
