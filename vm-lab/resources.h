/* The Redfish resources of a machine's BMC, after the DMTF schemas. Call with the machine locked. */
#pragma once

#include "vm-lab/lab.h"

#define ROOT "/redfish/v1"
#define SYSTEM ROOT "/Systems/1"
#define SESSIONS ROOT "/SessionService/Sessions"
#define BIOS_SETTINGS SYSTEM "/Bios/Settings"
#define RESET_ACTION SYSTEM "/Actions/ComputerSystem.Reset"
#define RESET_TYPES "On", "ForceOff", "GracefulShutdown", "ForceRestart", "PowerCycle"
#define BOOT_TARGETS "None", "Pxe", "Hdd"

/* NULL when there is none. `path` has no trailing slash. */
json_t *resource_get(Machine *machine, const char *path);

/* Replaces the links in a collection by their resources. */
void resource_expand(Machine *machine, json_t *resource);
