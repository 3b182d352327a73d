/* The LED that shows a technician which chassis is meant. */
#pragma once

#include "redfish/client/bmc.h"

/* Switches it, wherever this firmware keeps it, and reads it back. */
bool indicator_set(Bmc *bmc, const json_t *system, bool on, GError **error);
