/* What each rank was doing when the job hung, by its dump or else by its last lines. */
#pragma once

#include "validate/blame/case.h"

typedef struct {
    int number;
    const Dump *dump;      /* may be NULL */
    GPtrArray *standings;  /* Standing; NULL when nothing tells how far it came */
    const Clue *standing;  /* the line that tells it, if there is no dump */
    const Clue *timeout;   /* its first; may be NULL */
    const Clue *complaint; /* its first line as a victim; may be NULL */
    bool waits;            /* Something of it is unfinished. */
    bool is_logged;        /* A log that was given would show its errors. */
    bool has_erred;        /* It logged an error of its own. */
    bool has_traceback;    /* which, without a complaint, is of an exception that we do not know */
    bool was_terminated;
    bool has_unread_dump;
} Rank;

/* An array of Rank, with one for each rank of the job. */
GPtrArray *ranks_survey(const Case *job);

/* The file and words that show where the rank stands in this group, which may be NULL. */
json_t *rank_evidence(const Rank *rank, const Standing *standing);
