#include "cli/writers/output.h"
#include "provision/netboot/builder.h"

static void write_paths(const json_t *result)
{
    for (const char *const *key = WORDS("ramdisk", "image"); *key; key++)
        if (json_text(result, *key))
            say(stdout, "%s: %s", *key, json_text(result, *key));
}

static int image(Cli *cli, GError **error)
{
    g_autofree char *kernel = NULL, *directory = NULL, *mirror = NULL, *only = NULL;
    gboolean force = FALSE;
    const GOptionEntry options[] = {
        {"kernel", 0, 0, G_OPTION_ARG_FILENAME, &kernel,
         "generic (the default, for real servers) or cloud (faster, for VMs)", "NAME"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &directory,
         "Where to put them (default: ~/.cache/rackwake/KERNEL)", "DIR"},
        {"only", 0, 0, G_OPTION_ARG_FILENAME, &only, "Build only the ramdisk, or only the disk", "PART"},
        {"mirror", 0, 0, G_OPTION_ARG_FILENAME, &mirror, "The Debian mirror to use", "URL"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &force, "Build again what is already there", NULL},
        {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    g_auto(GStrv) kernels =
        cli_words("--kernel", kernel ? kernel : "generic", WORDS("generic", "cloud"), error);
    g_auto(GStrv) parts =
        kernels ? cli_words("--only", only ? only : "ramdisk,disk", WORDS("ramdisk", "disk"), error) : NULL;
    if (!parts)
        return EXIT_NOT_STARTED;
    if (!directory)
        directory = builder_cache(*kernels);
    g_autoptr(json_t) result = json_object();
    for (char **part = parts; *part; part++) {
        g_autofree char *path =
            builder_build(*part, &(BuildOptions){*kernels, directory, mirror, force}, error);
        if (!path)
            return EXIT_NOT_STARTED;
        json_put(result, same(*part, "disk") ? "image" : *part, path);
    }
    output(cli, result, write_paths);
    return EXIT_FINE;
}

const Command image_command = {"image",
                               "",
                               "Build the netboot ramdisk and a small Debian image.\nIt prints the values "
                               "for install.netboot in the site file.",
                               "rackwake image --output images",
                               0,
                               image};
