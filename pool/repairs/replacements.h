/* Which parts of a host have been replaced: its board, a NIC, a drive or a GPU.
 *
 * record->parts has, for each source of facts, the serials or MACs that it last listed, each with its slot.
 * One that goes missing stays there until another appears, so a part may be out for days. */
#pragma once

#include "pool/ledger/record.h"

/* Compares what one source lists now, as ids to slots. An empty list says nothing. Appends a text to `news`,
 * which may be NULL, for each replacement. */
void replacements_see(Record *record, const char *source, const char *part, json_t *listed, GPtrArray *news);

/* The same for all that the record's hardware lists whole. */
void replacements_see_hardware(Record *record, GPtrArray *news);

/* Each has `part`, `slot`, `old`, `new` and `time`. It is `pending` until the host has passed its checks with
 * it. */
char *replacement_text(const json_t *replacement);
bool replacement_is_pending(const json_t *replacement);
void replacements_settle(Record *record);

/* The pending one, made under the present system, whose "part", "old" or "new" is this; or NULL. */
const json_t *replacements_find(const Record *record, const char *key, const char *value);

/* For a result; NULL when there are none. */
json_t *replacements_describe(const Record *record);
