/* How steps reach a host's BMC and its SSH server. Identity is checked on every contact. */
#pragma once

#include "provision/engine/task.h"
#include "validate/snapshot.h"

/* The task's connection, which lasts until the scheduler makes the task wait. */
Bmc *connection_bmc(Task *task);
void connection_hang_up(Task *task);

/* A connection that takes any certificate. */
Bmc *connection_bmc_unpinned(Task *task);

/* Whether the BMC may still have a factory password that is not bmc.password. */
bool connection_has_two_passwords(const Task *task);
const char *connection_password(const Task *task);

/* Stops the task, before any password is sent, when the BMC has no address, has refused the login in this
 * run, or shows that it is another host's. */
Outcome connection_check_service_root(Task *task);

/* The System, read afresh from the BMC and machine that the ledger knows; the first contact binds them.
 * On NULL, return *outcome. */
json_t *connection_system(Task *task, Outcome *outcome);

/* Waits out what may pass, and turns the rest into a finding. */
Outcome connection_bmc_failed(Task *task, const GError *error);

/* Stops the task when the site file names another serial than this hardware's. */
Outcome connection_check_serial(Task *task, const Hardware *hardware);

Ssh *connection_ssh(Task *task, int port, GError **error);
bool connection_login(Task *task, Ssh *ssh, GError **error);

/* Stops the task when the ledger holds another key. It binds none. */
Outcome connection_check_key(Task *task, const Ssh *ssh);

/* Stops the task when a system's SMBIOS values are not those of the machine behind its BMC. */
Outcome connection_check_machine(Task *task, const Snapshot *snapshot);

Outcome connection_ssh_failed(Task *task, const GError *error);
