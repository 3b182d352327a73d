/* The report of `nvidia-smi -q -x`. */
#pragma once

#include "validate/snapshot.h"

#define SMI_FILE "nvidia-smi.xml"

/* Elements become keys, and leaves trimmed texts. "gpus" lists the GPUs, each with its PCI "address". The
 * clocks_throttle_reason and clocks_event_reason of all drivers are under "reasons", without their prefix.
 * Messages around the XML are passed over. The text may be NULL. */
json_t *smi_read(const Snapshot *snapshot, GError **error);

/* The number that a leaf begins with; -1 for N/A, and for one that is missing. */
gint64 smi_number(const json_t *object, const char *path);
