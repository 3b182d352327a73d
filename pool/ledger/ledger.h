/* The ledger: each host's record, findings and history. One thread uses it. Any number of processes may;
 * each changes only the hosts that it has locked. */
#pragma once

#include "inventory/site.h"
#include "pool/ledger/record.h"

typedef struct Ledger Ledger;

/* Refuses the ledger of a site of another name. Without `writable` it creates nothing. */
Ledger *ledger_open(const char *path, const Site *site, bool writable, GError **error);
/* Around many reads, which then see one moment and share one lock. */
void ledger_hold_view(Ledger *ledger, bool hold);

void ledger_close(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_close)

/* A fresh record for a host that it has never seen. After any failure, ledger_check is false. */
Record *ledger_load(Ledger *ledger, const char *host);
/* The same with only some of its bulky parts, for a reader. It must not be saved. */
Record *ledger_peek(Ledger *ledger, const char *host, RecordSection parts);
/* The reason of the host's drain as it is stored now, for g_free; NULL when it has none. */
char *ledger_stored_drain(Ledger *ledger, const char *host);
bool ledger_check(Ledger *ledger, GError **error);

/* The calls that change something go between these two. */
void ledger_begin(Ledger *ledger);
bool ledger_commit(Ledger *ledger, GError **error);

/* Makes sure that the host has a row, which its lock needs. */
void ledger_enrol(Ledger *ledger, const char *host);

/* Takes the host's lock until it is unlocked or the ledger is closed. False when another process has it. */
bool ledger_lock(Ledger *ledger, const char *host);
void ledger_unlock(Ledger *ledger, const char *host);
/* The other process that holds the host: its id, -1 when that is not visible from here, or 0 for none. */
int ledger_holder(Ledger *ledger, const char *host);

/* Says that this process holds its hosts only for a round of `watch`, so that others may as well wait. */
void ledger_mark_passing(Ledger *ledger);
bool ledger_holder_is_passing(Ledger *ledger, const char *host);

/* Adds to the history. `kind` is "state", "finding", "intent", "note", "drain", "replaced", "repair", or
 * "outage" for a repair that several hosts share. */
void ledger_add_event(Ledger *ledger, const char *host, const char *kind, const char *text);

/* Is told of each event as it is added. */
typedef void (*EventHook)(const char *host, const char *text, void *data);
void ledger_watch(Ledger *ledger, EventHook hook, void *data);

/* Stores the record, with an event for a change of state and for each finding that opens or closes. The
 * site's hooks get a message of the change of state. */
void ledger_save(Ledger *ledger, Record *record);

/* The host's last events, oldest first: {time, actor, kind, text}. Only `major` ones leave out intents and
 * notes. */
json_t *ledger_history(Ledger *ledger, const char *host, int limit, bool major);

/* The records, without bulk, of the hosts that have an open finding whose code fits the pattern. */
GPtrArray *ledger_with_finding(Ledger *ledger, const char *glob);

/* The site's hosts that are stored with a waiver which no longer holds. Every record is read with the waivers
 * as they are now, so it remains only to save these. */
GPtrArray *ledger_with_ended_waiver(Ledger *ledger);

/* Each host's `tally`, by name. */
json_t *ledger_tallies(Ledger *ledger);

/* The snapshot in which a host's checks last found a new fault. It is NULL when there is none. */
json_t *ledger_load_evidence(Ledger *ledger, const char *host);
void ledger_save_evidence(Ledger *ledger, const char *host, const json_t *evidence);

/* Stores the host's serial, UUID and MACs, and adds a finding for each other host of the site that was last
 * seen with one of them. */
void ledger_find_twins(Ledger *ledger, Record *record, GPtrArray *findings);
