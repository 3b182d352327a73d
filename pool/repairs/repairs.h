/* The ledger's repairs. Each has a number, and is open for as long as its cause is among the items of
 * pool/repairs/group.h. */
#pragma once

#include "pool/ledger/subjects.h"

/* The name of what an item is about, for g_free: a host, a link, a switch, or a group such as "rack r1". */
char *repairs_subject(const json_t *item, SubjectKind *kind);

/* Gives the items that are on record their `id` and `opened`. */
void repairs_recall(Ledger *ledger, json_t *items);

/* Within a transaction: opens and closes repairs to match the items, and tells the hosts' histories and the
 * hooks. An item is left alone while another run holds one of its hosts, since that run may know more by its
 * end. */
void repairs_store(Ledger *ledger, json_t *items);

/* How many repairs there have been, `open` and `closed`, by the code of their first finding. */
json_t *repairs_tally(Ledger *ledger);
