/* What the rules of links and those of devices share. */
#pragma once

#include "validate/fabric/events/story.h"

typedef struct {
    const Survey *survey;
    const Story *story;
    GHashTable *found, *open; /* the faults of this reading and the earlier ones, by their ends */
    GHashTable *present;      /* the names of the devices that a live reading sees, in lower case */
    bool is_live;             /* The fabric has just been read. */
    bool has_plan;
} Judging;

/* What one rule has found. Without `last`, nothing. */
typedef struct {
    Code code;
    const UfmEvent *last;
    char *what;
} Charge;

/* `what` follows the name of the link or device. `last` may be NULL. */
Charge charge_new(Code code, const UfmEvent *last, const char *what);

/* The event in a few words, for g_free. */
char *judging_quote(const UfmEvent *event);
/* Takes the text. */
void judging_note(const Survey *survey, char *text);

/* Events up to this time say nothing of the port or device as it is now. */
double judging_mended_at(const Judging *judging, const char *name);
/* Notes that the events of a port or device up to this time are in a fault. */
void judging_remember(const Judging *judging, const char *name, double until);

bool judging_may_lack_return(const Judging *judging, const UfmEvent *down);

/* link_faults.c */
void judging_link(const Judging *judging, const Trail *trail);
