/* The ledger: each host's record, findings and history. One thread uses it. Any number of processes may;
 * each changes only the hosts that it has locked, except to drain one or to open or close a repair by hand.
 */
#pragma once

#include "inventory/site.h"
#include "pool/ledger/record.h"

typedef struct Ledger Ledger;

/* Refuses, untouched, another site's ledger and a format that it does not know. With `writable` it first
 * looks through the whole file for damage, and migrates an older format. Without, it creates no ledger, and
 * reads an older format through a migrated temporary copy. */
Ledger *ledger_open(const char *path, const Site *site, bool writable, GError **error);
/* The same without the look for damage, for a process that has already opened this file to write. */
Ledger *ledger_reopen(const char *path, const Site *site, bool writable, GError **error);
/* Reads between a call with true and one with false all see the same moment, and are faster. Calls may nest.
 */
void ledger_hold_view(Ledger *ledger, bool hold);

void ledger_close(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_close)

/* A host that the ledger has never seen gets a fresh record. After any failure, ledger_check is false. */
Record *ledger_load(Ledger *ledger, const char *host);
/* The same with only some of its sections, for a reader. It must not be saved. */
Record *ledger_peek(Ledger *ledger, const char *host, RecordSection parts);
/* The list of the host's drains as it is stored now. */
json_t *ledger_stored_drains(Ledger *ledger, const char *host);
/* Gives the record just the repairs opened by hand that are stored now. True if that changes it. */
bool ledger_take_hand_repairs(Ledger *ledger, Record *record);
bool ledger_check(Ledger *ledger, GError **error);

/* The calls that change something go between these two. */
void ledger_begin(Ledger *ledger);
bool ledger_commit(Ledger *ledger, GError **error);

/* Makes sure that the host has a row, which its lock needs. */
void ledger_enrol(Ledger *ledger, const char *host);

/* Takes the host's lock until it is unlocked or the ledger is closed. False when another process has it, or
 * the host has lost its row. */
bool ledger_lock(Ledger *ledger, const char *host);
void ledger_unlock(Ledger *ledger, const char *host);
bool ledger_is_locked(Ledger *ledger, const char *host);

/* Takes or gives up the lock of the InfiniBand fabric as a whole. False when another process has it. */
bool ledger_lock_fabric(Ledger *ledger, bool take);

/* A run that installs may queue a host for hours without locking it. It marks the host meanwhile, so that no
 * other such run takes it. A mark dies with its process, as a lock does. False when another process has
 * marked it. */
bool ledger_mark_queued(Ledger *ledger, const char *host);
void ledger_unmark_queued(Ledger *ledger, const char *host);

/* The other process that has locked the host, or else marked it: its id, -1 when that is not visible from
 * here, or 0 for none. */
int ledger_holder(Ledger *ledger, const char *host);
/* The same for any lock at all. */
int ledger_any_holder(const Ledger *ledger);

/* Says that this process holds each host only for a moment, so that others may as well wait. */
void ledger_mark_passing(Ledger *ledger);
bool ledger_holder_is_passing(Ledger *ledger, const char *host);
/* Whether another process has locked the host, and is not passing. */
bool ledger_is_held_for_long(Ledger *ledger, const char *host);

/* Adds a plain event to the host's history: `kind` is "intent", "note", "drain" or "replaced". The kinds that
 * have fields of their own are in subjects.h. */
void ledger_add_event(Ledger *ledger, const char *host, const char *kind, const char *text);

/* Is told of each host's events as they are added, and of a group test's progress, which has no host. */
typedef void (*EventHook)(const char *host, const char *text, void *data);
void ledger_watch(Ledger *ledger, EventHook hook, void *data);

/* Stores the record, with an event for a change of state and for each finding that opens or closes. The
 * site's hooks get a message of the change of state. */
void ledger_save(Ledger *ledger, Record *record);

/* The host's last events, oldest first: {time, actor, kind, text}. With `major`, intents and notes
 * are left out. */
json_t *ledger_history(Ledger *ledger, const char *host, int limit, bool major);

/* The records, as SECTION_COLUMNS, of the hosts that have an open finding whose code fits the pattern. */
GPtrArray *ledger_with_finding(Ledger *ledger, const char *glob);

/* The site's hosts that are stored with a waiver which no longer holds. Loading a record applies the
 * waivers as they are now, so the caller need only load and save each. */
GPtrArray *ledger_with_ended_waiver(Ledger *ledger);

/* The site's hosts of which the scheduler may not know that they have left the pool, returned or been
 * renamed. */
GPtrArray *ledger_untold(Ledger *ledger);

/* Each host's `tally`, by name. */
json_t *ledger_tallies(Ledger *ledger);

/* The snapshot in which a host's checks last found a new fault. It is NULL when there is none. */
json_t *ledger_load_evidence(Ledger *ledger, const char *host);
void ledger_save_evidence(Ledger *ledger, const char *host, const json_t *evidence);

/* Stores the host's serial, UUID and MACs, and adds a finding for each other host of the site that was last
 * seen with one of them. */
void ledger_find_twins(Ledger *ledger, Record *record, GPtrArray *findings);
