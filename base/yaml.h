/* YAML files as trees that remember where each value stood. Scalars stay the text that was typed.
 * Anchors and merge keys are resolved on loading; base/node.h reads typed values from the tree. */
#pragma once

#include "base/problems.h"

#define YAML_MAX_DEPTH 32
#define YAML_MAX_ALIASED 2000000 /* values that aliases may add to one file */

typedef enum { NODE_SCALAR, NODE_LIST, NODE_MAP } NodeKind;

typedef enum { STYLE_PLAIN, STYLE_QUOTED, STYLE_BINARY } NodeStyle;

typedef struct Node Node;
struct Node {
    NodeKind kind;
    guint count; /* of items, or of pairs */
    Place place;
    const char *text;
    const Node **items;  /* a map alternates keys and values */
    const Node **merges; /* the values of a map's `<<` keys, ending with NULL; or NULL */
    guint weight;        /* the values in and below this one, with aliases expanded */
    NodeStyle style;
    bool may_be_secret; /* a key that no message may repeat, as it could be a piece of a secret */
};

/* Owns the trees of all the files that it loaded. */
typedef struct Documents Documents;

Documents *documents_new(void);
void documents_free(Documents *documents);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Documents, documents_free)

/* The file's root, or NULL when it cannot be read as YAML at all. A file is parsed only once.
 * `named_by`, if given, is where a file that cannot be opened is reported. */
const Node *documents_load(Documents *documents, const char *path, const Node *named_by, Problems *problems);

/* The same for a text, which has this name in messages. */
const Node *documents_parse(Documents *documents, const char *name, const char *text, Problems *problems);
