/* An order is a script that a group test has one of its hosts run; see snapshot_capture. */
#pragma once

#include "inventory/site.h"
#include "validate/snapshot.h"

typedef struct {
    const Host *host;
    char *script;
    double timeout;
    bool as_user; /* and not as root */

    /* One of these is set when it has been carried out. */
    Snapshot *answer;
    char *error;
} Order;

void order_free(Order *order);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Order, order_free)

/* An array that owns its orders. */
GPtrArray *orders_new(void);
/* Takes the script, and lends the order. */
Order *orders_add(GPtrArray *orders, const Host *host, char *script, double timeout);
