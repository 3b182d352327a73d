/* A host's drains, as a JSON list with the oldest first. Each has an `owner`, a `reason` and, where it is
 * known, a `time`. The owner and the reason together tell one drain from another.
 *
 * Anyone may end the drains of a host that only one person has drained. Once a second owner joins, each drain
 * is marked `stacked` for good, and then only its owner, or someone who names that owner, ends it. */
#pragma once

#include "base/json.h"

#define DRAIN_OWNER_UNKNOWN "unknown"

/* `time` is 0 when it is not known. */
json_t *drain_new(const char *owner, const char *reason, double time);

bool drain_list_has(const json_t *list, const json_t *drain);

/* Both give a new list. `drains` is a list too. */
json_t *drain_list_with(const json_t *list, const json_t *drains);
json_t *drain_list_without(const json_t *list, const json_t *drains);

/* The drains that a resume by `actor` ends. `owners` and `reason`, which may be NULL, are what it names. */
json_t *drain_list_choose(const json_t *list, const char *actor, const char *const *owners,
                          const char *reason);

/* One text for them all: the reason of a single drain, or each reason with its owner. NULL for none. */
char *drain_list_sum_up(const json_t *list);

/* As results and hooks show them. */
json_t *drain_list_describe(const json_t *list);

/* As in "fan noise (alice, 2026-01-31T08:00:00Z)". */
char *drain_to_text(const json_t *drain);
