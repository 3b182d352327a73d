/* The account service: one empty slot, as an iDRAC has, and the lab's user. */
#pragma once

#include "vm-lab/bmc/exchange.h"
#include "vm-lab/bmc/resources.h"

#define OWN_ACCOUNT ROOT "/AccountService/Accounts/2"

Builder accounts_service, accounts_list;

bool accounts_patch(Exchange *exchange);
