#include "provision/services/survey.h"

#include "base/clock.h"
#include "base/signals.h"

struct Survey {
    Scheduler *scheduler;
    double answered_at;

    /* The question that is under way. */
    GThread *thread;
    GPtrArray *turns;
    gint has_answer;
};

Survey *survey_new(Scheduler *scheduler)
{
    return g_memdup2(&(Survey){.scheduler = scheduler}, sizeof(Survey));
}

void survey_free(Survey *survey)
{
    if (!survey)
        return;
    if (survey->thread)
        json_decref(g_thread_join(survey->thread));
    g_clear_pointer(&survey->turns, g_ptr_array_unref);
    g_free(survey);
}

static json_t *ask(Scheduler *scheduler, const GPtrArray *turns, GError **error)
{
    g_autofree const char **names = g_new0(const char *, turns->len + 1);
    FOR_EACH (const Turn, turn, turns)
        names[turn_i] = turn->host->name;
    return scheduler_jobs(scheduler, names, error);
}

static void take_answer(Survey *survey, const GPtrArray *turns, const json_t *busy)
{
    survey->answered_at = clock_now();
    FOR_EACH (Turn, turn, busy ? turns : NULL) {
        g_free(turn->jobs);
        turn->jobs = turn_describe_jobs(json_object_get(busy, turn->host->name));
    }
}

bool survey_take(Survey *survey, const GPtrArray *turns, GError **error)
{
    signals_hold(true); /* Threads that the scheduler starts inherit this, and may outlast the call. */
    g_autoptr(json_t) busy = ask(survey->scheduler, turns, error);
    signals_hold(false);
    take_answer(survey, turns, busy);
    return busy;
}

static void *ask_in_background(void *data)
{
    Survey *survey = data;
    g_autoptr(GError) error = NULL;
    json_t *busy = ask(survey->scheduler, survey->turns, &error);
    g_atomic_int_set(&survey->has_answer, true);
    return busy;
}

bool survey_is_fresh(Survey *survey, const GPtrArray *turns, double seconds)
{
    if (survey->thread && !g_atomic_int_get(&survey->has_answer))
        return false;
    if (survey->thread) {
        g_autoptr(json_t) busy = g_thread_join(g_steal_pointer(&survey->thread));
        g_autoptr(GPtrArray) asked = g_steal_pointer(&survey->turns);
        take_answer(survey, asked, busy);
        return true;
    }
    if (clock_now() - survey->answered_at <= seconds)
        return true;
    survey->turns = g_ptr_array_copy((GPtrArray *)turns, NULL, NULL);
    g_ptr_array_set_free_func(survey->turns, NULL);
    survey->has_answer = false;
    survey->thread = g_thread_new("survey", ask_in_background, survey);
    return false;
}
