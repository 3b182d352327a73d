/* The output of a program of nccl-tests. */
#pragma once

#include "base/common.h"

typedef struct {
    int ranks;           /* the highest that it lists, plus one */
    int listed, hosts;   /* how many lines list a rank, and how many hosts those name */
    double bytes, busbw; /* the largest size, or 0; and its out-of-place bus bandwidth in GB/s */
    bool wrong;          /* some values were */
    bool finished;       /* the line that follows the table is there */
    bool started;        /* the program itself has printed something */
    char failure[200];   /* the first error of a GPU or of NCCL, or empty */
    char mistake[200];   /* the first error that tells of a wrong command, library or allocation, or empty */
} NcclRun;

/* Takes its stdout and stderr, with any launcher's tags. Either may be NULL. */
NcclRun nccl_parse(const char *output, const char *errors);
