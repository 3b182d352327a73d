/* Findings that the site file has stopped asking about.
 *
 * A check that no longer looks for a fault has not shown that it is gone. So while a check has open findings,
 * the record keeps what the site file asked of it, and those findings are judged against any part of that
 * which is dropped. One that cannot be judged at all stays open. A waiver without an end closes either kind.
 *
 * Call these when task->found has the check's fresh findings, and before they replace the open ones. They add
 * to task->found those that must stay. */
#pragma once

#include "provision/options.h"
#include "validate/checks.h"
#include "validate/checks/bmc.h"

/* `ran` is false for a check that was skipped, or that the site file no longer has. */
void unasked_keep(Task *task, const CheckInput *evidence, const char *check, bool ran);

/* The same for the `bmc` check. */
void unasked_keep_bmc(Task *task, const BmcCheckInput *triage);
