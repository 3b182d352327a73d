/* A BMC's Redfish service: logins, reads and changes. */
#pragma once

#include "base/httpd.h"
#include "vm-lab/lab.h"

/* Call with the machine locked. */
void service_answer(Machine *machine, Request *request);
