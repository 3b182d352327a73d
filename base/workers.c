#include "base/workers.h"

#include "base/signals.h"

void workers_run(GFunc function, const GPtrArray *items, guint at_once)
{
    signals_hold(true);
    GThreadPool *workers = g_thread_pool_new(function, NULL, (int)at_once, FALSE, NULL);
    FOR_EACH (void, item, items)
        g_thread_pool_push(workers, item, NULL);
    signals_hold(false);
    g_thread_pool_free(workers, FALSE, TRUE);
}
