/* A host's link as interfaces in MAAS: its ports, a bond over them, a VLAN over that, and the address on top.
 */
#pragma once

#include "provision/engine/task.h"

/* Stops the task when MAAS has the host's subnet on another VLAN than its link names. It makes no request. */
Outcome interfaces_check_vlan(Task *task);

/* For a machine that has just been commissioned, which removes every bond, VLAN interface and address. It
 * keeps `machine` up to date. */
Outcome interfaces_build(Task *task, json_t *machine);
