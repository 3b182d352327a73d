/* Each target takes bytes as a user, a host, a BMC or MAAS could send them. The text ends at its first NUL,
 * or at `size`. */
#pragma once

#include "inventory/site.h"

/* The site that tests/fuzz/run.py leaves in the working directory, and its first host. */
const Site *fuzz_site(void);
const Host *fuzz_host(void);

/* Writes a file in a directory of this process, and lends its path until the next call. */
const char *fuzz_file(const char *name, const char *text, size_t size);

typedef void Target(const char *text, size_t size);
Target fuzz_values, fuzz_template, fuzz_site_file, fuzz_plan_yaml, fuzz_plan_csv, fuzz_plan_dot, fuzz_sheet;
Target fuzz_workbook, fuzz_snapshot, fuzz_fabric, fuzz_events, fuzz_redfish, fuzz_maas, fuzz_record;
Target fuzz_job_log, fuzz_job_dump;
