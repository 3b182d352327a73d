/* The `expect` key of a profile or host: reading it from the site file, and looking its values up. */
#pragma once

#include "base/node.h"
#include "inventory/site.h"

typedef enum {
#define KEY(name, ...) EXPECT_##name,
#define QUANTITY(name, ...) EXPECT_##name,
#include "inventory/site/expect_keys.def"
#undef KEY
#undef QUANTITY
} ExpectKey;

/* Each lends the key's value, and gives NULL or 0 when the host has no such key. */
json_t *expect_value(const Host *host, ExpectKey key);
gint64 expect_int(const Host *host, ExpectKey key);
double expect_quantity(const Host *host, ExpectKey key);
bool expect_flag(const Host *host, ExpectKey key, bool if_absent);

/* Whether the host has the group that the key is in, such as `gpus`, even an empty one. */
bool expect_has_group(const Host *host, ExpectKey key);

/* The entry of expect.pcie for this id, or NULL. */
const PcieExpect *expect_pcie(const Host *host, const char *id);

/* Whether each item of the list under this key is required. Other lists give the values that are allowed.
 * `group` is NULL for a key at the top. */
bool expect_lists_requirements(const char *group, const char *key);

void expect_read(Site *site, Problems *problems, const Node *node, Expect *expect);

/* Each key that `over` has replaces the same one. */
void expect_merge(Site *site, Expect *expect, const Expect *over);

/* The keys that choose a disk: serial, wwn, model and size. */
void disk_match_read(Problems *problems, const Node *node, DiskMatch *match);
