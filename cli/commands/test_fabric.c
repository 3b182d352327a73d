#include "cli/flow_flags.h"
#include "cli/group_test.h"
#include "provision/jobs/cluster/soak.h"

#define USUAL_DURATION "10m"
#define LONGEST_TEST (7 * 24 * 3600)
#define IDLE_LINKS_SHOWN 20

static void write_idle_links(const json_t *links)
{
    JSON_EACH (ends, links) {
        const json_t *one = json_array_get(ends, 0), *other = json_array_get(ends, 1);
        if (ends_i == IDLE_LINKS_SHOWN) {
            say(stdout, "not loaded: %zu more, which --json lists", json_array_size(links) - ends_i);
            return;
        }
        say(stdout, "not loaded: %s:%s to %s:%s", shown(one, "device"), shown(one, "port"),
            shown(other, "device"), shown(other, "port"));
    }
}

static void write_soak(const json_t *result)
{
    if (!json_at(result, "links"))
        return;
    JSON_EACH (fault, json_at(result, "faults"))
        say(stdout, "%s %s: %s", shown(fault, "result"), shown(fault, "code"), shown(fault, "message"));
    write_idle_links(json_at(result, "not_loaded"));
    say(stdout,
        "Links: %" G_GINT64_FORMAT ". Between these hosts: %" G_GINT64_FORMAT
        ". Loaded, by their counters: %" G_GINT64_FORMAT ". In one direction only: %" G_GINT64_FORMAT
        ". Faults: %zu.",
        json_int(result, "links"), json_int(result, "in_reach"), json_int(result, "loaded"),
        json_int(result, "one_way"), json_array_size(json_at(result, "faults")));
    say(stdout, "The idlest link carried what takes it %g s at its full rate.",
        json_quantity(result, "least_busy_seconds"));
    if (json_int(result, "unlike_plan"))
        say(stdout,
            "The links were loaded as they are cabled, and %" G_GINT64_FORMAT
            " of the plan's are missing, disabled or lead "
            "elsewhere. `rackwake fabric` lists them.",
            json_int(result, "unlike_plan"));
}

static int test_fabric(Cli *cli, GError **error)
{
    g_autofree char *duration = NULL, *on = NULL, *words = NULL;
    gboolean host_memory = FALSE;
    const GOptionEntry options[] = {
        {"duration", 0, 0, G_OPTION_ARG_FILENAME, &duration,
         "How long to load it (default: " USUAL_DURATION ")", "TIME"},
        {"on", 0, 0, G_OPTION_ARG_FILENAME, &on, "Read the fabric on this one of the hosts", "HOST"},
        FLOW_OPTIONS(&host_memory, &words),
        {0}};
    g_auto(SoakTest) soak = {0};
    if (!cli_parse(cli, options, error) ||
        !flow_flags_read_duration(duration ? duration : USUAL_DURATION, 1, LONGEST_TEST, &soak.duration,
                                  error) ||
        !flow_flags_read_words(words, &soak.flows, error))
        return EXIT_NOT_STARTED;
    soak.on = on;
    soak.flows.host_memory = host_memory;
    GroupTest test = soak_test(&soak);
    return group_test_launch(cli, &test, write_soak, error);
}

const Command test_fabric_command = {
    "test fabric",
    "HOSTS",
    "Load every InfiniBand link between the hosts at once, and name the links that err or drop.\n"
    "The ports' counters prove which links were loaded. A loaded link that passes has its intermittent "
    "faults closed.",
    "rackwake test fabric --all --duration 1h",
    TAKES_HOSTS | TAKES_YES | TAKES_GROUP,
    test_fabric};
