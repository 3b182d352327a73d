#include "provision/engine/limits.h"

struct Gate {
    Limits limits;
    GQueue queue;
    int installing;
    GPtrArray *first;     /* the tokens that started first */
    char *common_failure; /* of those among them that have ended */
    int alike;
    bool any_passed;
    GHashTable *next_power_on; /* by rack */
};

Gate *gate_new(const Limits *limits)
{
    Gate gate = {.limits = *limits,
                 .first = g_ptr_array_new(),
                 .next_power_on = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free)};
    return g_memdup2(&gate, sizeof gate);
}

void gate_free(Gate *gate)
{
    if (!gate)
        return;
    g_queue_clear(&gate->queue);
    g_ptr_array_unref(gate->first);
    g_free(gate->common_failure);
    g_hash_table_unref(gate->next_power_on);
    g_free(gate);
}

void gate_queue(Gate *gate, void *token)
{
    g_queue_push_tail(&gate->queue, token);
}

void *gate_admit(Gate *gate)
{
    if (gate->installing >= gate->limits.installs || gate_halted_by(gate) || g_queue_is_empty(&gate->queue))
        return NULL;
    gate->installing++;
    return g_queue_pop_head(&gate->queue);
}

void *gate_turn_away(Gate *gate)
{
    return g_queue_pop_head(&gate->queue);
}

void gate_started(Gate *gate, void *token)
{
    if ((int)gate->first->len < gate->limits.first_failures && !g_ptr_array_find(gate->first, token, NULL))
        g_ptr_array_add(gate->first, token);
}

void gate_leave(Gate *gate, void *token, const char *failure)
{
    gate->installing--;
    gate->any_passed |= !failure;
    if (!failure || !g_ptr_array_find(gate->first, token, NULL))
        return;
    if (!gate->common_failure)
        gate->common_failure = g_strdup(failure);
    gate->alike += same(gate->common_failure, failure);
}

const char *gate_halted_by(const Gate *gate)
{
    return !gate->any_passed && gate->alike == gate->limits.first_failures ? gate->common_failure : NULL;
}

double gate_book_power_on(Gate *gate, const char *rack, double now)
{
    if (!rack)
        return now;
    double *next = g_hash_table_lookup(gate->next_power_on, rack);
    if (!next)
        g_hash_table_insert(gate->next_power_on, (char *)rack, next = g_new0(double, 1));
    double moment = MAX(now, *next);
    *next = moment + gate->limits.power_on_spacing;
    return moment;
}
