#include "base/plain/store.h"

#define BLOCK_BYTES ((size_t)128 << 10)

PlainStore *plain_store_new(void)
{
    PlainStore *store = g_new0(PlainStore, 1);
    store->blocks = g_ptr_array_new_with_free_func(g_free);
    return store;
}

void plain_store_free(PlainStore *store)
{
    if (!store)
        return;
    g_ptr_array_unref(store->blocks);
    g_free(store->stack);
    g_free(store);
}

bool store_refuse(PlainStore *store, const char *problem)
{
    store->problem = problem;
    return false;
}

bool store_grow(PlainStore *store)
{
    if (store->room >= PLAIN_MAX_VALUES)
        return store_refuse(store, "it has too many values in one list");
    store->room = MAX(2 * store->room, 256);
    store->stack = g_renew(Plain, store->stack, store->room);
    return true;
}

bool store_push_real(PlainStore *store, double real)
{
    bool fits = real > -9e18 && real < 9e18;
    return store_push(store, fits ? (Plain){.kind = PLAIN_NUMBER, .number = (gint64)real} : (Plain){0});
}

static void *allocate(PlainStore *store, size_t bytes)
{
    if (bytes > store->spare_bytes) {
        size_t block = MAX(bytes, BLOCK_BYTES);
        if (store->used_bytes + block > PLAIN_MAX_MEMORY) {
            store_refuse(store, "it has too many values");
            return NULL;
        }
        store->used_bytes += block;
        store->spare_bytes = block;
        store->spare = g_malloc(block);
        g_ptr_array_add(store->blocks, store->spare);
    }
    store->spare += bytes;
    store->spare_bytes -= bytes;
    return store->spare - bytes;
}

/* Gives the items, or NULL past the limit on memory. */
static Plain *make_room(PlainStore *store, PlainBox *box, guint more)
{
    if (box->items && box->count + more <= box->room)
        return box->items;
    box->room = MAX(box->count + more, 2 * box->room + 1);
    Plain *items = allocate(store, box->room * sizeof(Plain));
    if (items && box->items)
        memcpy(items, box->items, box->count * sizeof(Plain));
    box->items = items;
    return items;
}

static bool move_into(PlainStore *store, PlainKind kind, PlainBox *box, guint from)
{
    if (kind == PLAIN_MAP && (store->height - from) % 2)
        return store_refuse(store, "a key has no value");
    Plain *items = make_room(store, box, store->height - from);
    if (!items)
        return false;
    for (const Plain *value = store->stack + from; value < store->stack + store->height; value++) {
        if (value->kind >= PLAIN_LIST) {
            value->box->is_sealed = true;
            box->depth = MAX(box->depth, value->box->depth + 1);
        }
        items[box->count++] = *value;
    }
    store->height = from;
    if (box->is_sealed)
        return store_refuse(store, "a list or map holds itself");
    return box->depth < PLAIN_MAX_DEPTH || store_refuse(store, "it is nested too deeply");
}

bool store_fill(PlainStore *store, PlainKind kind, guint from)
{
    if (from == 0 || from > store->height || store->stack[from - 1].kind != kind)
        return store_refuse(store, "it adds to something that is no list or map");
    return move_into(store, kind, store->stack[from - 1].box, from);
}

bool store_wrap(PlainStore *store, PlainKind kind, guint from)
{
    if (from > store->height)
        return store_refuse(store, "it takes values that are not there");
    PlainBox *box = allocate(store, sizeof(PlainBox));
    if (!box)
        return false;
    *box = (PlainBox){0};
    if (from < store->height && !move_into(store, kind, box, from))
        return false;
    return store_push(store, (Plain){.kind = kind, .box = box});
}

guint plain_count(const Plain *value)
{
    return value && value->kind >= PLAIN_LIST ? value->box->count : 0;
}

const Plain *plain_item(const Plain *value, guint index)
{
    return index < plain_count(value) ? &value->box->items[index] : NULL;
}

static bool has_text(const Plain *value, const char *text, size_t length)
{
    return value->kind == PLAIN_TEXT && value->length == length && memcmp(value->text, text, length) == 0;
}

const Plain *plain_get(const Plain *map, const char *key)
{
    if (!map || map->kind != PLAIN_MAP)
        return NULL;
    size_t length = strlen(key);
    for (guint i = 0; i < map->box->count; i += 2)
        if (has_text(&map->box->items[i], key, length))
            return &map->box->items[i + 1];
    return NULL;
}

bool plain_is(const Plain *value, const char *text)
{
    return value && has_text(value, text, strlen(text));
}

gint64 plain_number(const Plain *value, gint64 otherwise)
{
    return value && value->kind == PLAIN_NUMBER ? value->number : otherwise;
}
