/* The one writer of YAML. Text stays text for any reader: it is bare only if it is a word that no version of
 * YAML takes for anything else, and is otherwise in double quotes. */
#pragma once

#include "base/yaml.h"

/* A document, which ends with a newline and is safe on a terminal. Mappings are blocks for the first `levels`
 * levels, and below that each is on one line. A list has an item on each line unless it is within such a
 * line. */
char *yaml_write(const json_t *value, int levels);

/* The same with every mapping a block. Text that Ansible would run as a template is marked !unsafe. */
char *yaml_write_for_ansible(const json_t *value);

/* One document from several, each over the ones before: mappings merge by key, lists are joined, and anything
 * else is replaced. A value that was bare or quoted stays so, so each keeps its type for other readers. */
char *yaml_write_merged(const GPtrArray *roots);
