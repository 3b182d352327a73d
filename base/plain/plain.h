/* Plain data from a pickle or from JSON: numbers, texts, lists and maps. It is for large files that others
 * wrote, so it is cheap to build and has limits. The texts borrow from the file's bytes. */
#pragma once

#include "base/common.h"

#define PLAIN_MAX_BYTES (64 << 20)   /* of a file */
#define PLAIN_MAX_MEMORY (128 << 20) /* for its lists and maps */
#define PLAIN_MAX_VALUES (1 << 21)   /* that wait to go into a list or map, and in a pickle's memo */
#define PLAIN_MAX_DEPTH 32

typedef enum { PLAIN_NONE, PLAIN_NUMBER, PLAIN_TEXT, PLAIN_LIST, PLAIN_MAP } PlainKind;

typedef struct PlainBox PlainBox;

typedef struct {
    PlainKind kind;
    guint length; /* of a text, which has no NUL at its end */
    union {
        gint64 number; /* A truth value is 0 or 1, and a real number loses its fraction. */
        const char *text;
        PlainBox *box;
    };
} Plain;

typedef struct PlainStore PlainStore;

PlainStore *plain_store_new(void);
void plain_store_free(PlainStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PlainStore, plain_store_free)

/* Both lend a value that lasts as long as the store and the bytes. A store takes one file. */

/* Refuses every opcode that names, calls or builds an object, and any list or map that holds itself. A tuple
 * becomes a list. One value may appear in many places, so a walk of the whole tree has no bound. */
const Plain *plain_from_pickle(PlainStore *store, const char *bytes, size_t size, GError **error);

/* Escapes in texts are left as they are. */
const Plain *plain_from_json(PlainStore *store, const char *bytes, size_t size, GError **error);

/* The getters take NULL and values of any kind. */

/* The items of a list, or the keys and values of a map in turn. */
guint plain_count(const Plain *value);
const Plain *plain_item(const Plain *value, guint index);
const Plain *plain_get(const Plain *map, const char *key);
bool plain_is(const Plain *value, const char *text);
gint64 plain_number(const Plain *value, gint64 otherwise);
