/* What a finding, an event or a lock can be about: a host, a link, a switch or a group. The calls in ledger.h
 * that take a host's name are short for these. Whatever stores something goes within a transaction. */
#pragma once

#include "pool/ledger/ledger.h"

typedef enum { SUBJECT_HOST, SUBJECT_LINK, SUBJECT_SWITCH, SUBJECT_GROUP } SubjectKind;
#define SUBJECT_KIND_NAMES "host", "link", "switch", "group"

/* Names are compared without case, and within their kind. A link is named by one end, such as "leaf1:17". */
typedef struct {
    SubjectKind kind;
    const char *name;
} Subject;

/* Makes sure that the subject has a row, which its lock needs. */
void subject_enrol(Ledger *ledger, Subject subject);

/* As ledger_lock, ledger_unlock and ledger_holder. */
bool subject_lock(Ledger *ledger, Subject subject);
void subject_unlock(Ledger *ledger, Subject subject);
int subject_holder(Ledger *ledger, Subject subject);

typedef enum { EVENT_PLAIN, EVENT_OPENED, EVENT_CLOSED } EventAction;

/* `text` is for people. Whatever the program decides by is in a field of its own. */
typedef struct {
    const char *kind, *text;
    const char *state;        /* of "state": the new one */
    const char *code, *part;  /* of "finding" */
    gint64 repair;            /* of "repair", and of "outage", which is a repair that is no host's own */
    EventAction action;       /* of those three */
    const char *const *hosts; /* whose histories show it too; may be NULL */
} Event;

void subject_add_event(Ledger *ledger, Subject subject, const Event *event);

/* As ledger_history. */
json_t *subject_history(Ledger *ledger, Subject subject, int limit, bool major);

/* An open finding about a link, a switch or a group. A host has its findings in its record. */
typedef struct {
    Subject about;
    Finding *finding;
    json_t *more; /* what its check knows besides, such as a link's two ends; may be NULL */
} SubjectFinding;

/* An array that owns its entries. subject_findings_add copies the name and the finding, and shares `more`. */
GPtrArray *subject_findings_new(void);
void subject_findings_add(GPtrArray *list, Subject about, const Finding *finding, json_t *more);

/* All those of one check, such as "fabric", the oldest first. */
GPtrArray *subject_findings_load(Ledger *ledger, const char *check);
/* Makes these all that the check has open, so it closes those of any link, switch or group that it omits. */
void subject_findings_save(Ledger *ledger, const char *check, const GPtrArray *list);
