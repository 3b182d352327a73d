/* The chassis LED, at the System. Each vendor has the property that its recordings show. */
#pragma once

#include "vm-lab/bmc/exchange.h"

void indicator_describe(const Machine *machine, json_t *fields);

/* True when the request was about the LED, and has been answered. */
bool indicator_patch(Exchange *exchange);
