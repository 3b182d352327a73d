/* What hosts are compared with their peers by. Most hosts are alike, so the ledger stores each distinct set
 * of these facts once, and a host's row points at its set. That is the only copy, so it is never stale.
 *
 * A set is {"traits", "firmware", "kind"}. Throughputs differ on every host, so a set has null in the place
 * of each, and the host's row has its own figures, in the order of those nulls. */
#pragma once

#include "pool/ledger/ledger.h"

/* The set of a record that need not be stored. Its figures are appended to the array of doubles. */
json_t *peer_set_of(const Record *record, GArray *figures);

/* Hosts that share a set are given the same object. */
typedef void (*PeerVisitor)(const Host *host, json_t *set, const GArray *figures, void *data);

/* Visits each host of the site that has any such facts. */
void peer_sets_visit(Ledger *ledger, PeerVisitor visit, void *data);
