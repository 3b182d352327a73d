#include "cli/writers/blame.h"
#include "base/text.h"
#include "base/text_file.h"
#include "cli/launch.h"
#include "provision/jobs/blame.h"
#include "provision/jobs/job_files.h"
#include "provision/views/blame.h"

typedef struct {
    char *hostfile, *ranks_per_host, *job, *wait;
    gboolean drain, no_test, remove_failed;
} Flags;

static void flags_clear(Flags *flags)
{
    g_free(flags->hostfile);
    g_free(flags->ranks_per_host);
    g_free(flags->job);
    g_free(flags->wait);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

static bool parse(Cli *cli, Flags *flags, GError **error)
{
    const GOptionEntry options[] = {
        {"hostfile", 0, 0, G_OPTION_ARG_FILENAME, &flags->hostfile, "The job's hosts, in rank order", "FILE"},
        {"ranks-per-host", 0, 0, G_OPTION_ARG_FILENAME, &flags->ranks_per_host,
         "How many ranks ran on each host", "N"},
        {"job", 0, 0, G_OPTION_ARG_FILENAME, &flags->job, "The job's id (default: the one in its logs)",
         "ID"},
        {"drain", 0, 0, G_OPTION_ARG_NONE, &flags->drain,
         "Drain the suspects, validate them and run a burn-in", NULL},
        {"no-test", 0, 0, G_OPTION_ARG_NONE, &flags->no_test,
         "With --drain: only drain, and wait for nothing", NULL},
        {"wait", 0, 0, G_OPTION_ARG_FILENAME, &flags->wait,
         "With --drain: skip the burn-in of a host that is still busy after this (default: 48h)", "TIME"},
        {"remove-failed", 0, 0, G_OPTION_ARG_NONE, &flags->remove_failed,
         "With --drain: drain even a large share of the site", NULL},
        {0}};
    if (!cli_parse(cli, options, error))
        return false;
    if (!*cli->arguments)
        return fail(error, ERR_INPUT, "name the job's logs and dumps, or their directory");
    if (!flags->drain && (flags->no_test || flags->wait || flags->remove_failed))
        return fail(error, ERR_INPUT, "--no-test, --wait and --remove-failed go only with --drain");
    if (flags->wait && !text_parse_seconds(flags->wait, &(double){0}))
        return fail(error, ERR_INPUT, "--wait takes a time such as 90m or 48h; not '%s'", flags->wait);
    g_autofree char *typed = g_steal_pointer(&flags->job);
    return !typed || (flags->job = cli_read_text("--job", typed, error));
}

static bool read_layout(const Flags *flags, JobFiles *files, Hostfile **hostfile, GError **error)
{
    gint64 each = 0;
    if (flags->ranks_per_host &&
        !g_ascii_string_to_signed(flags->ranks_per_host, 10, 1, JOB_MAX_RANKS_PER_HOST, &each, NULL))
        return fail(error, ERR_INPUT, "--ranks-per-host takes a number from 1 to %d; not '%s'",
                    JOB_MAX_RANKS_PER_HOST, flags->ranks_per_host);
    files->ranks_per_host = (int)each;
    if (!flags->hostfile)
        return true;
    g_autoptr(Problems) problems = problems_new();
    g_autofree char *text = text_file_load(flags->hostfile, (Place){flags->hostfile, 0, 0}, problems);
    if (!problems_check(problems, error))
        return false;
    files->hostfile = *hostfile = hostfile_parse(text, flags->hostfile, error);
    return *hostfile;
}

/* A site file that nobody asked for must not stand in the way: the job's directory may have another
 * program's. */
static bool open_site(Cli *cli, const Flags *flags, GError **error)
{
    bool is_needed = flags->drain || cli->files || cli->state;
    if (!is_needed && !g_file_test(*cli_site_files(cli), G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(GError) problem = NULL;
    cli->ledger_is_optional = !flags->drain;
    cli->needs_ledger = cli->state && !flags->drain;
    cli->ignores_plan = true;
    bool is_open = cli_open(cli, false, is_needed ? error : &problem);
    cli->ignores_plan = false;
    if (problem) {
        say(stderr, "rackwake: going on without the site file and its ledger: %s", problem->message);
        cli_close(cli);
    }
    return is_open || !is_needed;
}

static json_t *judge(Cli *cli, const Flags *flags, const char *const *paths, GError **error)
{
    g_autoptr(Hostfile) hostfile = NULL;
    g_auto(JobFiles) files = {.job = flags->job};
    if (!read_layout(flags, &files, &hostfile, error) || !open_site(cli, flags, error) ||
        !job_files_read(&files, paths, error))
        return NULL;
    files.site = cli->site;
    g_autoptr(json_t) result = blame_judge(&files);
    bool has_ledger = cli->ledger && g_file_test(cli->ledger_path, G_FILE_TEST_EXISTS);
    if (has_ledger && !blame_view_add(result, cli->site, cli->ledger, error))
        return NULL;
    return g_steal_pointer(&result);
}

static void choose_suspects(Cli *cli, const json_t *result)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    JSON_EACH (suspect, json_at(result, "suspects"))
        g_strv_builder_add(names, site_find_host(cli->site, json_text(suspect, "host"))->name);
    g_strfreev(cli->arguments);
    cli->arguments = g_strv_builder_end(names);
}

static void advise(json_t *result, const char *before)
{
    g_autofree char *range = range_of(json_at(result, "drained/hosts"));
    const char *quote = strchr(range, '[') ? "'" : "";
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *word = g_strconcat(quote, range, quote, NULL);
    g_string_printf(text, "Run the job again. %s `rackwake pool resume HOSTS`.", before);
    g_string_replace(text, "HOSTS", word, 0);
    json_put(result, "next", text->str);
}

static void test_suspects(Cli *cli, const Flags *flags, json_t *result, GError **error)
{
    int status;
    cli_close(cli);
    cli->yes = true; /* The question before the drain was about this too. */
    cli->rollout.afresh = true;
    cli->rollout.wait = g_strdup(flags->wait);
    cli->rollout.halt_after = g_strdup("0"); /* Suspects are expected to fail. */
    Launch run = {.job = job_test_suspects};
    json_t *tests = launch_quietly(cli, &run, &status, error);
    json_object_set_new(result, "tests", tests);
    if (tests && status == EXIT_FINE)
        advise(result, "The tests found nothing. Try the links with `rackwake test pairs`, and then return "
                       "the hosts with");
    else if (tests)
        advise(result,
               "Mend what the tests found, which `rackwake repairs` lists, and then return the hosts with");
}

/* False if nothing was drained. */
static bool drain(Cli *cli, const Flags *flags, const char *first_path, json_t *result, GError **error)
{
    if (!blame_may_drain(result, cli->site, cli->ledger, flags->remove_failed, error))
        return false;
    choose_suspects(cli, result);
    cli_close(cli);
    g_autofree char *path = g_canonicalize_filename(first_path, NULL),
                    *name = g_filename_display_basename(path),
                    *reason = json_text(result, "job")
                                  ? g_strconcat(BLAME_REASON "job ", json_text(result, "job"), NULL)
                                  : g_strconcat(BLAME_REASON "the job in ", name, NULL);
    Launch run = {.job = flags->no_test ? job_drain_suspects : job_drain_suspects_for_tests,
                  .options.drain_reason = reason};
    int status;
    json_t *drained = launch_quietly(cli, &run, &status, error);
    if (!drained)
        return false;
    json_put(drained, "reason", reason);
    json_object_set_new(result, "drained", drained);
    advise(result, "Test the suspects with `rackwake validate --long HOSTS`, and then return them with");
    if (blame_record(result, cli->site, cli->ledger, error) && !flags->no_test && !run.was_interrupted)
        test_suspects(cli, flags, result, error);
    return true;
}

static int blame(Cli *cli, GError **error)
{
    g_auto(Flags) flags = {0};
    if (!parse(cli, &flags, error))
        return EXIT_NOT_STARTED;
    g_auto(GStrv) paths = g_steal_pointer(&cli->arguments);
    cli->arguments = g_new0(char *, 1);
    g_autoptr(json_t) result = judge(cli, &flags, (const char *const *)paths, error);
    if (!result)
        return EXIT_NOT_STARTED;
    if (!cli->json) {
        write_blame(result);
        fflush(stdout); /* before the question */
    }
    if (flags.drain && json_array_size(json_at(result, "suspects")) &&
        !drain(cli, &flags, *paths, result, error))
        return EXIT_NOT_STARTED;
    output(cli, result, write_blame_end);
    return same(json_text(result, "verdict"), "healthy") ? EXIT_FINE : EXIT_NOT_FINE;
}

const Command blame_command = {
    "blame",
    "PATH...",
    "Name the hosts that made a job fail, from its logs and flight-recorder dumps.\n"
    "The verdict is hardware, software, inconclusive or healthy. It needs no site file.",
    "rackwake blame slurm-4711.out dumps/ --hostfile hosts --ranks-per-host 8",
    TAKES_YES,
    blame};
