/* Writes YAML trees back as text. */
#pragma once

#include "base/yaml.h"

/* One document from several, each over the ones before: mappings merge by key, lists are joined, and anything
 * else is replaced. A value that was quoted stays so, so each keeps its type for other readers. */
char *yaml_write_merged(const GPtrArray *roots);
