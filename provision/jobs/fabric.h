/* Reads the InfiniBand fabric, judges it, and tells the ledger. */
#pragma once

#include "provision/jobs/job.h"
#include "validate/fabric/judge.h"

/* All that one reading has gathered. It owns what it points to, any of which may be NULL. */
typedef struct {
    Snapshot *snapshot;
    char *trouble; /* why there is none */
    bool is_live;
    EventLog *events;
    char *events_trouble; /* likewise */
    json_t *unhealthy;    /* see validate/fabric/disabled.h */
} FabricInput;

void fabric_input_clear(FabricInput *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FabricInput, fabric_input_clear)

/* Lets one process at a time read and store the fabric, or change it. It waits for the others, and the lock
 * lasts until the ledger is closed, or ledger_lock_fabric gives it up. */
bool fabric_lock(Ledger *ledger, double patience, GError **error);
#define FABRIC_PATIENCE_SECONDS 1200.0

/* Sets *host to the one of this name, or else to the site's choice. NULL stands for this machine. */
bool fabric_choose_host(const Site *site, const char *name, Host **host, GError **error);

/* Runs infiniband-diags on this host over SSH or, for NULL, here. */
Snapshot *fabric_read(const Site *site, Ledger *ledger, Host *host, GError **error);

typedef enum { READS_ALL, READS_LINKS, READS_NOTHING } FabricReads;

/* The same with only some of the sections of templates/probe/fabric.sh, and with `more` after that script. */
Snapshot *fabric_run(const Site *site, Ledger *ledger, Host *host, FabricReads reads, const char *more,
                     GError **error);

/* To any events of the input it adds those that the ledger has kept. */
FabricVerdict *fabric_assess(const Site *site, Ledger *ledger, const FabricInput *input, GError **error);

/* Within a transaction: notes that these hosts, switches or ports have just been worked on. Work on a cable
 * drops its link and counts errors, which neither the next reading nor UFM's events may hold against it. */
void fabric_note_mended(Ledger *ledger, const json_t *names);

/* Keeps the reading and its faults, and gives the hosts their findings, unless the job is dry. Adds to the
 * verdict's result the `hosts` that have any, and any `alarms`. */
bool fabric_apply(Job *job, const Site *site, Ledger *ledger, FabricVerdict *verdict,
                  const Observer *observer, GError **error);
