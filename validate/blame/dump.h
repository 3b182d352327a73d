/* What is kept of one rank's dump from PyTorch's flight recorder. */
#pragma once

#include "base/plain/plain.h"

/* A rank's progress in one process group. Collectives are numbered from 1 in each group. */
typedef struct {
    const char *name;
    bool is_default;
    gint64 entered;      /* the last collective that it enqueued; 0 when that is not known */
    gint64 waits_in;     /* its oldest unfinished collective; 0 for none */
    bool waits_for_peer; /* a send or receive is unfinished */
    /* Of the collective that it waits in. Either may be NULL. */
    const char *operation, *shape;
    bool is_barrier;
} Standing;

/* When a rank came to a collective. */
typedef struct {
    guint group; /* an index into `standings` */
    gint64 number;
    double entered_at, finished_at; /* the second is 0 when it is not known */
} Arrival;

typedef struct {
    const char *path;
    int rank;
    int world;         /* how many ranks its largest group has; 0 when it does not say */
    bool lists_groups; /* so it is in no group but those of `standings` */
    GArray *standings; /* Standing */
    GArray *arrivals;  /* Arrival, for its last collectives, the newest first */
    double last_at;    /* of its newest entry */
    GStringChunk *texts;
} Dump;

/* Whether the data is meant to be a dump. */
bool dump_is_meant(const Plain *data);

Dump *dump_summarize(const Plain *data, const char *path, int rank, GError **error);
void dump_free(Dump *dump);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dump, dump_free)

/* Whether anything in it is unfinished. */
bool dump_waits(const Dump *dump);

/* Whether all members of this collective must give the same sizes. It takes NCCL's and PyTorch's names. */
bool collective_is_even(const char *operation);
