/* The installer that drives an existing MAAS. */
#pragma once

#include "pool/ledger/ledger.h"
#include "provision/install/install.h"
#include "provision/maas/events.h"

typedef struct {
    Installer installer;
    Run *run;

    /* Set by maas_connect. */
    GMutex connecting;
    bool has_connected;
    MaasClient *client;
    GError *no_client; /* why there is none, as when the key cannot be had */
    char *username;    /* whose key we hold; NULL when MAAS could not be asked */

    /* Set only by a run that installs. */
    MaasEvents *events;
    json_t *subnets;
    char *version; /* NULL when MAAS does not say */

    gint missed_a_host; /* There was no client to update a host's pool and tags with. */
} Maas;

Installer *maas_new(Run *run);

/* Reads the key and asks whose it is, the first time that MAAS is needed. A MAAS that cannot be reached is no
 * error here, but every later call fails at once. Any thread may call it. */
bool maas_connect(Maas *maas, GError **error);

/* MAAS's subnet that holds the host's address, or NULL. */
const json_t *maas_subnet_of(const Maas *maas, const Host *host);

/* ownership.c: stops the task when MAAS holds its machine for anyone or anything else. */
Outcome ownership_check(Task *task);
Outcome ownership_judge(Task *task, const json_t *machine);
/* Each deployment has a result set of its own, whose id tells the one that the operator agreed to erase. */
char *ownership_deployment(const json_t *machine);
/* Whether MAAS has finished a deployment since this install's began. */
Outcome ownership_was_deployed(Task *task, bool *deployed);
Outcome ownership_settle_release(Task *task);
bool ownership_may_answer(Task *task);
Outcome ownership_find_failed_installer(Task *task, bool *was_left);

/* bmc_login.c */
extern const Step maas_bmc_login_step;
Outcome bmc_login_check_change(Task *task);

/* known_as.c */
/* Whether this name in MAAS is that of another host of the site. */
bool known_as_other_host(const Task *task, const char *hostname);
Outcome known_as_check(Task *task, const Hardware *hardware, bool is_new);

/* enlist.c, commission.c, prepare.c and deploy.c */
extern const Step maas_enlist_step, maas_commission_step, maas_inspect_step, maas_scripts_step,
    maas_prepare_step, maas_deploy_step;
/* `port` is one of the kept machine's. */
Outcome enlist_change_mac(Task *task, json_t *port, const char *mac);
/* Gives a deployed machine its host's present MACs and BMC login. */
Outcome enlist_restore(Task *task, const json_t *machine);
/* Whether a deployment would write no disk of the machine but those that this install may write. */
bool prepare_still_holds(Task *task, const json_t *machine);

/* retire.c: the first refuses, with the host still in service, what the second would refuse. */
extern const Step maas_check_release_step, maas_release_step;

/* takeover.c: ends any commissioning, then deletes a machine that the install made, or restores one that it
 * took over. Safe to repeat, also after an interruption. */
Outcome enlist_put_back(Task *task);

/* sync_pool.c: a usable host is in the configured pool; any other is outside it, tagged with what stops it.
 */
extern const Step maas_leave_pool_step, maas_withdraw_step, maas_sync_step, maas_restore_step;
bool sync_is_behind(const Record *record);
Outcome sync_recall_drain(Task *task);
