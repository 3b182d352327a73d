/* What the ledger knows of one host. */
#pragma once

#include "inventory/finding.h"
#include "inventory/hardware.h"
#include "inventory/site.h"

/* How far a host has come. Its public state is this, or "faulted" while a finding stops it. */
typedef enum {
    STAGE_NEW,
    STAGE_DISCOVERED,
    STAGE_CONFIGURED,
    STAGE_INSTALLING,
    STAGE_INSTALLED,
    STAGE_USABLE
} Stage;

#define STATE_NAMES                                                                                          \
    "new", "discovered", "configured", "installing", "installed", "usable", "faulted", "drained"

typedef enum {
    PHASE_PREPARING, /* the disk is untouched */
    PHASE_WRITING,   /* the write may have begun */
    PHASE_WRITTEN,   /* the disk holds the whole system, which has yet to come up */
} Phase;

#define PASSWORD_FACTORY "factory"
#define PASSWORD_CHANGING "changing"
#define PASSWORD_OURS "ours"

/* An install that has begun and not ended. Each field is committed before the change that it announces. */
typedef struct {
    char *id; /* also on the disk, and cloud-init's instance id */
    Phase phase;
    char **old_roots; /* the root disks on record when a reprovision began; may be NULL */
    json_t
        *maas_before; /* what MAAS said of a machine that was taken over, to put it back; holds no secret */
    bool had_os;      /* the host had a system when the install began */
    bool releasing;   /* MAAS may have been asked to release it */
    char *boot_mac;   /* the port that was chosen by its link, which may come and go */
    bool found_on;    /* the power state to go back to */
    bool started;     /* we have cut or given power, so we may do so again */
    bool armed;       /* a boot override of ours may be set */
    json_t *bios_before;
    bool booted;       /* the host has been network-booted for MAAS's present operation */
    bool created;      /* its machine in MAAS is of our making */
    gint64 maas_event; /* MAAS's newest event when the deployment was asked for */

    /* The consent to erase. It ends with this install, and lapses at `consent_until`. */
    char **erase_disks;
    bool erase_foreign; /* the chosen disk, unless it holds a finished install of rackwake's */
    bool erase_data;    /* the disks that the profile makes a pool of */
    char *replaces;     /* the earlier install that may be overwritten */
    double consent_until;
} Install;

/* How much of a record to read. Even SECTION_NONE has all but the four bulky sections. */
typedef enum {
    SECTION_NONE = 0,
    SECTION_HARDWARE = 1,
    SECTION_PORTS = 2,
    SECTION_COUNTERS = 4,
    SECTION_PARTS = 8,
    SECTION_ALL = 15,
    SECTION_NICS = 16,  /* of the hardware's lists, only its ports and their neighbours */
    SECTION_BRIEF = 32, /* also leave out the checks, traits, tally, durations and firmware */
    /* Parse no JSON at all. That leaves the stage, `since`, `has_os`, `removed_at`, the RECORD_COLUMNS, the
     * hardware's identity and power, the findings, and of an install only its id. */
    SECTION_COLUMNS = 64,
} RecordSection;
#define SECTION_NAMES "hardware", "ports", "counters", "parts"

typedef struct {
    char *name;
    Stage stage;
    char *step;    /* the step that runs, or that failed */
    char *waiting; /* what that step waits for */
    double since;  /* when the state last changed */

    /* Bound on first use. */
    char *serial, *uuid, *bmc_certificate, *ssh_key;
    char *system_serial, *system_uuid; /* the SMBIOS values that the system with that key last gave */
    char *address, *planned_bmc;       /* as the site file last gave them, to follow a rename */

    /* The present boot, if rackwake started it; see provision/access/boots.h. */
    double started_at;     /* 0 when it did not */
    double boot_stamp;     /* the BMC's time of that start; 0 when it is not known */
    double awaited_until;  /* the system may be silent until then, as it is still booting */
    bool reprovision_owed; /* one was asked for, and has neither failed nor begun to erase */
    bool switched_off;     /* by `power off`, and not seen on since */
    bool restarting;       /* rackwake has taken its power in order to give it back */

    Hardware *hardware;  /* never NULL */
    char *bmc_address;   /* where `hardware` was read */
    bool has_os;         /* a finished or adopted system is on the root disk */
    char *os_id;         /* the last install that wrote to it */
    char **root_disks;   /* disk ids; may be NULL */
    Install *install;    /* may be NULL */
    char *bmc_password;  /* which one is in force, as below; NULL when that is not known */
    char *load_id;       /* the burn-in that is under way */
    char *bios_job;      /* the Dell job that holds our BIOS changes */
    char *maas_id;       /* its machine's system id */
    char *maas_mirrored; /* what MAAS was last made to show */
    json_t *checks;      /* check name to its last result */
    char *checked_boot;  /* the id of the boot in which the passed checks ran */
    json_t *asked; /* check name to what the site file asked while it had findings; see inventory/asked.h */
    json_t *tally; /* how many parts of each kind it has and had; see validate/tally.h */
    json_t *counters;    /* the last reading of each file of error counters */
    json_t *traits;      /* by name: texts that its peers should share, and throughputs */
    json_t *ports;       /* what its system saw of its cables; see validate/cabling/observed.h */
    GPtrArray *findings; /* the open ones */

    char *drain;          /* why an operator keeps it out of the pool */
    bool resumed;         /* a drain has ended, and MAAS has yet to be told */
    json_t *passed_plan;  /* check name to a digest of what the site file asked when it last passed */
    char *removed_by;     /* the code of the fault at `removed_at` */
    int clean_rounds;     /* how many in a row `watch` has seen since the host left the pool */
    double removed_at;    /* when a fault last took it out of the pool, unless an operator confirmed that */
    double refused_at;    /* when its BMC last refused a login; 0 once one has worked */
    json_t *parts;        /* see pool/repairs/replacements.h */
    json_t *replacements; /* likewise */
    json_t *shape;        /* what a scheduler asks: threads, sockets, cores, memory_mib and gpus */
    json_t *durations;    /* the milliseconds that each step of its last install took */

    /* Not stored. */
    RecordSection unsaved;  /* whoever changes a bulky part adds it here */
    bool waivers_changed;   /* one has begun or ended since the record was stored */
    char *identities;       /* as they were last stored */
    RecordSection sections; /* what was asked for when it was read */
    bool is_peeked;         /* it is from ledger_peek, so it has nothing that the ledger lacks */
} Record;

/* The texts that have a column of their own, as X(column, field). */
#define RECORD_COLUMNS(X)                                                                                    \
    X(drain, drain)                                                                                          \
    X(step, step)                                                                                            \
    X(waiting, waiting)                                                                                      \
    X(removed_by, removed_by)                                                                                \
    X(serial, serial)                                                                                        \
    X(uuid, uuid)                                                                                            \
    X(system_serial, system_serial)                                                                          \
    X(system_uuid, system_uuid)                                                                              \
    X(ssh_key, ssh_key)                                                                                      \
    X(address, address)                                                                                      \
    X(planned_bmc, planned_bmc)                                                                              \
    X(bmc_address, bmc_address)                                                                              \
    X(os_id, os_id)                                                                                          \
    X(maas_id, maas_id)

Record *record_new(const char *name);
void record_free(Record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Record, record_free)
void install_free(Install *install);

const char *stage_name(Stage stage);
const char *record_state(const Record *record);

/* The one way to change `stage`, forwards or back. A drained host gets no further than `installed`. */
void record_advance(Record *record, Stage stage);
/* Takes a usable host back to `installed`, and leaves any other as it is. */
void record_leave_pool(Record *record);

/* Whether a finding stops the host: `fail` always, `unknown` once it has a system. */
bool record_is_stopped(const Record *record);

/* The first of the gravest findings that stop the host, or NULL. */
const Finding *record_stopper(const Record *record);

/* Whether one check has an open finding that is a failure. */
bool record_has_failure(const Record *record, const char *check);

/* The gravest result among the open findings of one check; `pass` when it has none. */
Result record_worst_of(const Record *record, const char *check);

/* Makes the open findings follow the host's waivers as they are now. A host leaves the pool when the waiver
 * of a finding that stops it has ended. */
void record_renew_waivers(Record *record, const Host *host);

/* Replaces the open findings of one check with those of `found`, which may be NULL and may hold others.
 * A check that ended `unknown` has not passed, so it closes no failure. */
void record_set_findings(Record *record, const char *check, const GPtrArray *found);

/* Closes the open findings of one code. */
void record_close_findings(Record *record, Code code);

/* As the ledger stores it: all but the columns, findings, traits, hardware and bulky sections. */
json_t *record_details(const Record *record);
/* One bulky section. That of the hardware lacks what record_brief_hardware has. */
json_t *record_section(const Record *record, RecordSection part);
/* The hardware's identity, power and firmware. */
json_t *record_brief_hardware(const Record *record);

/* The reverse of record_details. The traits and the sections may be among them, each under its name. */
void record_set_details(Record *record, const json_t *details);
