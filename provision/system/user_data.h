/* A host's whole cloud-init user-data: the template, then its profile's `setup`, then the site's own
 * cloud-config. */
#pragma once

#include "inventory/site.h"
#include "pool/ledger/record.h"

/* The values that every per-host template may use. `keys` are the authorized ones, and may be NULL. */
json_t *user_data_values(const Site *site, const Host *host, const char *const *keys, const char *install_id,
                         const char *boot_mac);

/* Adds those of the host's link, for the NoCloud seed. `macs` are its ports', as link_macs gives them. */
void user_data_add_link(json_t *values, const Host *host, const char *const *macs);

/* Both, for no install in particular: the id is "sample", and the MAC is made up. */
json_t *user_data_sample_values(const Site *site, const Host *host, const char *const *keys);

/* `values` are those of user_data_values, and it adds to them. `operation`, which may be NULL, holds any
 * consent to erase the data disks. */
char *user_data_render(const Site *site, const Host *host, json_t *values, const Operation *operation,
                       GError **error);
