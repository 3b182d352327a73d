#include "cli/launch.h"

static void write_lights(const json_t *result)
{
    JSON_EACH (host, json_at(result, "hosts")) {
        g_autofree char *unit = json_at(host, "unit") ? json_to_text(json_at(host, "unit")) : g_strdup("-");
        g_autoptr(json_t) alone = json_pack("{s[O]}", "hosts", host);
        if (json_text(host, "led"))
            say(stdout, "%s: LED %s (rack %s, unit %s)", shown(host, "name"), shown(host, "led"),
                shown(host, "rack"), unit);
        else
            write_findings(alone);
    }
}

static int locate(Cli *cli, GError **error)
{
    gboolean off = FALSE;
    const GOptionEntry options[] = {{"off", 0, 0, G_OPTION_ARG_NONE, &off, "Switch the LED off again", NULL},
                                    {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    return launch(cli, &(Launch){.job = job_locate, .options.lights = !off, .writer = write_lights}, error);
}

const Command locate_command = {"locate",
                                "[HOSTS]",
                                "Light the chassis LED, so that a technician finds the host.",
                                "rackwake locate gpu017",
                                TAKES_HOSTS,
                                locate};
