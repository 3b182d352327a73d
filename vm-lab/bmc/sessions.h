/* Who may use a BMC: its accounts, Basic authentication, and sessions with their tokens. */
#pragma once

#include "vm-lab/bmc/exchange.h"
#include "vm-lab/bmc/resources.h"

#define OWN_ACCOUNT ROOT "/AccountService/Accounts/2"

/* Where logins are posted. */
const char *sessions_path(const Machine *machine);

bool sessions_log_in(Exchange *exchange);

/* True when it has refused the request, for want of a good token or password. */
bool sessions_refuse(Exchange *exchange);

/* Reads and ends sessions. False when the request is for something else. */
bool sessions_answer(Exchange *exchange);

/* The account service has one empty slot, as an iDRAC does, and the lab's user. */
Builder accounts_service, accounts_list;

bool accounts_patch(Exchange *exchange);
