/* Machines with no QEMU behind them: they take time to POST, and then work for MAAS, boot a ramdisk or run
 * their installed system. Thousands fit in one process. */
#pragma once

#include "vm-lab/lab.h"

typedef struct Simulator Simulator;

/* Becomes the backend of every machine that is no VM. */
Simulator *simulator_start(Lab *lab);
void simulator_stop(Simulator *simulator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Simulator, simulator_stop)
