/* The page that shows the whole site to the team. */
#pragma once

#include "pool/ledger/ledger.h"

/* All that the page shows of these hosts. */
json_t *page_gather(const Site *site, Ledger *ledger, const GPtrArray *hosts, GError **error);

/* templates/report/report.html, with that inside it. */
char *page_render(const Site *site, const json_t *overview, GError **error);
