#include "validate/cluster/storage_rates.h"

#define SHARE_OF_MEDIAN 0.7
/* A transfer that took only so much longer than at the median's rate may just have met a busy moment. */
#define NOISE_SECONDS 0.25

const char *direction_name(Direction direction)
{
    return direction == WRITING ? "write" : "read";
}

double transfer_rate(const Transfer *transfer)
{
    return transfer->seconds > 0 ? transfer->bytes / transfer->seconds / 1e6 : 0;
}

static int by_rate(const void *a, const void *b)
{
    double one = *(const double *)a, other = *(const double *)b;
    return (one > other) - (one < other);
}

double rates_median(GArray *rates)
{
    g_array_sort(rates, by_rate);
    return rates->len ? g_array_index(rates, double, rates->len / 2) : 0;
}

double transfer_missed_rate(const Transfer *transfer, double expected, double median)
{
    double least = expected;
    if (median > 0 && transfer->seconds - transfer->bytes / 1e6 / median > NOISE_SECONDS)
        least = MAX(least, SHARE_OF_MEDIAN * median);
    return transfer_rate(transfer) < least ? least : 0;
}

static guint under_way(const GArray *transfers, double moment)
{
    guint count = 0;
    for (guint i = 0; i < transfers->len; i++) {
        const Transfer *transfer = &g_array_index(transfers, Transfer, i);
        count += transfer->start <= moment && moment < transfer->start + transfer->seconds;
    }
    return count;
}

Checkpoint checkpoint_of(const GArray *transfers)
{
    Checkpoint checkpoint = {.all.start = G_MAXDOUBLE};
    for (guint i = 0; i < transfers->len; i++)
        checkpoint.all.start = MIN(checkpoint.all.start, g_array_index(transfers, Transfer, i).start);
    for (guint i = 0; i < transfers->len; i++) {
        const Transfer *transfer = &g_array_index(transfers, Transfer, i);
        double late = transfer->start - checkpoint.all.start;
        guint at_once = under_way(transfers, transfer->start);
        checkpoint.all.bytes += transfer->bytes;
        checkpoint.all.seconds = MAX(checkpoint.all.seconds, late + transfer->seconds);
        checkpoint.last_start = MAX(checkpoint.last_start, late);
        checkpoint.most_at_once = MAX(checkpoint.most_at_once, at_once);
    }
    return checkpoint;
}
