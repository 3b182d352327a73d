/* The host's ComputerSystem: finding it, its power, and its one-time boot override. */
#pragma once

#include "redfish/bmc.h"

/* Reads the System afresh. The other functions here take what it returns. */
json_t *system_read(Bmc *bmc, GError **error);

/* "on", "off", "powering-on", "powering-off" or "unknown". */
const char *system_power(const json_t *system);

/* Asks for a Redfish ResetType. Only reading the state back shows what came of it. */
bool system_reset(Bmc *bmc, const json_t *system, const char *type, GError **error);

bool system_will_netboot_once(const json_t *system);

/* Arms or clears a one-time UEFI network boot, and reads it back. */
bool system_set_netboot(Bmc *bmc, const json_t *system, bool armed, GError **error);
