#include "base/yaml_write.h"

#include "base/node.h"

#include <yaml.h>

static int take_bytes(void *text, unsigned char *bytes, size_t size)
{
    g_string_append_len(text, (char *)bytes, (gssize)size);
    return 1;
}

static void write_scalar(yaml_emitter_t *emitter, const Node *node)
{
    bool plain = node->style == STYLE_PLAIN, binary = node->style == STYLE_BINARY;
    yaml_event_t event;
    yaml_scalar_event_initialize(&event, NULL, binary ? (yaml_char_t *)"tag:yaml.org,2002:binary" : NULL,
                                 (yaml_char_t *)node->text, -1, plain, !binary,
                                 plain                      ? YAML_PLAIN_SCALAR_STYLE
                                 : strchr(node->text, '\n') ? YAML_LITERAL_SCALAR_STYLE
                                                            : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
    yaml_emitter_emit(emitter, &event);
}

static void write_layers(yaml_emitter_t *emitter, const GPtrArray *layers);

static void write_list(yaml_emitter_t *emitter, const GPtrArray *lists)
{
    yaml_event_t event;
    yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE);
    yaml_emitter_emit(emitter, &event);
    FOR_EACH (const Node, list, lists)
        for (guint i = 0; i < list->count; i++) {
            g_autoptr(GPtrArray) alone = g_ptr_array_new();
            g_ptr_array_add(alone, (Node *)node_at(list, i));
            write_layers(emitter, alone);
        }
    yaml_sequence_end_event_initialize(&event);
    yaml_emitter_emit(emitter, &event);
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
    yaml_event_t event;
    yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE);
    yaml_emitter_emit(emitter, &event);
    FOR_EACH (const Node, key, keys) {
        write_scalar(emitter, key);
        write_layers(emitter, g_hash_table_lookup(values, key->text));
    }
    yaml_mapping_end_event_initialize(&event);
    yaml_emitter_emit(emitter, &event);
}

static void write_layers(yaml_emitter_t *emitter, const GPtrArray *layers)
{
    const Node *top = layers->pdata[layers->len - 1];
    g_autoptr(GPtrArray) alike = g_ptr_array_new();
    FOR_EACH (Node, layer, layers)
        if (layer->kind == top->kind)
            g_ptr_array_add(alike, layer);
    if (top->kind == NODE_SCALAR)
        write_scalar(emitter, top);
    else
        (top->kind == NODE_MAP ? write_map : write_list)(emitter, alike);
}

char *yaml_write_merged(const GPtrArray *roots)
{
    GString *text = g_string_new(NULL);
    yaml_emitter_t emitter;
    yaml_event_t event;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, take_bytes, text);
    yaml_emitter_set_width(&emitter, -1);
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(&emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1);
    yaml_emitter_emit(&emitter, &event);
    write_layers(&emitter, roots);
    yaml_document_end_event_initialize(&event, 1);
    yaml_emitter_emit(&emitter, &event);
    yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    return g_string_free(text, FALSE);
}
