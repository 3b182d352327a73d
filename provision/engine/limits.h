/* The rules that span hosts in one run: how many install at once, when to stop starting installs, and how far
 * apart a rack's power-ons are. Hosts are known here only as opaque tokens. */
#pragma once

#include "inventory/site.h"

typedef struct Gate Gate;

Gate *gate_new(const Limits *limits);
void gate_free(Gate *gate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gate, gate_free)

/* Queues for an install slot. gate_admit gives the next one that may have a slot now, or NULL. */
void gate_queue(Gate *gate, void *token);
void *gate_admit(Gate *gate);
/* Takes the next one out of the queue without a slot, or gives NULL. */
void *gate_turn_away(Gate *gate);

/* The holder of a slot has begun to change its host. */
void gate_started(Gate *gate, void *token);

/* Frees the slot. `failure` is the code that ended the install, or NULL when it passed. */
void gate_leave(Gate *gate, void *token, const char *failure);

/* The code with which the first installs all failed, while none has passed; otherwise NULL. */
const char *gate_halted_by(const Gate *gate);

/* Books the next moment at which a host of this rack may power on. A host with no rack need not wait. */
double gate_book_power_on(Gate *gate, const char *rack, double now);
