/* A scheduler that is three commands of the site's: `drain`, `idle` and `resume`.
 *
 * What they print is dropped, since it may hold any secret. Only they can know whose a drain is, so they are
 * trusted to leave other people's alone. */
#include "base/process.h"
#include "pool/scheduler/kind.h"

/* From this status on, it is the shell that speaks: the command could not be run, or a signal ended it. */
#define FIRST_SHELL_STATUS 126

typedef struct {
    const Site *site;
    GMutex mutex;
    json_t *jobs;
    GError *error; /* the first */
} Survey;

static void *commands_open(const Site *site, G_GNUC_UNUSED GError **error)
{
    return (Site *)site;
}

static void commands_close(G_GNUC_UNUSED void *site)
{
}

/* The exit status, if it is at most `most`. Otherwise -1 and an error. */
static int run_command(const Site *site, const char *name, const char *command, const char *host,
                       const char *reason, int most, GError **error)
{
    g_autofree char *with_host = g_strconcat("RACKWAKE_HOST=", host, NULL),
                    *with_reason = g_strconcat("RACKWAKE_REASON=", reason, NULL);
    int status =
        process_capture(WORDS("env", with_host, with_reason, "sh", "-c", command),
                        site->scheduler.commands.directory, site->timeouts.scheduler, NULL, NULL, error);
    if (status > most)
        process_explain_exit(status, error);
    else if (status >= 0)
        return status;
    g_prefix_error(error, "the `%s` command failed: ", name);
    return -1;
}

static bool commands_drain(void *self, const char *host, const char *reason, GError **error)
{
    const Site *site = self;
    return run_command(site, "drain", site->scheduler.commands.drain, host, reason, 0, error) == 0;
}

static bool commands_resume(void *self, const char *host, GError **error)
{
    const Site *site = self;
    return run_command(site, "resume", site->scheduler.commands.resume, host, "", 0, error) == 0;
}

static bool has_failed(Survey *survey)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&survey->mutex);
    return survey->error;
}

static void ask_host(void *host, void *data)
{
    Survey *survey = data;
    const Site *site = survey->site;
    if (has_failed(survey))
        return;
    g_autoptr(GError) error = NULL;
    int status =
        run_command(site, "idle", site->scheduler.commands.idle, host, "", FIRST_SHELL_STATUS - 1, &error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&survey->mutex);
    if (status < 0 && !survey->error)
        g_propagate_prefixed_error(&survey->error, g_steal_pointer(&error), "for %s, ", (char *)host);
    if (status > 0)
        json_append_to(survey->jobs, host, "jobs that the `idle` command knows of");
}

static json_t *commands_jobs(void *self, const char *const *hosts, GError **error)
{
    g_autoptr(json_t) jobs = json_object();
    Survey survey = {.site = self, .jobs = jobs};
    g_mutex_init(&survey.mutex);
    GThreadPool *pool = g_thread_pool_new(ask_host, &survey, SCHEDULER_CALLS_AT_ONCE, FALSE, NULL);
    for (const char *const *host = hosts; *host; host++)
        g_thread_pool_push(pool, (char *)*host, NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    g_mutex_clear(&survey.mutex);
    if (!survey.error)
        return g_steal_pointer(&jobs);
    g_propagate_error(error, survey.error);
    return NULL;
}

const SchedulerCalls commands_calls = {
    .name = "the scheduler",
    .open = commands_open,
    .close = commands_close,
    .drain = commands_drain,
    .resume = commands_resume,
    .jobs = commands_jobs,
};
