/* The site's `hooks`. */
#pragma once

#include "base/node.h"
#include "inventory/site.h"

#define HOOK_URL_FORM "^https?://[^/@?#\\s]+(/(?!/)\\S*)?\\z"

/* A list replaces that of an earlier file. */
void hooks_read(Site *site, Problems *problems, const Node *list);
