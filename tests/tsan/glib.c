/* Tells ThreadSanitizer of GLib's locks and queues, which are built on futexes that it cannot see. The linker
 * puts each of these in place of the function that it wraps. */
#include <glib.h>

void tsan_acquire(void *address) __asm__("__tsan_acquire");
void tsan_release(void *address) __asm__("__tsan_release");

#define WRAP(type, name, parameters)                                                                         \
    type real_##name parameters __asm__("__real_" #name);                                                    \
    type wrap_##name parameters __asm__("__wrap_" #name);                                                    \
    type wrap_##name parameters

WRAP(void, g_mutex_lock, (GMutex * mutex))
{
    real_g_mutex_lock(mutex);
    tsan_acquire(mutex);
}

WRAP(void, g_mutex_unlock, (GMutex * mutex))
{
    tsan_release(mutex);
    real_g_mutex_unlock(mutex);
}

WRAP(void, g_cond_wait, (GCond * condition, GMutex *mutex))
{
    tsan_release(mutex);
    real_g_cond_wait(condition, mutex);
    tsan_acquire(mutex);
}

WRAP(gboolean, g_cond_wait_until, (GCond * condition, GMutex *mutex, gint64 until))
{
    tsan_release(mutex);
    gboolean signalled = real_g_cond_wait_until(condition, mutex, until);
    tsan_acquire(mutex);
    return signalled;
}

/* By the item and not the queue, so that two threads are not ordered just because they use one queue. */
static void *received(void *item)
{
    tsan_acquire(item);
    return item;
}

WRAP(void, g_async_queue_push, (GAsyncQueue * queue, void *item))
{
    tsan_release(item);
    real_g_async_queue_push(queue, item);
}

WRAP(void *, g_async_queue_pop, (GAsyncQueue * queue))
{
    return received(real_g_async_queue_pop(queue));
}

WRAP(void *, g_async_queue_try_pop, (GAsyncQueue * queue))
{
    return received(real_g_async_queue_try_pop(queue));
}

WRAP(void *, g_async_queue_timeout_pop, (GAsyncQueue * queue, guint64 timeout))
{
    return received(real_g_async_queue_timeout_pop(queue, timeout));
}

typedef struct {
    GFunc function;
    void *data;
} Work;

static void run_work(void *item, void *data)
{
    const Work *work = data;
    tsan_acquire(item);
    work->function(item, work->data);
    tsan_release(data);
}

WRAP(GThreadPool *, g_thread_pool_new,
     (GFunc function, void *data, int threads, gboolean exclusive, GError **error))
{
    return real_g_thread_pool_new(run_work, g_memdup2(&(Work){function, data}, sizeof(Work)), threads,
                                  exclusive, error);
}

WRAP(gboolean, g_thread_pool_push, (GThreadPool * pool, void *item, GError **error))
{
    tsan_release(item);
    return real_g_thread_pool_push(pool, item, error);
}

WRAP(void, g_thread_pool_free, (GThreadPool * pool, gboolean immediate, gboolean wait))
{
    void *work = pool->user_data;
    real_g_thread_pool_free(pool, immediate, wait);
    g_free(received(work));
}
