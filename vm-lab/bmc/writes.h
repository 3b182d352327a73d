/* Requests to change something: their record, their preconditions, and who carries them out. */
#pragma once

#include "vm-lab/bmc/exchange.h"

bool writes_answer(Exchange *exchange);

/* The ETag that the BMC sends with this resource. */
char *writes_etag(const Machine *machine, const json_t *resource);
