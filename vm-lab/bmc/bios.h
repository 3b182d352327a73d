/* BIOS attributes: the current and the pending ones, and the registry that writes are checked against. */
#pragma once

#include "vm-lab/bmc/exchange.h"
#include "vm-lab/bmc/resources.h"

Builder bios_current, bios_pending, bios_of_other_system, bios_registry_files;
json_t *bios_registry(const Machine *machine);

/* The attributes as they leave the factory. */
json_t *bios_defaults(const Vendor *vendor);

/* The resource that takes changes. */
char *bios_settings_path(const Machine *machine);

bool bios_patch(Exchange *exchange);

/* Whether the attributes let the first port boot through this gate. */
bool bios_opens(const Machine *machine, const Gate *gate);
