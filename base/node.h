/* Typed values from a YAML tree. A reader given NULL (a key that is absent) does nothing; one given a bad
 * value adds a problem. Either way it leaves its output as it was, so defaults and layers need no code. */
#pragma once

#include "base/yaml.h"

const Node *node_get(const Node *map, const char *key);
const Node *node_key(const Node *map, guint index);
const Node *node_value(const Node *map, guint index);

/* Like node_get, but absence is a problem. */
const Node *node_need(Problems *problems, const Node *map, const char *key);

/* True for a mapping. With `keys`, any other key is a problem that names the nearest valid one.
 * A key with no value is false, and no problem. */
bool node_map(Problems *problems, const Node *node, const char *const *keys);

/* A list's length and items. Any other value counts as a list of one, and no value as an empty list. */
guint node_count(const Node *node);
const Node *node_at(const Node *node, guint index);

/* These are true when they set their output. */
bool node_text(Problems *problems, const Node *node, const char **text);
bool node_int(Problems *problems, const Node *node, int least, int most, int *value);
bool node_seconds(Problems *problems, const Node *node, double *seconds);
bool node_bytes(Problems *problems, const Node *node, gint64 *bytes);
bool node_choice(Problems *problems, const Node *node, const char *const *choices, int *index);

/* A path, taken from the directory of the file that names it, or from the home directory after "~/". */
char *node_path(Problems *problems, const Node *node);

/* The text of the file at such a path, of up to 1 MiB. */
char *node_read_file(Problems *problems, const Node *node);

/* Every name in a range, or NULL. */
GPtrArray *node_range(Problems *problems, const Node *node);
