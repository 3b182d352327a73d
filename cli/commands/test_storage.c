#include "base/text.h"
#include "cli/group_test.h"
#include "cli/writers/storage.h"
#include "provision/jobs/cluster/storage.h"

#define USUAL_SIZE "8GiB"
#define USUAL_JOBS "8"
#define USUAL_DURATION "10m"
#define MOST_JOBS 64
#define MOST_TEBIBYTES 16
#define MOST_HOURS 24
#define MOST_PATH 1024

/* The path is the argument that begins with a slash, which no host's name does. Slashes that mean nothing are
 * dropped, since findings are kept by the path. */
static char *take_path(Cli *cli, GError **error)
{
    g_autofree char *typed = NULL;
    for (char **word = cli->arguments; *word;) {
        if (**word != '/') {
            word++;
            continue;
        }
        if (typed)
            return fail_null(error, ERR_INPUT, "give one path, and not both '%s' and '%s'", typed, *word);
        typed = *word;
        memmove(word, word + 1, g_strv_length(word) * sizeof *word);
    }
    if (!typed)
        return fail_null(
            error, ERR_INPUT,
            "usage: rackwake test storage PATH HOSTS, where PATH is absolute, such as /mnt/shared");
    if (strlen(typed) > MOST_PATH || !g_utf8_validate(typed, -1, NULL) ||
        text_matches(typed, "[\\x01-\\x1f]"))
        return fail_null(error, ERR_INPUT,
                         "the path must be UTF-8 of up to %d bytes, with no control characters", MOST_PATH);
    g_auto(GStrv) parts = g_strsplit(typed, "/", -1);
    g_autofree char *inner = g_build_pathv("/", parts);
    return g_strconcat("/", inner, NULL);
}

/* Each of fio's jobs writes whole blocks of 1 MiB. */
static bool read_options(StorageOptions *options, const char *size, const char *jobs, const char *duration,
                         GError **error)
{
    gint64 bytes, count;
    if (!text_parse_bytes(size, &bytes) || bytes < 1 << 20 || bytes > (gint64)MOST_TEBIBYTES << 40)
        return fail(error, ERR_INPUT, "--size takes a size from 1MiB to %dTiB; not '%s'", MOST_TEBIBYTES,
                    size);
    if (!g_ascii_string_to_signed(jobs, 10, 1, MOST_JOBS, &count, NULL))
        return fail(error, ERR_INPUT, "--jobs takes a number from 1 to %d; not '%s'", MOST_JOBS, jobs);
    if (!text_parse_seconds(duration, &options->duration) || options->duration < 1 ||
        options->duration > MOST_HOURS * 3600)
        return fail(error, ERR_INPUT, "--duration takes a time from 1s to %dh; not '%s'", MOST_HOURS,
                    duration);
    options->duration = (int)options->duration;
    options->jobs = (int)MIN(count, bytes >> 20);
    options->mebibytes = (bytes >> 20) / options->jobs * options->jobs;
    return true;
}

static int run(Cli *cli, GError **error)
{
    g_autofree char *size = NULL, *jobs = NULL, *duration = NULL, *path = NULL;
    const GOptionEntry entries[] = {
        {"size", 0, 0, G_OPTION_ARG_FILENAME, &size, "Each host writes this much (default: " USUAL_SIZE ")",
         "SIZE"},
        {"jobs", 0, 0, G_OPTION_ARG_FILENAME, &jobs,
         "Each host writes this many files at once (default: " USUAL_JOBS ")", "N"},
        {"duration", 0, 0, G_OPTION_ARG_FILENAME, &duration,
         "Limit each phase to about this long (default: " USUAL_DURATION ")", "TIME"},
        {0}};
    StorageOptions options;
    if (!cli_parse(cli, entries, error) || !(options.path = path = take_path(cli, error)) ||
        !read_options(&options, size ? size : USUAL_SIZE, jobs ? jobs : USUAL_JOBS,
                      duration ? duration : USUAL_DURATION, error))
        return EXIT_NOT_STARTED;
    GroupTest *test = storage_test_new(&options);
    int status = group_test_launch(cli, test, write_storage, error);
    storage_test_free(test);
    return status;
}

const Command test_storage_command = {
    "test storage",
    "PATH HOSTS",
    "Measure a shared file system with fio, and name the hosts that it does not serve well.\n"
    "Each host writes and reads alone. Then all write a checkpoint at once, and each verifies another's.\n"
    "It writes only in a new directory under PATH, as the SSH user, and removes that directory.",
    "rackwake test storage /mnt/shared --rack r1 --size 16GiB",
    TAKES_HOSTS | TAKES_YES | TAKES_GROUP,
    run};
