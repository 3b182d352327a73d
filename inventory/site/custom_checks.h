/* Reads the `checks` key of a profile or host: the site's own checks. */
#pragma once

#include "base/node.h"
#include "inventory/site.h"

/* An array of OwnCheck, which the site owns. NULL when the key is absent. */
GPtrArray *own_checks_read(Site *site, Problems *problems, const Node *node);

const OwnCheck *own_check_find(const Host *host, const char *name);

/* Whether only a site's own check can have this name: it is of the right form, and no built-in code begins
 * with it. */
bool own_check_may_be_called(const char *name);

/* Whether the code ends as those of a site's own check do. Built-in codes share only ".unknown" with them. */
bool own_check_has_ending(const char *code);

/* Whether a site file could have a check that raises this code. */
bool own_check_may_raise(const char *code);
