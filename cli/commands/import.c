#include "base/yaml_write.h"
#include "cli/writers/output.h"
#include "inventory/import/passwords.h"
#include "inventory/import/sheet.h"

static void write_entries(const json_t *result)
{
    g_autofree char *text = yaml_write(json_at(result, "hosts"), 0);
    fputs(text, stdout);
}

static void write_notes(const Sheet *sheet, const char *secrets)
{
    g_auto(GStrv) unused = json_to_words(sheet->unused);
    g_autofree char *list = g_strjoinv(", ", unused);
    if (*list)
        say(stderr, "rackwake: columns not read (see --column): %s", list);
    if (json_object_size(sheet->passwords))
        say(stderr, "rackwake: the passwords are in %s", secrets);
}

static int import(Cli *cli, GError **error)
{
    g_auto(GStrv) columns = NULL;
    g_autofree char *names = NULL, *profile = NULL, *secrets = NULL;
    const GOptionEntry options[] = {
        {"column", 0, 0, G_OPTION_ARG_STRING_ARRAY, &columns,
         "Read this key from this column; may be repeated", "KEY=HEADER"},
        {"names", 0, 0, G_OPTION_ARG_STRING, &names, "Name the rows of a sheet that has no names", "RANGE"},
        {"profile", 0, 0, G_OPTION_ARG_STRING, &profile, "Give every host this profile", "NAME"},
        {"secrets", 0, 0, G_OPTION_ARG_STRING, &secrets, "Add passwords to this file (default secrets.yaml)",
         "FILE"},
        {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    if (g_strv_length(cli->arguments) != 1) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "name one CSV file to import");
        return EXIT_NOT_STARTED;
    }
    const SheetOptions how = {columns, names, profile, secrets ? secrets : "secrets.yaml"};
    g_autoptr(Sheet) sheet = sheet_read(*cli->arguments, &how, error);
    if (!sheet || !sheet_save_passwords(how.secrets, sheet->passwords, error))
        return EXIT_NOT_STARTED;
    g_autoptr(json_t) result = json_pack("{sO}", "hosts", sheet->hosts);
    output(cli, result, write_entries);
    write_notes(sheet, how.secrets);
    return EXIT_FINE;
}

const Command import_command = {
    "import",
    "FILE.csv",
    "Print host entries from a NetBox export or a delivery sheet.\nIt needs no site file. Passwords go to a "
    "private file, and the entries refer to it.",
    "rackwake import delivery.csv --names 'gpu[001-064]' --profile gpu >hosts.yaml",
    0,
    import};
