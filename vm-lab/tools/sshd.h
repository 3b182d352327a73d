/* The SSH server of every simulated machine's installed system. */
#pragma once

#include "vm-lab/lab.h"

typedef struct Sshd Sshd;

Sshd *sshd_start(void);
void sshd_stop(Sshd *sshd);

/* Opens port 22 at the system's address, and gives what sshd_close takes; or -1. Call with the machine
 * locked. */
int sshd_listen(Sshd *sshd, Machine *machine);
void sshd_close(Sshd *sshd, int listener);
