#include "cli/writers/search.h"

static char *format_figure(const json_t *size, const char *key)
{
    double figure = json_quantity(size, key);
    return figure > 0 ? g_strdup_printf("%.1f", figure) : g_strdup("-");
}

static void write_sizes(const json_t *sizes)
{
    g_autoptr(GPtrArray) table =
        table_new(WORDS("HOSTS", "RUNS", "PASSED", "MEDIAN GB/s", "LOWEST", "EXPECTED"));
    JSON_EACH (size, sizes) {
        g_autofree char *hosts = json_to_text(json_at(size, "hosts")),
                        *runs = json_to_text(json_at(size, "runs")),
                        *passed = json_to_text(json_at(size, "passed")),
                        *median = format_figure(size, "median"), *lowest = format_figure(size, "lowest"),
                        *expected = format_figure(size, "expected");
        table_add(table, WORDS(hosts, runs, passed, median, lowest, expected));
    }
    table_write(table, stdout);
    say(stdout, "%s", "");
}

static void write_example(const json_t *result)
{
    const json_t *run = json_array_get(json_at(result, "runs"), (size_t)json_int(result, "example/run") - 1);
    const json_t *tail = json_at(result, "example/tail");
    g_autofree char *hosts = range_of(json_at(run, "hosts"));
    say(stdout, "Run %d failed on %s: %s. %s", (int)json_int(run, "number"), hosts, shown(run, "failure"),
        json_array_size(tail) ? "Its output ends:" : "It printed nothing.");
    JSON_EACH (line, tail)
        say(stdout, "    %s", json_string_value(line));
    say(stdout, "%s", "");
}

static void write_runs(const json_t *result)
{
    size_t runs = json_array_size(json_at(result, "runs"));
    int failed = 0, rounds = (int)json_int(result, "rounds");
    JSON_EACH (run, json_at(result, "runs"))
        failed += json_text(run, "failure") != NULL;
    if (runs)
        say(stdout, "%d of %zu run%s failed, in %d round%s. The output is in %s", failed, runs,
            runs == 1 ? "" : "s", rounds, rounds == 1 ? "" : "s", shown(result, "directory"));
}

static void write_verdict(const json_t *result)
{
    static const struct {
        const char *verdict, *words;
    } verdicts[] = {{"job", "the job. No host is to blame."},
                    {"large-groups", "only large groups fail. No host is to blame."},
                    {"healthy", "healthy. The job passed every time, so no failure could be reproduced."},
                    {"inconclusive", "inconclusive. No host is blamed."}};
    for (size_t i = 0; i < G_N_ELEMENTS(verdicts); i++)
        if (same(json_text(result, "verdict"), verdicts[i].verdict))
            say(stdout, "Verdict: %s", verdicts[i].words);
    g_autofree char *culprits = range_of(json_at(result, "culprits"));
    if (*culprits)
        say(stdout, "Verdict: the job fails because of %s.", culprits);
}

void write_search(const json_t *result)
{
    if (json_array_size(json_at(result, "sizes")))
        write_sizes(json_at(result, "sizes"));
    if (json_at(result, "example"))
        write_example(result);
    write_runs(result);
    g_autofree char *cleared = range_of(json_at(result, "cleared")),
                    *unsettled = range_of(json_at(result, "unsettled"));
    if (*cleared)
        say(stdout, "Cleared: %s", cleared);
    if (*unsettled)
        say(stdout, "Neither blamed nor cleared: %s", unsettled);
    write_verdict(result);
}
