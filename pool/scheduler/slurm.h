/* What slurm.c and slurm_loans.c share. */
#pragma once

#include "base/net/jump.h"
#include "pool/scheduler/kind.h"

typedef struct {
    const Site *site;
    Jump *login; /* NULL when the programs run here */

    GMutex mutex;  /* guards what follows, and is held while a loan is ended */
    json_t *loans; /* maps each to its nodes, as they were last read; may be NULL */
    double loans_read_at;
} Slurm;

/* What the program printed. A failure whose output has `harmless` in it, which may be NULL, is none. */
char *slurm_run(Slurm *slurm, const char *name, const char *const *argv, const char *harmless,
                GError **error);

/* One node, or all for NULL. Beside the keys that kind.h names, `down` says that a DOWN of Slurm's own is all
 * that holds the node. `busy`, `held` and `silent` are true or false. */
json_t *slurm_read_nodes(Slurm *slurm, const char *name, GError **error);

/* `host` may be a range, and `reason` may be NULL. */
bool slurm_update(Slurm *slurm, const char *host, const char *state, const char *reason, GError **error);

/* Ends any loan that has this host; with `if_unused`, only if its nodes are all held. */
bool slurm_end_loan_of(Slurm *slurm, const char *host, bool if_unused, GError **error);

bool slurm_lend(void *self, const char *loan, const char *const *hosts, const char *user, GError **error);
json_t *slurm_clear_loan(void *self, const char *loan, const char *const *hosts, GError **error);
bool slurm_end_loan(void *self, const char *loan, GError **error);
