/* GET: a recorded or a simulated resource, expanded and paged as this BMC does it. */
#pragma once

#include "vm-lab/bmc/exchange.h"

bool reads_answer(Exchange *exchange);
