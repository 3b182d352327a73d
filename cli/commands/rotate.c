#include "cli/launch.h"
#include "provision/views/rotation.h"

enum { BMC_PASSWORD, SSH_KEY };

static void write_rotation(const json_t *result)
{
    write_changes(result);
    const char *previous = json_text(result, "rotation/previous");
    g_autofree char *left = range_of(json_at(result, "rotation/left"));
    g_autofree char *bare = range_of(json_at(result, "rotation/without_system"));
    g_autofree char *retired = range_of(json_at(result, "rotation/retired"));
    const char *all = *bare || *retired ? "Every other host" : "Every host";
    if (*retired)
        say(stdout, "Retired, and left with what they have unless they are named: %s.", retired);
    if (*bare)
        say(stdout, "Not looked at, since the ledger knows of no system on them: %s. Adopt any that has one.",
            bare);
    if (*left && previous)
        say(stdout, "Keep %s in the site file: this run has not shown that %s can do without it.", previous,
            left);
    else if (*left)
        say(stdout, "This run has not shown that the keys are up to date on %s.", left);
    else if (previous)
        say(stdout, "%s is done. Take %s out of the site file.", all, previous);
    else
        say(stdout, "%s is done.", all);
}

/* A site may change the password of one profile and not of another. */
static bool keep_covered_hosts(const Cli *cli, G_GNUC_UNUSED const Launch *launch, GError **error)
{
    for (guint i = cli->hosts->len; i-- > 0;)
        if (!rotation_covers_bmc(cli->hosts->pdata[i]))
            g_ptr_array_remove_index(cli->hosts, i);
    return cli->hosts->len ||
           fail(error, ERR_INPUT,
                "there is nothing to rotate: give these hosts the new password as bmc.password, and the one "
                "that they have now as bmc.previous_password");
}

static int rotate(Cli *cli, GError **error)
{
    gboolean dry_run = FALSE, remove_unlisted = FALSE;
    const GOptionEntry options[] = {
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run, "Show what would change, and change nothing", NULL},
        {"remove-unlisted", 0, 0, G_OPTION_ARG_NONE, &remove_unlisted,
         "Also remove the SSH keys that others have added", NULL},
        {0}};
    int kind = cli_parse(cli, options, error) ? cli_verb(cli, WORDS("bmc-password", "ssh-key"), error) : -1;
    if (kind < 0)
        return EXIT_NOT_STARTED;
    if (remove_unlisted && kind != SSH_KEY) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "--remove-unlisted goes with ssh-key");
        return EXIT_NOT_STARTED;
    }
    Launch launch = {.job = kind == SSH_KEY ? job_rotate_keys : job_rotate_password,
                     .options = {.dry_run = dry_run, .remove_unlisted = remove_unlisted},
                     .check = kind == BMC_PASSWORD ? keep_covered_hosts : NULL};
    cli->needs_ledger = kind == SSH_KEY;
    int status;
    g_autoptr(json_t) result = launch_quietly(cli, &launch, &status, error);
    if (!result)
        return status;
    rotation_add_view(result, cli->site, cli->ledger, kind == SSH_KEY);
    if (!ledger_check(cli->ledger, error))
        return EXIT_NOT_FINE;
    output(cli, result, dry_run ? write_changes : write_rotation);
    JSON_EACH (host, kind == BMC_PASSWORD ? json_at(result, "hosts") : NULL)
        if (rotation_is_unshared(host))
            return EXIT_NOT_FINE;
    return status;
}

const Command rotate_command = {
    "rotate",
    "bmc-password|ssh-key HOSTS",
    "Replace the BMCs' password or the hosts' SSH keys, and prove the new by a fresh login.\n"
    "The site file gives the new one as bmc.password or ssh.key, and the old one as bmc.previous_password "
    "or\n"
    "ssh.previous_key. ssh-key also adds and removes the team's keys, as ssh.authorized_keys lists them.",
    "rackwake rotate bmc-password --all",
    TAKES_HOSTS | TAKES_YES,
    rotate};
