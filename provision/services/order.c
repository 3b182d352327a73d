#include "provision/services/order.h"

void order_free(Order *order)
{
    if (!order)
        return;
    g_free(order->script);
    snapshot_free(order->answer);
    g_free(order->error);
    g_free(order);
}

GPtrArray *orders_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)order_free);
}

Order *orders_add(GPtrArray *orders, const Host *host, char *script, double timeout)
{
    Order *order = g_new0(Order, 1);
    order->host = host;
    order->script = script;
    order->timeout = timeout;
    g_ptr_array_add(orders, order);
    return order;
}
