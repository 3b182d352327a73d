#include "provision/services/survey.h"

#include "base/clock.h"
#include "base/signals.h"

#define SMALLEST_BATCH 8

struct Survey {
    Scheduler *scheduler;
    double answered_at;

    /* The question that is under way. */
    GThread *thread;
    GPtrArray *turns;
    guint wanted, asked; /* how many idle hosts, and how many of `turns` */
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

static json_t *ask(Scheduler *scheduler, const GPtrArray *turns, guint first, guint count, GError **error)
{
    g_autofree const char **names = g_new0(const char *, count + 1);
    for (guint i = 0; i < count; i++)
        names[i] = ((const Turn *)turns->pdata[first + i])->host->name;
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
    g_autoptr(json_t) busy = ask(survey->scheduler, turns, 0, turns->len, error);
    signals_hold(false);
    take_answer(survey, turns, busy);
    return busy;
}

/* Three commands cost a process for each host, so they are asked only until enough hosts are idle. */
static json_t *find_idle(Survey *survey)
{
    const GPtrArray *turns = survey->turns;
    guint batch = scheduler_can_show(survey->scheduler) ? turns->len : MAX(survey->wanted, SMALLEST_BATCH);
    g_autoptr(json_t) busy = json_object();
    for (survey->asked = 0;
         survey->asked < turns->len && survey->asked - json_object_size(busy) < survey->wanted;) {
        guint count = MIN(batch, turns->len - survey->asked);
        g_autoptr(GError) error = NULL;
        json_t *more = ask(survey->scheduler, turns, survey->asked, count, &error);
        if (!more)
            return NULL;
        json_object_update_new(busy, more);
        survey->asked += count;
    }
    return g_steal_pointer(&busy);
}

static void *ask_in_background(void *data)
{
    Survey *survey = data;
    json_t *busy = find_idle(survey);
    g_atomic_int_set(&survey->has_answer, true);
    return busy;
}

bool survey_is_fresh(Survey *survey, const GPtrArray *turns, guint wanted, double seconds)
{
    if (survey->thread && !g_atomic_int_get(&survey->has_answer))
        return false;
    if (survey->thread) {
        g_autoptr(json_t) busy = g_thread_join(g_steal_pointer(&survey->thread));
        g_autoptr(GPtrArray) asked = g_steal_pointer(&survey->turns);
        bool is_partial = busy && survey->asked < asked->len;
        g_ptr_array_set_size(asked, (int)survey->asked);
        take_answer(survey, asked, busy);
        if (is_partial)
            survey->answered_at = -G_MAXDOUBLE;
        return true;
    }
    if (clock_now() - survey->answered_at <= seconds)
        return true;
    survey->turns = g_ptr_array_copy((GPtrArray *)turns, NULL, NULL);
    g_ptr_array_set_free_func(survey->turns, NULL);
    survey->wanted = wanted;
    survey->has_answer = false;
    survey->thread = g_thread_new("survey", ask_in_background, survey);
    return false;
}
