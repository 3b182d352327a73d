/* Checks are pure functions from the plan, the hardware and a snapshot to findings.
 *
 * A built-in check is a `Check` in its own file under checks/, a script in templates/probe/, and a file of
 * codes in inventory/codes/. It has a row in checks/all.def, one in inventory/codes/all.def, and one in
 * inventory/site/expect_keys.def for each key that it reads.
 *
 * Where a host has a check of the site's own with the name of a built-in one, the site's takes its place. */
#pragma once

#include "inventory/finding.h"
#include "inventory/hardware.h"
#include "inventory/site/expect.h"
#include "validate/snapshot.h"

typedef struct {
    const Site *site;
    const Host *host;
    const Hardware *hardware;
    const Snapshot *snapshot;
} CheckInput;

/* When a host must have as many of a part as its peers. tally.c has the rules. */
typedef enum {
    PEERS_DIFFER, /* never, since like hosts may be fitted differently */
    PEERS_GPUS,
    PEERS_LINKS,
    PEERS_PORTS,
} PeerRule;

#define CODES(...) ((const Code[]){__VA_ARGS__, CODE_COUNT})

/* A sort of part that validate/tally.h counts, so that one which vanishes is missed without a profile. */
typedef struct {
    const char *name;                          /* as ledgers and snapshots store it */
    gint64 (*count)(const Snapshot *snapshot); /* -1 when the snapshot does not tell */
    bool (*is_stated)(const Host *host); /* whether the profile gives the count, and so overrules the tally */
    const char *stated_by;               /* the key for that, as the remedy names it */
    Code code;                           /* of the finding when there are too few */
    const Code *also_explained_by;       /* other CODES() that already tell of the loss; may be NULL */
    const char *subject, *things;        /* the finding's subject, and what its message counts */
    const char *trait;                   /* the count's name among the traits; NULL if it is not one */
    PeerRule peers;
    double slack;          /* the share by which the count may waver */
    bool goes_with_system; /* a reinstall starts the count anew */
} PartCount;

/* Only `name`, `probe`, `judge` and `unknown` are required. */
typedef struct {
    const char *name;

    /* The template whose sections make the files that it judges; "probe.sh" if it needs no others. */
    const char *probe;
    /* Another check whose files it reads too; may be NULL. */
    const char *also_reads;
    /* Adds the `section` lines that depend on the profile, after the template. */
    void (*add_sections)(GString *script, const Host *host);
    /* A sick part can block its script for ever, so that runs after all the others. */
    bool probe_may_hang;

    /* Whether the site file asks for it. NULL means always. */
    bool (*applies)(const Host *host);
    /* Whether it has something to judge although it is not asked for. NULL means never. */
    bool (*finds_hardware)(const CheckInput *evidence);
    /* Fails when its evidence cannot be read, which raises `unknown`. */
    bool (*judge)(const CheckInput *evidence, GPtrArray *findings, GError **error);
    Code unknown;
    /* Whether a run of it says nothing of this open finding, for a reason other than `expect`. `asked` is as
     * in inventory/asked.h, with what has been dropped. */
    bool (*overlooks)(const CheckInput *evidence, const json_t *asked, const Finding *open);
    const char *when_skipped; /* why it has nothing to judge, where it neither applies nor finds hardware */
    const char *when_unasked; /* what it leaves out when it runs for the hardware alone */

    /* Adds to `expect` what describes this known-good host, as a user would type it. */
    void (*learn)(const Snapshot *snapshot, json_t *expect);
    /* Adds the short texts that identical hosts share, and leaves out those that the snapshot does not show.
     */
    void (*add_traits)(const Snapshot *snapshot, json_t *traits);
    const PartCount *counts; /* ends with a row that has no name */
} Check;

#define CHECK(descriptor) extern const Check descriptor;
#include "validate/checks/all.def"
#undef CHECK

/* The quick checks. Ends with NULL. */
extern const Check *const all_checks[];

/* Which of a host's checks a run is about. */
typedef struct {
    const char *const *only; /* their names; NULL for all */
    bool load;               /* a burn-in has run, so that is judged too */
    bool every_part;         /* probe for every check, whatever the profile asks for */
} CheckSelection;

bool selection_has(const CheckSelection *choice, const char *name);
bool check_applies(const Check *check, const Host *host);

/* A built-in check, the burn-in's included; NULL for any other name. */
const Check *check_find(const char *name);

/* Whether a run of the check of this name, built in or the site's own, leaves one of its open findings
 * unjudged. */
bool check_overlooks(const char *name, const CheckInput *evidence, const json_t *asked, const Finding *open);

/* Adds a finding or, if the subject has one of this code already, adds the message to that one's. */
void findings_join(GPtrArray *findings, Code code, const char *subject, const char *message);

/* One check's findings, before waivers. */
GPtrArray *check_judge(const Check *check, const CheckInput *evidence);

/* Adds the findings of the chosen checks, after waivers, and gives each one's result by its name. */
json_t *checks_run(const CheckInput *evidence, const CheckSelection *choice, GPtrArray *findings);

/* Whether the check has anything to judge. One that has not may still find that a part is gone. */
bool check_runs(const Check *check, const CheckInput *evidence);

/* By name, what each of the chosen checks has left out, and why. */
json_t *checks_not_judged(const CheckInput *evidence, const CheckSelection *choice);

/* The results for a host that could not be probed: `unknown` for the checks that the site file asks for. */
json_t *checks_unknown(const Host *host, const CheckSelection *choice);

/* An `expect` block that describes the host. Where its like parts differ, it goes by most of them. */
json_t *learn_expect(const Snapshot *snapshot, const Hardware *hardware);

/* The findings that speak against taking the host's GPUs and links as the standard, whatever its profile
 * says. `expect` is from learn_expect. */
GPtrArray *learn_flaws(const CheckInput *evidence, const json_t *expect);

/* Sets the texts that hosts of one profile should share. */
void learn_traits(const Snapshot *snapshot, json_t *traits);
