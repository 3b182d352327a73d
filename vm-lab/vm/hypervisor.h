/* A private libvirt session, and the VMs that it runs as the backend of their machines. */
#pragma once

#include "vm-lab/lab.h"

typedef struct Hypervisor Hypervisor;

/* The daemons and VMs end with the lab's PID namespace. */
Hypervisor *hypervisor_start(Lab *lab, GError **error);
void hypervisor_stop(Hypervisor *hypervisor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hypervisor, hypervisor_stop)

bool hypervisor_uses_kvm(const Hypervisor *hypervisor);

/* Makes reads of a running VM's last disk hang, or lets them through again. It locks the machine. */
bool hypervisor_hang_drive(Machine *machine, bool hangs, GError **error);
