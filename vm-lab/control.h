/* The lab's own routes, over HTTP on control.sock in its directory:
 *   GET    /hosts, /hosts/NAME             state and counters
 *   PUT    /hosts/NAME/faults/FAULT        inject; the body is the fault's value, if it has one
 *   DELETE /hosts/NAME/faults/FAULT        repair
 * The name "maas" stands for the MAAS stand-in. */
#pragma once

#include "vm-lab/lab.h"
#include "vm-lab/server.h"

Httpd *control_start(Lab *lab, GError **error);

/* The client side: the reply's JSON, or the lab's complaint as the error. */
json_t *control_call(const char *directory, const char *method, const char *path, const char *body,
                     GError **error);
