/* Compares what each host was installed with, which its record has as `installed`, with what the site file
 * would give it now. The result is never stored, so it always follows the present site file.
 *
 * An image is known by its checksum. Taking that reads the whole file, so it is done only by
 * drift_read_images, and only once for each time that the file is written. Until then a file that has been
 * written since the install counts as a difference.
 *
 * What is not known is no difference: a host that was adopted, or installed by release 0.1.0, is never
 * outdated, and nor is one that is retired. The functions that take a host may be called from any thread. */
#pragma once

#include "pool/ledger/ledger.h"
#include "provision/system/image.h"

typedef struct Drift Drift;

/* `ledger` may be NULL. */
Drift *drift_new(const Site *site, Ledger *ledger);
void drift_free(Drift *drift);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Drift, drift_free)

/* Takes the checksums that are needed to judge these hosts. With `keeps`, the ledger has them for later
 * commands. It fails when a host's image or user-data cannot be had, but still reads those of the others. */
bool drift_read_images(Drift *drift, const GPtrArray *hosts, bool keeps, GError **error);

/* Call it before drift_describe. */
bool drift_prepare_installs(Drift *drift, GError **error);

/* What to record of an install that begins now. `image` is NULL for an install by MAAS. */
char *drift_describe(const Drift *drift, const Host *host, const Image *image);

/* How a system that is described so differs from the host's profile, or NULL. The text is lent. */
const char *drift_difference(Drift *drift, const Host *host, const char *installed);

/* Whether the host has a system, and it differs. */
bool drift_is_outdated(Drift *drift, const Host *host, const Record *record);
/* Adds `install.outdated` if so. */
void drift_judge(Drift *drift, const Host *host, const Record *record, GPtrArray *findings);

/* Whether it has a system of which too little is on record to say that it is current. */
bool drift_is_unknown(Drift *drift, const Host *host, const Record *record);

/* Whether a reinstall has given up the host's old system, and has yet to bring up a new one. */
bool drift_is_half_reinstalled(const Record *record);

/* {image} or {series}, for a result; NULL when it is not on record. */
json_t *drift_show(const Record *record);
