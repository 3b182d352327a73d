#include "provision/engine/counters.h"

struct Counter {
    CounterRule rule;
    GQueue queue;
    guint taken;
    GPtrArray *first;     /* the tokens that started first */
    char *common_failure; /* of the first among them to end */
    guint alike;          /* how many of them have ended with it */
    bool any_passed;
};

Counter *counter_new(const CounterRule *rule)
{
    return g_memdup2(&(Counter){.rule = *rule, .first = g_ptr_array_new()}, sizeof(Counter));
}

void counter_free(Counter *counter)
{
    if (!counter)
        return;
    g_queue_clear(&counter->queue);
    g_ptr_array_unref(counter->first);
    g_free(counter->common_failure);
    g_free(counter);
}

const CounterRule *counter_rule(const Counter *counter)
{
    return &counter->rule;
}

static bool take(Counter *counter)
{
    guint places = counter->rule.tries_one_first && !counter->any_passed ? 1 : counter->rule.places;
    if (counter->taken >= places || counter_halted_by(counter))
        return false;
    counter->taken++;
    return true;
}

bool counter_try(Counter *counter)
{
    return g_queue_is_empty(&counter->queue) && take(counter);
}

void counter_queue(Counter *counter, void *token)
{
    g_queue_push_tail(&counter->queue, token);
}

void *counter_admit(Counter *counter)
{
    if (g_queue_is_empty(&counter->queue) || !take(counter))
        return NULL;
    return g_queue_pop_head(&counter->queue);
}

void *counter_dismiss(Counter *counter)
{
    return g_queue_pop_head(&counter->queue);
}

void counter_started(Counter *counter, void *token)
{
    if (counter->first->len < counter->rule.halt_after && !g_ptr_array_find(counter->first, token, NULL))
        g_ptr_array_add(counter->first, token);
}

void counter_leave(Counter *counter, void *token, const char *failure)
{
    counter->taken--;
    if (!failure) {
        counter->any_passed = true;
        return;
    }
    if (!g_ptr_array_find(counter->first, token, NULL))
        return;
    if (!counter->common_failure)
        counter->common_failure = g_strdup(failure);
    if (same(counter->common_failure, failure))
        counter->alike++;
}

const char *counter_halted_by(const Counter *counter)
{
    return !counter->any_passed && counter->alike == counter->rule.halt_after ? counter->common_failure
                                                                              : NULL;
}

struct Spacing {
    double seconds;
    GHashTable *next; /* the next free moment, by key */
};

Spacing *spacing_new(double seconds)
{
    Spacing spacing = {seconds, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free)};
    return g_memdup2(&spacing, sizeof spacing);
}

void spacing_free(Spacing *spacing)
{
    if (spacing)
        g_hash_table_unref(spacing->next);
    g_free(spacing);
}

double spacing_book(Spacing *spacing, const char *key, double now)
{
    if (!key)
        return now;
    double *next = g_hash_table_lookup(spacing->next, key);
    if (!next) {
        next = g_new0(double, 1);
        g_hash_table_insert(spacing->next, (char *)key, next);
    }
    double moment = MAX(now, *next);
    *next = moment + spacing->seconds;
    return moment;
}
