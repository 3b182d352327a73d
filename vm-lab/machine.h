/* A machine's firmware: power, and what happens at POST. Call these with the machine locked. */
#pragma once

#include "vm-lab/lab.h"

/* Adds a powered-off machine to the lab. */
Machine *machine_new(Lab *lab, const char *name);
void machine_free(Machine *machine);

bool machine_is_on(Machine *machine);

/* POST applies the pending BIOS settings, and uses up a one-time boot override. */
bool machine_power_on(Machine *machine, GError **error);
void machine_power_off(Machine *machine);

/* The value of a fault that the machine has, or NULL. */
const char *machine_fault(const Machine *machine, const char *name);

/* False for the drive that the fault missing-drive takes away. */
bool machine_has_drive(const Machine *machine, const Drive *drive);

void system_free(System *system);
