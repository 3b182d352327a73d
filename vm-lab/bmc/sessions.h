/* Who may use a BMC: Basic authentication, and sessions with their tokens. */
#pragma once

#include "vm-lab/bmc/exchange.h"

/* Where logins are posted. */
const char *sessions_path(const Machine *machine);

bool sessions_log_in(Exchange *exchange);

/* True when it has refused the request, for want of a good token or password. */
bool sessions_refuse(Exchange *exchange);

/* Reads and ends sessions. False when the request is for something else. */
bool sessions_answer(Exchange *exchange);
