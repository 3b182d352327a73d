/* A task is one host's part in a run; a step is one thing to get done for it.
 *
 * A step reads, compares, changes, and reads back. It is short, blocking and safe to repeat. While it runs,
 * its worker thread owns the task and the record; between steps the scheduler does. */
#pragma once

#include "base/ssh.h"
#include "pool/ledger/machines.h"
#include "redfish/inventory/facts.h"

typedef struct Task Task;
typedef struct Installer Installer;

typedef enum {
    OUTCOME_DONE,   /* go on to the next step */
    OUTCOME_WAIT,   /* call this step again later */
    OUTCOME_INTENT, /* commit the record and the intent, then call this step again */
    OUTCOME_STOP,   /* findings end the task */
} Outcome;

typedef struct {
    const char *name;
    Outcome (*run)(Task *task);
    bool installs;             /* skipped unless the host is being installed; needs an install slot */
    const char *const *judges; /* the checks whose open findings it replaces with its own when it is done */
} Step;

#define STEPS(...) ((const Step *const[]){__VA_ARGS__, NULL})

/* What the operator asked for. Read-only during a run. */
typedef struct {
    const Site *site;
    const char *ledger_path;
    bool dry; /* takes no lock, and stores nothing */
    bool may_install;
    bool reboot, reprovision, erase_existing, erase_data, graceful, hard, remove_failed, clear_jobs;
    bool named;          /* the command line names its hosts */
    bool writes;         /* it may change a machine, so it needs all that the identity gate asks */
    bool replaced;       /* accepts new parts */
    bool trusts;         /* accepts a new identity, and changes nothing else */
    bool spares_drained; /* leaves drained hosts alone */
    bool resumes;        /* a host that passes is drained no longer */
    bool lights;         /* the LED goes on, not off */
    int clean_rounds;    /* for `watch`: how many in a row let a host back in */
    const char *drain;   /* the reason */
    bool load;           /* a burn-in, whatever the profile requires */
    const char *const *erase_disks;
    const char *const *states; /* a host in any other, once it is locked, is left out; may be NULL */
    bool (*takes)(const Record *record); /* likewise */
    FactParts parts;
    const char *const *only_checks;
    const char *save_to, *judge_from, *record_to;
    const struct FabricVerdict *fabric;

    /* Set by the run. */
    SshKey *ssh_key;
    Jump *jump;
    char **authorized_keys;
    Installer *installer;
    struct Census *census;   /* NULL unless hosts may be probed */
    GAsyncQueue *wakeups;    /* any thread may push a task here to end its wait early */
    GAsyncQueue *processors; /* a token for each; see task_take_processor */
    Machines *machines;
    gint cancelled;
    gint aborts_calls;  /* from the interruption until the steps that it met have ended */
    gint ledger_failed; /* so no intent can be stored */
} Job;

typedef struct {
    double since, asked_at; /* 0 until the BMC is first asked */
    char *refusal;
    bool was_off, armed, restarted; /* the parts of a restart */
} PowerChange;

/* Our last write of the boot override; see provision/steps/override.h. */
typedef struct {
    bool sent;       /* one that arms it, and has yet to read back */
    int clearings;   /* the ways that have been tried */
    double shows_by; /* until then it may still take effect */
} Arming;

/* What this run has seen of the host's boots, and done to them; see provision/steps/boots.h. */
typedef struct {
    double stamp, stamp_before; /* the BMC's time of the last start: now, and before ours */
    bool begun;                 /* it has asked for a start */
    bool starting;              /* and has not seen the host on since */
    bool was_stopped;           /* it has asked for a shutdown, or cut the power */
    bool owes_power;            /* that was the first half of a restart */
    double off_by;              /* until then that shutdown may still end */
} Boot;

/* The BIOS changes that a step has made. */
typedef struct {
    bool checked, deleted, sent, queued;
    double asked_at;
} Staging;

/* Which of a BMC's two passwords is in use. */
typedef struct {
    bool on_initial, tried_both;
} Login;

struct Task {
    Job *job;
    const Host *host;
    Record *record;
    json_t *report;             /* more keys for this host in the command's result */
    GPtrArray *report_findings; /* more findings, which are not the ledger's business */

    /* What a step hands to the scheduler. */
    GPtrArray *found; /* findings */
    json_t *events;   /* {kind, text}, for the history */
    json_t *evidence; /* the snapshot that shows a new fault; may be NULL */
    char *intent, *waiting;
    bool intent_powers_on, granted;
    bool intent_is_blind; /* the BMC shows no machine until this change is made, so the gate cannot compare
                             one */
    double delay;

    /* Begun anew for each step. */
    double step_since;
    int tries, login_retries;
    PowerChange power;
    Staging staging;

    /* What steps pass on to later ones. */
    bool installing;        /* the host needs an install */
    bool claimed;           /* it was found free to install, in this run */
    bool os_answered;       /* a system was running then, which deserves a clean shutdown */
    bool needs_restart;     /* BIOS changes wait for one */
    bool bios_confirmed;    /* its settings were read back as wanted after the network boot */
    bool just_started;      /* it powered on in this run, so silence may be POST */
    bool installer_at_work; /* on this install, since an earlier run; so the BMC is left alone */
    char *deployment;       /* the installer's own id for the system that the claim found, if it has one */
    bool loaded;            /* a burn-in has ended, and is yet to be judged */
    bool has_dcgm;          /* as the host last said to the burn-in */
    bool mirrored, timed;   /* in this run */
    bool giving_up, interrupted;
    bool busy;                                 /* another run holds the host */
    bool spared;                               /* the job leaves it alone */
    bool was_stopped, was_usable, was_drained; /* when the run began */
    bool needs_bmc;
    bool consent_settled, consent_withdrawn; /* by `undo` */
    char *stored_drain;
    Arming arming;
    Boot boot;

    /* For the identity gate. */
    bool identified;
    bool bmc_verified; /* its machine is the one on record */
    bool os_is_silent; /* nothing answered at its address a moment ago */
    const KnownMachine
        *former_self; /* a dropped host that has the machine which it was bound to in this run */
    char *shown_as;   /* the service tag in the question; may be NULL */
    bool shown_on;

    void *installer_state;
    GDestroyNotify free_installer_state;

    Ssh *ssh; /* logged in, and left by one step for the next */
    Bmc *bmc;
    BmcMemory bmc_memory;
    const char *initial_password; /* NULL unless it may be needed */
    Login login;
    bool service_root_checked;
    bool bmc_answered; /* at any time in this run */
    char *bmc_refused; /* likewise, its refusal of the login; may be NULL */
    bool bmc_failed;   /* in this call of the step */
    double bmc_failing_since, bmc_quiet_until;
};

/* Takes the record. */
Task *task_new(Job *job, const Host *host, Record *record);
void task_free(Task *task);
/* After its last step: frees what could be read again. */
void task_rest(Task *task);
void task_begin_step(Task *task);
/* Allows another restart within the step. */
void task_reset_power(Task *task);

/* Adds to the time that this run has spent on steps of this name, and puts that on record. */
void task_add_duration(Task *task, const char *step, double seconds);

/* Around work that only computes. More threads than processors would end no sooner, and all hold their memory
 * at once. */
void task_take_processor(Task *task);
void task_leave_processor(Task *task);

/* Whether the step has gone on for longer than this. */
bool task_overdue(const Task *task, double seconds);

void task_note(Task *task, const char *format, ...) G_GNUC_PRINTF(2, 3);

void task_add_event(Task *task, const char *kind, const char *text);

/* Records the replacements that the hardware shows or, with a `source`, that these parts do; see
 * pool/repairs/replacements.h. */
void task_see_parts(Task *task, const char *source, const char *part, json_t *listed);

/* Looks again after a pause that grows with the wait, from `least` to ten times that. */
Outcome task_wait(Task *task, double least, const char *for_what);

Outcome task_stop(Task *task, Code code, const char *subject, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Ends the task and leaves the host alone. The finding is for this run's result only. */
Outcome task_spare(Task *task, Code code, const char *subject, const char *message);

void task_drain(Task *task, const char *reason);

/* True when this very intent has just been committed, so the change may be made. Otherwise return
 * OUTCOME_INTENT. Set the record as it must be after a crash before asking. */
bool task_intend(Task *task, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The port that it boots from; NULL when there is doubt. */
const Nic *task_boot_port(const Task *task);

/* A host that is about to lose power or its disk leaves the pool first. */
void task_leave_pool(Task *task);
