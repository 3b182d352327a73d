/* Reads the `checks` key of a profile or host: the site's own checks. */
#pragma once

#include "base/node.h"
#include "inventory/site.h"

/* An array of OwnCheck, which the site owns. NULL when the key is absent. */
GPtrArray *own_checks_read(Site *site, Problems *problems, const Node *node);

const OwnCheck *own_check_find(const Host *host, const char *name);

/* Whether the name is of the right form, and that of no built-in check or kind of finding. */
bool own_check_may_be_called(const char *name);
