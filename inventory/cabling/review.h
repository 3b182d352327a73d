/* What is allowed in a cabling plan, but is seldom meant. */
#pragma once

#include "inventory/site.h"

/* An array of warnings. Each has a `message`, and either `hosts` or `islands`, as ranges. */
json_t *plan_review(const Site *site);
