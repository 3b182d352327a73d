/* What `fio --output-format=json` prints. */
#pragma once

#include "base/json.h"

/* The report, without the messages that fio prints around it; NULL when there is none. The text may be NULL.
 * Every number is a real one, since some of fio's are too wide for an integer. */
json_t *fio_report(const char *text);
