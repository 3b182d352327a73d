#include "base/yaml_write.h"

#include "base/node.h"
#include "base/text.h"

#include <yaml.h>

static int take_bytes(void *text, unsigned char *bytes, size_t size)
{
    g_string_append_len(text, (char *)bytes, (gssize)size);
    return 1;
}

static void begin_document(yaml_emitter_t *emitter, GString *text)
{
    yaml_event_t event;
    yaml_emitter_initialize(emitter);
    yaml_emitter_set_output(emitter, take_bytes, text);
    yaml_emitter_set_width(emitter, -1);
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1);
    yaml_emitter_emit(emitter, &event);
}

static void end_document(yaml_emitter_t *emitter)
{
    yaml_event_t event;
    yaml_document_end_event_initialize(&event, 1);
    yaml_emitter_emit(emitter, &event);
    yaml_emitter_flush(emitter);
    yaml_emitter_delete(emitter);
}

static void begin_collection(yaml_emitter_t *emitter, NodeKind kind, bool block)
{
    yaml_event_t event;
    if (kind == NODE_MAP)
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1,
                                            block ? YAML_BLOCK_MAPPING_STYLE : YAML_FLOW_MAPPING_STYLE);
    else
        yaml_sequence_start_event_initialize(&event, NULL, NULL, 1,
                                             block ? YAML_BLOCK_SEQUENCE_STYLE : YAML_FLOW_SEQUENCE_STYLE);
    yaml_emitter_emit(emitter, &event);
}

static void end_collection(yaml_emitter_t *emitter, NodeKind kind)
{
    yaml_event_t event;
    if (kind == NODE_MAP)
        yaml_mapping_end_event_initialize(&event);
    else
        yaml_sequence_end_event_initialize(&event);
    yaml_emitter_emit(emitter, &event);
}

/* `tag` may be NULL. */
static void write_scalar(yaml_emitter_t *emitter, const char *tag, const char *text,
                         yaml_scalar_style_t style)
{
    yaml_event_t event;
    yaml_scalar_event_initialize(&event, NULL, (yaml_char_t *)tag, (yaml_char_t *)text, -1,
                                 !tag && style == YAML_PLAIN_SCALAR_STYLE, !tag, style);
    yaml_emitter_emit(emitter, &event);
}

/* Numbers, times and dates begin with a digit, a sign or a point, though some readers take e3 for a number.
 */
static bool is_only_a_word(const char *text)
{
    return text_matches(text, "^(?!(y|n|yes|no|on|off|true|false|null|e[-+]?\\d+)\\z)[a-z][a-z0-9_.+-]*\\z");
}

static void write_text(yaml_emitter_t *emitter, const char *tag, const char *text)
{
    write_scalar(emitter, tag, text,
                 is_only_a_word(text) ? YAML_PLAIN_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

/* `levels` is how many more levels of mappings are blocks, and is negative within a line. */
static void write_value(yaml_emitter_t *emitter, const json_t *value, int levels, const char *template_tag)
{
    const char *key, *text = json_string_value(value);
    json_t *inner;
    if (text) {
        write_text(emitter, strchr(text, '{') ? template_tag : NULL, text);
    } else if (json_is_array(value)) {
        begin_collection(emitter, NODE_LIST, levels >= 0);
        JSON_EACH (item, value)
            write_value(emitter, item, levels, template_tag);
        end_collection(emitter, NODE_LIST);
    } else if (json_is_object(value)) {
        begin_collection(emitter, NODE_MAP, levels > 0);
        json_object_foreach ((json_t *)value, key, inner) {
            write_text(emitter, NULL, key);
            write_value(emitter, inner, levels - 1, template_tag);
        }
        end_collection(emitter, NODE_MAP);
    } else {
        g_autofree char *json = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        write_scalar(emitter, NULL, json, YAML_PLAIN_SCALAR_STYLE);
    }
}

/* libyaml lets characters through that would turn a terminal's text around. They can stand only within double
 * quotes, where the escapes of text_printable are YAML's own. */
static char *write_document(const json_t *value, int levels, const char *template_tag)
{
    g_autoptr(GString) text = g_string_new(NULL);
    yaml_emitter_t emitter;
    begin_document(&emitter, text);
    yaml_emitter_set_unicode(&emitter, 1);
    write_value(&emitter, value, levels, template_tag);
    end_document(&emitter);
    g_auto(GStrv) lines = g_strsplit_set(text->str, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *raw = *line;
        *line = text_printable(raw);
    }
    return g_strjoinv("\n", lines);
}

char *yaml_write(const json_t *value, int levels)
{
    return write_document(value, levels, NULL);
}

char *yaml_write_for_ansible(const json_t *value)
{
    return write_document(value, G_MAXINT, "!unsafe");
}

static void write_as_typed(yaml_emitter_t *emitter, const Node *node)
{
    yaml_scalar_style_t style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    if (node->style == STYLE_PLAIN)
        style = YAML_PLAIN_SCALAR_STYLE;
    else if (strchr(node->text, '\n'))
        style = YAML_LITERAL_SCALAR_STYLE;
    write_scalar(emitter, node->style == STYLE_BINARY ? "tag:yaml.org,2002:binary" : NULL, node->text, style);
}

static void write_layers(yaml_emitter_t *emitter, const GPtrArray *layers);

static void write_list(yaml_emitter_t *emitter, const GPtrArray *lists)
{
    begin_collection(emitter, NODE_LIST, true);
    FOR_EACH (const Node, list, lists)
        for (guint i = 0; i < list->count; i++) {
            g_autoptr(GPtrArray) alone = g_ptr_array_new();
            g_ptr_array_add(alone, (Node *)node_at(list, i));
            write_layers(emitter, alone);
        }
    end_collection(emitter, NODE_LIST);
}

static void write_map(yaml_emitter_t *emitter, const GPtrArray *maps)
{
    g_autoptr(GHashTable) values =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    FOR_EACH (const Node, map, maps)
        for (guint i = 0; i < map->count; i++) {
            const Node *key = node_key(map, i);
            if (!g_hash_table_contains(values, key->text)) {
                g_hash_table_insert(values, (char *)key->text, g_ptr_array_new());
                g_ptr_array_add(keys, (Node *)key);
            }
            g_ptr_array_add(g_hash_table_lookup(values, key->text), (Node *)node_value(map, i));
        }
    begin_collection(emitter, NODE_MAP, true);
    FOR_EACH (const Node, key, keys) {
        write_as_typed(emitter, key);
        write_layers(emitter, g_hash_table_lookup(values, key->text));
    }
    end_collection(emitter, NODE_MAP);
}

static void write_layers(yaml_emitter_t *emitter, const GPtrArray *layers)
{
    const Node *top = layers->pdata[layers->len - 1];
    g_autoptr(GPtrArray) alike = g_ptr_array_new();
    FOR_EACH (Node, layer, layers)
        if (layer->kind == top->kind)
            g_ptr_array_add(alike, layer);
    if (top->kind == NODE_SCALAR)
        write_as_typed(emitter, top);
    else if (top->kind == NODE_MAP)
        write_map(emitter, alike);
    else
        write_list(emitter, alike);
}

char *yaml_write_merged(const GPtrArray *roots)
{
    GString *text = g_string_new(NULL);
    yaml_emitter_t emitter;
    begin_document(&emitter, text);
    write_layers(&emitter, roots);
    end_document(&emitter);
    return g_string_free(text, FALSE);
}
