/* Choosing hosts for a job. */
#pragma once

#include "base/common.h"

/* Why a usable host is a worse choice than the others, the mildest first. */
typedef enum {
    DRAWBACK_NONE,
    DRAWBACK_UPLINK,   /* a link from one of its leaves to another switch is failing */
    DRAWBACK_SLOW,     /* it would set the pace of the whole job */
    DRAWBACK_OFFENDER, /* see pool/reliability.h */
    DRAWBACK_FAILED,   /* its removal from the pool awaits confirmation */
    DRAWBACK_COUNT
} Drawback;

typedef enum { PICK_NOT, PICK_HOST, PICK_SPARE } Pick;

typedef struct {
    guint group; /* of the hosts that share their leaf switches; less than the number of candidates */
    Drawback drawback;
    Pick picked;
} Candidate;

/* Marks `wanted` of the candidates, which come most reliable first, in as few groups as can hold them; and
 * among such choices, the more reliable. One with a drawback is taken only once all those with a milder one,
 * or none, have been. Spares follow the same rule, and come from the same groups where it allows. There must
 * be enough candidates. */
void pick_hosts(Candidate *candidates, guint count, guint wanted, guint spares);
