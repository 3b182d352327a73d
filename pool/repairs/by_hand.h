/* Repairs that people open. Each is a finding, so that it joins the others of its part and shows wherever
 * they do: `host.repair` on a host, with the part as its subject, and `cabling.repair` on a switch or on a
 * link between switches. No check closes either.
 *
 * Opening and closing need no lock. The ledger has the last word on these findings, and a run that holds the
 * host takes them from there whenever it stores its record. Whatever stores goes within a transaction. */
#pragma once

#include "pool/ledger/subjects.h"

#define BY_HAND_CHECK "cabling"

/* What a name on the command line means. A link that has a host at one end is a part of that host. */
typedef struct {
    SubjectKind kind;
    char *name;
    const char *part;   /* of a host; NULL if the name does not say */
    const Cable *cable; /* NULL unless the name is that of a port */
} RepairTarget;

/* From a host, a planned switch, or DEVICE:PORT for the planned cable there. NULL for any other name. */
RepairTarget *repair_target_find(const Site *site, const char *name);
void repair_target_free(RepairTarget *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RepairTarget, repair_target_free)

/* Whether an item of pool/repairs/group.h is about the target. */
bool repair_target_matches(const RepairTarget *target, const json_t *item);

/* A host leaves the pool at once. Nothing changes if the target has such a finding already. */
void by_hand_open(Ledger *ledger, const RepairTarget *target, const char *reason);

/* Closes the item's findings that were opened by hand, and the intermittent ones of links between switches.
 */
void by_hand_close(Ledger *ledger, const json_t *item);
