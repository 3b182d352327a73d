/* `rackwake test storage`; docs/test-storage.md has its rules. */
#pragma once

#include "provision/services/group.h"

typedef struct {
    const char *path; /* absolute, and with no slash at its end */
    gint64 mebibytes; /* that each host writes */
    int jobs;         /* fio's, on each host */
    double duration;  /* of each phase, at most */
} StorageOptions;

/* The options must outlive the test. */
GroupTest *storage_test_new(const StorageOptions *options);
void storage_test_free(GroupTest *test);
