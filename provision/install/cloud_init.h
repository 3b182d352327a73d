/* What cloud-init is given for a host. Both installers use the same user-data. */
#pragma once

#include "provision/options.h"

/* Reads the authorized keys into `shared`, and tries the templates on one host of each profile. */
bool cloud_init_prepare(Shared *shared, const GPtrArray *hosts, GError **error);

/* The user-data that an install would be given, with the id "sample", and ssh.key if that can be read. */
char *cloud_init_preview(const Site *site, const Host *host, GError **error);

/* user_data_values, with the run's authorized keys. */
json_t *cloud_init_values(const Shared *shared, const Host *host, const char *install_id,
                          const char *boot_mac);

/* The errors in cloud-init's result.json that count against the host. MAAS gives snapd a proxy whether or not
 * the image has snapd, so that one failure is left out of a system that it has deployed. */
json_t *cloud_init_errors(const json_t *result, bool deployed_by_maas);
