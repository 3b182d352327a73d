/* What the two readers share: a stack of values, from whose top lists and maps are filled. */
#pragma once

#include "base/plain/plain.h"

struct PlainBox {
    Plain *items;
    guint count, room;
    guint depth;
    bool is_sealed; /* It is inside another, and may change no more. That rules out cycles. */
};

struct PlainStore {
    Plain *stack;
    guint height, room;
    GPtrArray *blocks;
    char *spare; /* what is left of the last block */
    size_t spare_bytes, used_bytes;
    const char *problem;
};

/* Sets the problem, and is false. So are the others when they fail. */
bool store_refuse(PlainStore *store, const char *problem);

bool store_grow(PlainStore *store);

static inline bool store_push(PlainStore *store, Plain value)
{
    if (store->height == store->room && !store_grow(store))
        return false;
    store->stack[store->height++] = value;
    return true;
}

bool store_push_real(PlainStore *store, double real);

/* Moves the values from `from` upwards into the list or map just below them. */
bool store_fill(PlainStore *store, PlainKind kind, guint from);

/* Puts a new list or map of those values in their place. */
bool store_wrap(PlainStore *store, PlainKind kind, guint from);
