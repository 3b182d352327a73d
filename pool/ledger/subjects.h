/* The locks, events and findings of a host, a link, a switch or a group. The calls in ledger.h that take a
 * host's name are short for these. Whatever stores something goes within a transaction. */
#pragma once

#include "inventory/subject.h"
#include "pool/ledger/ledger.h"

#define SUBJECT_KIND_NAMES "host", "link", "switch", "group"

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

/* The open SubjectFindings of one check, such as "fabric", the oldest first. */
GPtrArray *subject_findings_load(Ledger *ledger, const char *check);
/* Makes these all that the check has open, so it closes those of any link, switch or group that it omits. */
void subject_findings_save(Ledger *ledger, const char *check, const GPtrArray *list);

/* When a finding with one of these codes last closed, in seconds, by the name of its link or switch, or by
 * "HOST:PART"; all in lower case. A host's link counts only as the host's own finding. */
json_t *subject_findings_closings(Ledger *ledger, const json_t *codes);
