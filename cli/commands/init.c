#include "base/template.h"
#include "cli/writers/output.h"
#include "provision/netboot/builder.h"

#include <errno.h>

static void write_next_steps(const json_t *result)
{
    say(stdout, "Wrote %s. Edit it, then run `rackwake check` and `rackwake discover`.",
        shown(result, "file"));
}

static int init(Cli *cli, GError **error)
{
    if (!cli_parse(cli, NULL, error))
        return EXIT_NOT_STARTED;
    const char *path = *cli_site_files(cli);
    g_autofree char *cache = builder_cache("generic"),
                    *image = g_build_filename(cache, "debian-12.raw", NULL);
    g_autoptr(json_t) values = json_pack("{so}", "image", json_from_text(image));
    g_autofree char *text = template_render(NULL, "site.yaml", values, error);
    FILE *file = text ? fopen(path, "wxe") : NULL;
    if (!file || (fputs(text, file) < 0) | (fclose(file) != 0)) {
        if (text)
            g_set_error(error, RW_ERROR, ERR_INPUT, "cannot write %s: %s", path, g_strerror(errno));
        return EXIT_NOT_STARTED;
    }
    g_autoptr(json_t) result = json_pack("{so}", "file", json_from_text(path));
    output(cli, result, write_next_steps);
    return EXIT_FINE;
}

const Command init_command = {
    "init", "",  "Write a starting site file.\nIt never overwrites one.", "rackwake init -f dc1.yaml",
    0,      init};
