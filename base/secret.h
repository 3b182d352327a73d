/* A password or key: a literal, {env}, {file}, {file, key} or {command}. No message ever holds its value. */
#pragma once

#include "base/node.h"

typedef struct Secret Secret;

/* Checks the form and resolves nothing. The secret borrows the node. */
Secret *secret_read(Problems *problems, const Node *node);
void secret_free(Secret *secret);

/* Fetches the value, once. `files` keeps {file, key} files parsed between secrets. Not thread-safe. */
bool secret_resolve(Secret *secret, Documents *files, GError **error);
const char *secret_value(const Secret *secret);
