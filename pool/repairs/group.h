/* From findings to repairs: a pure pass that makes one item of all that has one cause. */
#pragma once

#include "inventory/site.h"
#include "inventory/subject.h"
#include "pool/ledger/record.h"

/* About 3% of a fleet fails in a week, and a swap takes two hosts. This many at once have something in
 * common. */
#define MANY_HOSTS 3
#define MANY_SHARE 0.2

/* The items by their causes, which stay the same for as long as the fault does. `records` are those with
 * findings, in the site's order and with swaps named; `faults` are the open SubjectFindings of links and
 * switches. */
json_t *repairs_group(const Site *site, const GPtrArray *records, const GPtrArray *faults);
