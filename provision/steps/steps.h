/* The steps that do not depend on the installer. */
#pragma once

#include "provision/steps/bios_stage.h"

/* step_password.c */
extern const Step password_step;
/* step_discover.c */
extern const Step discover_step, discover_optional_step, triage_step;
/* step_replaced.c */
extern const Step check_replaced_step, boot_entry_step;
/* step_drain.c */
extern const Step drain_step, recall_drain_step;
/* step_await_boot.c */
extern const Step await_boot_step;
/* step_locate.c */
extern const Step locate_step;
/* step_survey.c */
extern const Step post_for_inventory_step;
/* step_trust.c */
extern const Step trust_step;
/* step_plan.c */
extern const Step plan_step;
/* step_power.c */
extern const Step power_on_step, power_off_step, power_cycle_step, leave_off_step, wake_step;
/* step_check_root.c */
extern const Step check_root_step;
/* step_claim.c */
extern const Step clear_old_findings_step, claim_step;
/* step_bios.c */
extern const Step configure_step, confirm_bios_step, bios_drift_step;
/* step_first_boot.c */
extern const Step first_boot_step;
/* step_validate.c */
extern const Step validate_step, adopt_step, judge_saved_step, judge_burn_in_step, learn_step;
/* step_load.c: judge_burn_in_step must follow it. */
extern const Step burn_in_step;
/* step_undo.c: the scheduler runs this one when a task stops or is interrupted. */
extern const Step undo_step;
/* step_undo.c: settles what an interrupted run left, before a new one goes on. */
extern const Step take_up_step;
/* step_undo.c: tells an installer that mirrors the ledger. */
extern const Step mirror_step;

/* Parts of steps that others share. Each is a step in itself: go on only after OUTCOME_DONE, which is 0. */

/* Brings the machine to a power state, and reads it back. `gently` asks the OS first. */
Outcome power_reach(Task *task, bool on, bool gently);

/* Off, then on; with a `target`, into that one-time boot. Once done it stays done for the step. */
Outcome power_restart(Task *task, bool gently, const char *target);

/* Powers the host on, once a shutdown that this run asked for has ended. */
Outcome power_give_back(Task *task);

/* Whether a system may be running, which deserves a clean shutdown. */
bool power_may_run_system(const Task *task);

/* Whether `up` must leave the host off, going by what `discover` has just read. */
bool power_stays_off(const Task *task);

/* Reads these facts, and adds what the `bmc` check finds. */
Outcome discover_read(Task *task, FactParts parts, bool lenient);

/* Stores what that check now makes of the facts on record, as when the host has got its system. */
void discover_judge_again(Task *task);

/* Whether the host is kept out of the pool until it has had its first burn-in. */
bool load_is_owed(const Task *task);
/* Says so in the result of a run that will not give it one. */
void load_report_missing(Task *task);

/* Stops the task when the BMC cannot boot by the host's method. */
Outcome boot_check_method(Task *task);

/* Whether the host is free to install: it shows no use, and is off or ours to restart. Changes nothing. */
Outcome claim_check(Task *task);
bool claim_may_restart(const Task *task);

/* After task_stop, for a refusal that says nothing against the host. One that has a system and no open
 * install keeps its state, and the findings go only into this run's result. */
Outcome check_root_refuse(Task *task);

/* The port to boot from. On NULL the task has stopped. */
const Nic *claim_boot_port(Task *task);

/* Whether the system behind this connection came from the task's own install. */
bool first_boot_is_ours(Task *task, Ssh *ssh);
