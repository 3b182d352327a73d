/* The job that takes hosts out of service for good. */
#include "provision/jobs/jobs.h"
#include "provision/maas/maas.h"
#include "provision/netboot/netboot.h"
#include "provision/steps/steps.h"

#include <sys/socket.h>

/* A host whose BMC is dead is still drained as retired, although it cannot be switched off. It leaves MAAS's
 * pool before it is released, so that nobody is handed it. */
static const Step *const steps_to_retire[] = {
    &discover_optional_step,
    &retire_check_step,
    &maas_check_release_step,
    &await_turn_step,
    &vacate_step,
    &retire_step,
    &maas_withdraw_step,
    &retire_shut_down_step,
    &maas_release_step,
    &retire_finish_step,
    NULL,
};

static const Step *const steps_to_wipe[] = {
    &discover_step,           &retire_check_step,  &await_turn_step, &vacate_step,        &retire_claim_step,
    &netboot_erase_boot_step, &netboot_erase_step, &retire_step,     &retire_finish_step, NULL,
};

static bool can_wipe(const Site *site, const GPtrArray *hosts, GError **error)
{
    if (site->installer == INSTALLER_MAAS)
        return fail(
            error, ERR_INPUT,
            "--wipe needs rackwake's own ramdisk, but MAAS answers this site's network boots. If MAAS "
            "erases disks on release, `retire --erase-data` allows that, but nothing verifies it.");
    if (!site->netboot.interface || !site->ssh.key)
        return fail(error, ERR_INPUT,
                    "--wipe: the site file must give install.netboot.interface and ssh.key");
    FOR_EACH (const Host, host, hosts) {
        if (!host->network || host->network->subnet.family != AF_INET)
            return fail(error, ERR_INPUT, "--wipe: %s needs an IPv4 address in one of 'networks'",
                        host->name);
        if (site->netboot.proxy && host->boot_method == BOOT_HTTP)
            return fail(error, ERR_INPUT, "--wipe: %s boots by HTTP, which needs install.netboot.dhcp: full",
                        host->name);
    }
    return true;
}

static bool check(const Job *job, const Site *site, const GPtrArray *hosts, GError **error)
{
    if (job->options.erase_data && site->installer != INSTALLER_MAAS)
        return fail(error, ERR_INPUT, "--erase-data is for a site with MAAS; here, --wipe erases the drives");
    return !job->options.wipe || can_wipe(site, hosts, error);
}

static const char *warning_of(const Options *options)
{
    if (options->wipe)
        return "retire these hosts, and ERASE ALL THE DRIVES of each, beyond recovery";
    return options->erase_data ? "retire and power OFF these hosts, and let MAAS ERASE ALL THE DRIVES of each"
                               : "retire and power OFF";
}

void job_retire(Job *job)
{
    Options *options = &job->options;
    options->parts = FACTS_ALL;
    options->retires = options->stays_out = true;
    job_roll(job, options->wipe ? "retire --wipe" : "retire");
    job->steps = options->wipe ? steps_to_wipe : steps_to_retire;
    job->needs = options->wipe ? NEED_BMC | NEED_SSH : NEED_BMC;
    job->check = check;
    job->warning = g_strdup(warning_of(options));
    job->only_stops = !options->wipe && !options->erase_data;
    job->writes = job->needs_selection = job->own_work_only = true;
}
