#include "provision/jobs/fabric/watch.h"
#include "base/clock.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/choose.h"
#include "cli/launch.h"
#include "cli/page.h"
#include "cli/writers/fabric.h"

#define USUAL_INTERVAL "5m"
#define MAX_INTERVAL (7 * 24 * 3600)
#define LEAST_PAUSE 1.0 /* in which other commands get at the hosts */

typedef struct {
    double interval;
    int rounds, clean_rounds;
    gboolean remove_failed;
    const char *page;
    json_t *shown; /* the states and alarms that were last printed */
    bool interrupted, lost_page;
} Watch;

static void write_round(const json_t *result)
{
    g_autofree char *time = text_from_time(clock_wall());
    say(stdout, "%s", time);
    write_states(result);
    write_fabric_faults(json_at(result, "fabric"));
    write_link_changes(json_at(result, "fabric"));
}

/* A round in which nothing has changed prints nothing, so one alarm is raised once. */
static void show_news(const Cli *cli, Watch *watch, json_t *result)
{
    json_t *summary = json_pack("{s[] sO*}", "hosts", "alarms", json_at(result, "alarms"));
    JSON_EACH (host, json_at(result, "hosts")) {
        json_array_append_new(json_at(summary, "hosts"),
                              json_pack("[OO]", json_at(host, "name"), json_at(host, "state")));
        JSON_EACH (finding, json_at(host, "findings"))
            json_append_to(summary, "hosts", json_text(finding, "code"));
    }
    JSON_EACH (fault, json_at(result, "fabric/faults")) {
        json_append_to(summary, "faults", json_text(fault, "code"));
        json_append_to(summary, "faults", json_text(fault, "subject"));
    }
    bool news = !json_equal(summary, watch->shown) || json_at(result, "fabric/disabled");
    if (json_equal(json_at(summary, "alarms"), json_at(watch->shown, "alarms")))
        json_object_del(result, "alarms");
    if (news)
        output(cli, result, write_round);
    json_decref(watch->shown);
    watch->shown = summary;
}

/* The site file is read anew for each round, and no lock is held between them. */
static int play_round(Cli *cli, Watch *watch, GError **error)
{
    Launch launch = {.job = job_watch,
                     .options = {.clean_rounds = watch->clean_rounds, .remove_failed = watch->remove_failed}};
    int status;
    g_autoptr(json_t) result = launch_quietly(cli, &launch, &status, error);
    signals_hold(true);
    watch->interrupted = launch.was_interrupted;
    if (result && !watch->interrupted && cli->site->fabric.is_given) {
        if (!fabric_watch(cli->site, cli->ledger, watch->remove_failed, result))
            status = MAX(status, EXIT_NOT_FINE);
        watch->interrupted = signals_await(0);
    }
    watch->remove_failed = false;
    if (result && !watch->interrupted)
        show_news(cli, watch, result);
    if (result && watch->page) {
        g_clear_pointer(&cli->hosts, g_ptr_array_unref);
        if (!choose_by_plan(cli, error) || !page_write(cli, watch->page, error))
            watch->lost_page = true;
    }
    cli_close(cli);
    return status;
}

static int keep_watch(Cli *cli, Watch *watch, GError **error)
{
    signals_spare_first();
    for (int round = 1;; round++) {
        double began = clock_now();
        int status = play_round(cli, watch, error);
        if (watch->interrupted)
            return EXIT_FINE;
        if (round == watch->rounds || (round == 1 && status == EXIT_NOT_STARTED))
            return status;
        if (*error)
            say(stderr, "rackwake: this round failed: %s", (*error)->message);
        g_clear_error(error);
        if (signals_await(MAX(began + watch->interval - clock_now(), MIN(watch->interval, LEAST_PAUSE))))
            return EXIT_FINE;
        signals_hold(false);
    }
}

static bool check_options(Watch *watch, const char *interval, GError **error)
{
    if (!text_parse_seconds(interval, &watch->interval) || watch->interval < 0.01 ||
        watch->interval > MAX_INTERVAL)
        return fail(error, ERR_INPUT, "--interval takes a time such as 90s or 5m, up to a week; not '%s'",
                    interval);
    if (watch->rounds < 0 || watch->clean_rounds < 1)
        return fail(error, ERR_INPUT, "--rounds and --clean-rounds take a number from 1");
    return cli_check_output("--report", watch->page, error);
}

static int watch(Cli *cli, GError **error)
{
    Watch settings = {.clean_rounds = 3};
    g_autofree char *interval = NULL, *page = NULL;
    gboolean once = FALSE;
    const GOptionEntry options[] = {
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval,
         "From the start of one round to the next (default: " USUAL_INTERVAL ")", "TIME"},
        {"clean-rounds", 0, 0, G_OPTION_ARG_INT, &settings.clean_rounds,
         "How many in a row let a host back in (default: 3)", "N"},
        {"rounds", 0, 0, G_OPTION_ARG_INT, &settings.rounds, "End after this many", "N"},
        {"once", 0, 0, G_OPTION_ARG_NONE, &once, "The same as --rounds 1", NULL},
        {"report", 0, 0, G_OPTION_ARG_FILENAME, &page, "Write the report page after each round", "FILE"},
        REMOVE_FAILED_OPTION(&settings.remove_failed),
        {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    cli->needs_ledger = true;
    settings.page = page;
    settings.rounds = once ? 1 : settings.rounds;
    int status = check_options(&settings, interval ? interval : USUAL_INTERVAL, error)
                     ? keep_watch(cli, &settings, error)
                     : EXIT_NOT_STARTED;
    json_decref(settings.shown);
    return settings.lost_page ? MAX(status, EXIT_NOT_FINE) : status;
}

const Command watch_command = {"watch",
                               "[HOSTS]",
                               "Check installed hosts again and again, and keep the pool true.\n"
                               "A failing host leaves the pool, and comes back after several clean rounds. "
                               "It runs no load and restarts nothing.\nWhere the site file has `fabric`, "
                               "each round also reads the InfiniBand fabric.",
                               "rackwake watch --interval 5m --report /var/www/html/site.html",
                               TAKES_HOSTS,
                               watch};
