/* What launchers and loggers put before a line: labels, ranks and times. */
#pragma once

#include "validate/blame/log.h"

#define NAME_BYTES 128

typedef struct {
    Speaker speaker; /* Its names point into this struct. */
    Stamp stamp;
    const char *words; /* the rest of the line */
    bool has_rank_tag; /* PyTorch's own, which it puts on an exception only if nothing caught it */
    char name[NAME_BYTES], label[NAME_BYTES];
} Prefix;

void prefix_read(const char *line, Prefix *prefix);

/* Each of these moves *at past what it reads, and only if it succeeds. */
bool scan_text(const char **at, const char *text);
bool scan_number(const char **at, int *number);
/* A host's name, or an address. `name` has NAME_BYTES. */
bool scan_name(const char **at, char *name);
bool scan_stamp(const char **at, Stamp *stamp);

/* The number after the first `key`, whose case does not matter; or NO_NUMBER. */
gint64 number_after(const char *text, const char *key);

/* How many seconds the second is later than the first. A year may end between them. */
double stamp_gap(Stamp first, Stamp second);

/* Seconds since 1970, as if it were in this machine's zone. */
double stamp_to_time(Stamp stamp, int year);
