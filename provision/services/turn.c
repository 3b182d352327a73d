#include "provision/services/turn.h"

#define JOBS_SHOWN 3

static void turn_free(void *data)
{
    Turn *turn = data;
    g_free(turn->jobs);
    g_free(turn->no_answer);
    g_free(turn);
}

GHashTable *turn_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, turn_free);
}

Turn *turn_add(GHashTable *turns, const Host *host)
{
    if (!g_hash_table_contains(turns, host))
        g_hash_table_insert(turns, (Host *)host, g_memdup2(&(Turn){.host = host}, sizeof(Turn)));
    return g_hash_table_lookup(turns, host);
}

Turn *turn_of(const Task *task)
{
    return g_hash_table_lookup(task->shared->turns, task->host);
}

bool turn_is_taken(const Task *task)
{
    const Turn *turn = turn_of(task);
    return turn && turn->is_chosen && turn->state == TURN_TAKEN;
}

void turn_store(Run *run, Turn *turn, TurnState state, bool is_out)
{
    turn->state = state;
    turn->is_out = is_out;
    run_write(run);
    rollouts_put_turn(run->ledger, turn->rollout, turn->host->name, state, is_out);
}

char *turn_describe_jobs(const json_t *jobs)
{
    size_t count = json_array_size(jobs);
    if (count == 0)
        return NULL;
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(count, JOBS_SHOWN); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", json_string_value(json_array_get(jobs, i)));
    if (count > JOBS_SHOWN)
        g_string_append_printf(text, " and %zu more", count - JOBS_SHOWN);
    return g_string_free(text, FALSE);
}
