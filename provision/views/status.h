/* The result that every per-host command prints: {"hosts": [...]}. What spans hosts, such as a swap of two
 * cables, is worked out here from the stored findings, so it holds whichever host was checked first. */
#pragma once

#include "pool/ledger/ledger.h"

typedef struct Report Report;

/* With a ledger, hosts that are not in the report lend their findings too. Without SECTION_HARDWARE, the
 * hardware's lists are left out. */
Report *report_new(const Site *site, Ledger *ledger, RecordSection bulk);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* `more_findings` and `more_keys` may be NULL. */
void report_add(Report *report, const Host *host, const Record *record, const GPtrArray *more_findings,
                json_t *more_keys);
json_t *report_finish(Report *report);

/* What an operator should do next, for one host of report_status. */
char *report_next_action(const json_t *host);

/* The stored state of these hosts, with the process that is working on each. */
json_t *report_status(const Site *site, Ledger *ledger, const GPtrArray *hosts, RecordSection bulk,
                      GError **error);
