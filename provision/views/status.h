/* The result that every per-host command prints: {"hosts": [...]}. What spans hosts, such as a swap of two
 * cables, is worked out here from the stored findings, so it holds whichever host was checked first. */
#pragma once

#include "provision/system/drift.h"

typedef struct Report Report;

/* With a ledger, the hosts that are not in the report count too, for swaps and as peers. `sections` is:
 *   SECTION_COLUMNS   for only each host's name, state, drain, step and findings;
 *   SECTION_NONE      for all but the hardware's lists;
 *   SECTION_HARDWARE  for everything. */
Report *report_new(const Site *site, Ledger *ledger, Drift *drift, RecordSection sections);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* `more_findings` and `more_keys` may be NULL, and the record may be freed at once.
 * The whole hardware of thousands of hosts would fill the memory. So with SECTION_HARDWARE, a record from
 * ledger_peek need not have that section: its host gets "hardware": null, which report_whole_host fills in.
 */
void report_add(Report *report, const Host *host, const Record *record, const GPtrArray *more_findings,
                json_t *more_keys);
json_t *report_finish(Report *report);

/* One host of a result, with any hardware that was left in the ledger. output() calls it for every host. */
json_t *report_whole_host(Ledger *ledger, json_t *host);

/* Takes out of a result the findings that do not matter while their hosts are retired. */
void report_drop_moot_findings(json_t *result);

/* A result with one host that the site file no longer has. */
json_t *report_dropped_host(const Record *record);

/* What an operator should do next, for one host of report_status. */
char *report_next_action(const json_t *host);

/* The stored state of these hosts, with the process that is working on each. */
json_t *report_status(const Site *site, Ledger *ledger, const GPtrArray *hosts, RecordSection sections,
                      GError **error);
