/* The ledger's repairs. Each has a number, and is open for as long as its cause is among the items of
 * pool/repairs/group.h. */
#pragma once

#include "pool/ledger/subjects.h"

/* The name of what an item is about, for g_free: a host, a link, a switch, or a group such as "rack r1". */
char *repairs_subject(const json_t *item, SubjectKind *kind);

/* Whether someone opened one of its findings. */
bool repairs_is_by_hand(const json_t *item);

/* Gives the items that are on record their `id`, `opened` and any `notes`. */
void repairs_recall(Ledger *ledger, json_t *items);

/* Within a transaction: opens and closes repairs to match the items, and tells the hosts' histories and the
 * hooks. An item is left alone while another run holds one of its hosts, since that run may know more by its
 * end, unless it was opened by hand. */
void repairs_store(Ledger *ledger, json_t *items);

/* A stored item, with `closed` once it is; NULL when no repair has that number. */
json_t *repairs_load(Ledger *ledger, gint64 id);
/* All that have closed, by their numbers. */
json_t *repairs_load_closed(Ledger *ledger);

typedef enum { NOTE_PLAIN, NOTE_DID } NoteKind;

/* Within a transaction: adds a note to a stored repair, open or closed, and tells the histories and the
 * hooks. */
void repairs_add_note(Ledger *ledger, gint64 id, NoteKind kind, const char *text);

/* How many repairs there have been, `open` and `closed`, by the code of their first finding. */
json_t *repairs_tally(Ledger *ledger);
