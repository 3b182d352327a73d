/* A secret that is typed without quotes, or without the comma or space around its key, strays into other
 * places of a YAML mapping, where messages and results would repeat it. The loader has these marked. */
#pragma once

#include "base/yaml.h"

/* Takes a mapping's keys and values in turn, as they were typed. Sets `may_be_secret` on keys that could be a
 * piece of a secret. A value that has swallowed one is a problem, and is replaced. */
void stray_mark(const GPtrArray *pairs, Problems *problems);
