/* The output of a program of nccl-tests. */
#pragma once

#include "base/common.h"

typedef struct {
    int ranks;
    double bytes, busbw; /* the largest size, or 0; and its out-of-place bus bandwidth in GB/s */
    bool wrong;          /* some values were */
    bool finished;       /* the line that follows the table is there */
    char failure[200];   /* the first error that it reported, or empty */
} NcclRun;

NcclRun nccl_parse(const char *text);
