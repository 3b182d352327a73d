/* The System's boot override and its Reset action. */
#pragma once

#include "vm-lab/bmc/exchange.h"

#define RESET_ACTION "Actions/ComputerSystem.Reset"

/* The id of the System's Settings object, or NULL when it has none. */
const char *boot_settings_id(const Machine *machine);

/* The property Boot, of the System or of its Settings object. */
json_t *boot_describe(const Machine *machine, bool in_settings);
bool boot_patch(Exchange *exchange, bool in_settings);

bool boot_reset(Exchange *exchange);

/* Carries out what the quirks of power and boot have put off until now. */
void boot_keep_time(Machine *machine);
