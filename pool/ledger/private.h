/* What the ledger's own files share. */
#pragma once

#include "pool/ledger/database.h"
#include "pool/ledger/ledger.h"
#include "pool/ledger/subjects.h"

/* Each lock is one byte of the file LEDGER-locks. A host's is at its row id, and the others are beyond. */
#define QUEUE_LOCKS (1LL << 38)   /* plus a host's row id */
#define ROLLOUT_LOCKS (1LL << 37) /* plus a row id of `rollouts` */
#define SUBJECT_LOCKS (1LL << 39) /* plus a row id of `subjects` */
#define PASSING_LOCKS (1LL << 40) /* plus a process id */
#define HOOK_LOCKS (1LL << 41)    /* plus the hash of a hook's name */
#define FABRIC_LOCK (1LL << 36)

struct Ledger {
    Database *database;
    const Site *site;
    char *path;
    int locks; /* the descriptor of LEDGER-locks */
    /* Renames that a reader sees and does not store. */
    GHashTable *renamed;   /* row ids by lower-case name; 0 for a name that has lost its row */
    GHashTable *new_names; /* names by row id */
    EventHook hook;
    void *hook_data;
};

/* ledger.c */

/* 0 for a host that has no row. */
gint64 ledger_host_id(Ledger *ledger, const char *host);
/* The name that a row of `hosts` has for this reader, or NULL if another row has taken it. */
const char *ledger_row_name(const Ledger *ledger, gint64 id, const char *stored_name);
Record *ledger_load_row(Ledger *ledger, gint64 id, const char *name, RecordSection parts);

/* format.c */

#define LEDGER_FORMAT 4

/* The file's format, which is 0 while it is empty; or -1 when this program cannot open it. */
int format_read(Ledger *ledger, GError **error);
/* Makes the tables of an empty file, or migrates those of the format before; all or nothing. */
bool format_update(Ledger *ledger, bool is_copy, GError **error);

/* subjects.c */

/* A subject's row. One id is set, or neither if the ledger has no such row. */
typedef struct {
    gint64 host, subject;
} SubjectRow;

SubjectRow subject_find(Ledger *ledger, Subject subject);
SubjectKind subject_kind_from_name(const char *name);
/* Takes a lock, or gives it up. Any thread may call it. */
bool ledger_lock_byte(const Ledger *ledger, gint64 byte, bool take);
/* As ledger_holder, for one byte and for a row of `hosts`. */
int ledger_byte_holder(const Ledger *ledger, gint64 byte);
int ledger_row_holder(const Ledger *ledger, gint64 id);

/* findings.c */

/* The open findings of a host. Saving adds an event for each that opens or closes. */
GPtrArray *findings_load(Ledger *ledger, gint64 host);
void findings_save(Ledger *ledger, const char *host, const GPtrArray *findings);

/* peer_sets.c */

/* Points the host's row at the set that has these facts, and deletes a set that no host has any more. */
void peer_sets_store(Ledger *ledger, gint64 host, json_t *traits, json_t *firmware, const char *kind);
/* Adds the host's "traits" and "hardware/firmware" to its details. */
void peer_sets_load(Ledger *ledger, gint64 host, json_t *details);
