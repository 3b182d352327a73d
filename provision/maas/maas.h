/* The installer that drives an existing MAAS. */
#pragma once

#include "pool/ledger/ledger.h"
#include "provision/install/consent.h"
#include "provision/maas/events.h"

typedef struct {
    Installer installer;
    MaasClient *client;
    MaasEvents *watch; /* NULL unless this run installs */
    char *username;    /* whose key we hold; NULL when MAAS could not be asked */
    json_t *subnets;
    bool erases_on_release; /* when the run began; see erasing.h */
} Maas;

/* With hosts to install, it first checks the key, their series and their subnets. With none, it only mirrors,
 * and a MAAS that cannot be reached is no error here. */
Installer *maas_start(Job *job, const GPtrArray *hosts, GError **error);

/* MAAS's subnet that holds the host's address, or NULL. */
const json_t *maas_subnet_of(const Maas *maas, const Host *host);

/* holding.c: stops the task when MAAS holds its machine for anyone or anything else. */
Outcome ownership_check(Task *task);
Outcome ownership_judge(Task *task, const json_t *machine);
/* Each deployment has a result set of its own, whose id tells the one that the operator agreed to erase. */
char *ownership_deployment(const json_t *machine);
/* Whether MAAS has finished a deployment since this install's began. */
Outcome ownership_was_deployed(Task *task, bool *deployed);
Outcome ownership_settle_release(Task *task);

/* known_as.c */
Outcome known_as_check(Task *task, const Hardware *hardware, bool is_new);

/* step_enlist.c, step_commission.c, step_prepare.c and step_deploy.c */
extern const Step maas_enlist_step, maas_commission_step, maas_inspect_step, maas_scripts_step,
    maas_prepare_step, maas_deploy_step;
Outcome enlist_release(Task *task, const json_t *machine);
/* Gives a deployed machine its host's present MACs and BMC login. */
Outcome enlist_restore(Task *task, const json_t *machine);
/* Whether a deployment would write no disk of the machine but those that this install may write. */
bool prepare_still_holds(Task *task, const json_t *machine);

/* takeover.c: ends any commissioning, then deletes a machine that the install made, or restores one that it
 * took over. Safe to repeat, also after an interruption. */
Outcome enlist_put_back(Task *task);

/* mirror.c: a usable host is in the configured pool; any other is outside it, tagged with what stops it. */
Outcome mirror_host(Task *task);
bool mirror_is_behind(const Record *record);
Outcome mirror_recall_drain(Task *task);
/* After a run, for the hosts that still need it. Returns an alarm, or NULL. */
char *mirror_after_run(Job *job, Ledger *ledger, const GPtrArray *tasks);
