/* How one profile builds on another: by `extends`, which keeps all of the parent that is not overridden, or
 * by YAML's `<<`, which does not. */
#pragma once

#include "inventory/site.h"

/* `profiles` maps each name to its layers, one from each site file that has it. The layers of a profile that
 * extends another become one, which holds all that it inherits. */
void extends_resolve(Site *site, GHashTable *profiles, Problems *problems);

/* Warns where a `<<` in this profile or host entry brings an `expect` of which a part is then lost. Keys that
 * `inherited` has are not lost; it may be NULL. */
void extends_review_merges(Site *site, const Node *layer, const Node *inherited);
