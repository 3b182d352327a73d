/* A BMC's Redfish service: logins, reads and changes. */
#pragma once

#include "vm-lab/lab.h"
#include "vm-lab/server.h"

/* Call with the machine locked. */
void service_answer(Machine *machine, Request *request);
