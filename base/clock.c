#include "base/clock.h"

#include <glib.h>

double clock_now(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

double clock_wall(void)
{
    return (double)g_get_real_time() / G_USEC_PER_SEC;
}

void clock_sleep(double seconds)
{
    g_usleep((gulong)(seconds * G_USEC_PER_SEC));
}

double clock_backoff(double waited, double least, double most)
{
    return CLAMP(waited / 10, least, most) * g_random_double_range(0.8, 1.2);
}
