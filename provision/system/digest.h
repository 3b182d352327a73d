/* A digest of the user-data that the site file gives a host, by which a later change to it can be told.
 *
 * It leaves out what an install has of its own (its id, its MAC and its consent), the authorized SSH keys,
 * which are changed in place, and the host's name and address, so that renaming a host is no reason to erase
 * it. Comments and the order of keys do not count either. */
#pragma once

#include "inventory/site.h"

/* An object with a digest for each top-level key of the cloud-config. They are made with `key`, since
 * user-data may hold secrets; see pool/ledger/digest_key.h. */
json_t *digest_user_data(const Site *site, const Host *host, const char *key, GError **error);

/* Hosts with the same text have the same digest. It holds only while the site is loaded. */
char *digest_group_of(const Host *host);

/* Whether both are there and were made with the same key. */
bool digest_is_comparable(const json_t *one, const json_t *other);

/* The cloud-config's keys in which two such digests differ, as a list to read; NULL when there are none. */
char *digest_compare(const json_t *one, const json_t *other);
