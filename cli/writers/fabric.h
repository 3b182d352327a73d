/* The text of `fabric`, which `watch` and `repairs close` share. */
#pragma once

#include "cli/writers/output.h"

/* The `faults`, with what to do about them. */
void write_fabric_faults(const json_t *result);

/* The links under `disabled`, `enabled`, `would_disable` and `would_enable`. */
void write_link_changes(const json_t *result);

/* One such link, and how it is switched; for g_free. */
char *link_describe(const json_t *link);
