/* Settings for jemalloc, which the Makefile links in. */
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/* By default it caches so much for each thread that a thousand take a gigabyte. */
const char *malloc_conf =
    "narenas:1,tcache_max:256,tcache_nslots_small_min:8,tcache_nslots_small_max:20,dirty_decay_ms:300";

/* It calls these two while it starts, and nothing else of ours does. libfaketime's versions allocate, which
 * would deadlock. */
int allocator_clock(clockid_t clock, struct timespec *time) __asm__("__wrap_clock_gettime");
int allocator_condition(pthread_cond_t *condition) __asm__("__wrap_pthread_cond_init");

int allocator_clock(clockid_t clock, struct timespec *time)
{
    return (int)syscall(SYS_clock_gettime, clock, time);
}

int allocator_condition(pthread_cond_t *condition)
{
    *condition = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    return 0;
}
