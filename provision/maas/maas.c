#include "provision/maas/maas.h"

#include "provision/maas/disks.h"
#include "provision/maas/erasing.h"
#include "provision/maas/settings.h"
#include "provision/steps/steps.h"

/* A machine leaves the pool before it is released, so that nobody is handed it. */
static const Step leave_pool_step = {"mirror", mirror_host, true, NULL};

static const Step *const steps[] = {&leave_pool_step,   &maas_enlist_step,  &maas_commission_step,
                                    &maas_inspect_step, &maas_scripts_step, &maas_prepare_step,
                                    &confirm_bios_step, &maas_deploy_step,  NULL};

static bool check_key(Maas *maas, GError **error)
{
    g_autoptr(json_t) user = maas_probe(maas->client, "users/?op=whoami", NULL, error);
    if (!user)
        return false;
    if (!(maas->username = json_dup_trimmed(user, "username")))
        return fail(error, ERR_INPUT, "what answers at install.maas.url is not MAAS's API");
    return json_is_true(json_at(user, "is_superuser")) ||
           fail(error, ERR_INPUT, "the MAAS user '%s' is no administrator, which commissioning needs",
                maas->username);
}

/* An Ubuntu series may be named alone, and MAAS lists a custom image without its "custom/". */
static bool check_series(const json_t *images, const Host *host, GError **error)
{
    g_autofree char *ubuntu = g_strconcat("ubuntu/", host->series, NULL);
    g_autoptr(GString) known = g_string_new(NULL);
    size_t i;
    json_t *image;
    json_array_foreach (images, i, image) {
        const char *name = json_text(image, "name"), *architecture = json_text(image, "architecture");
        if (!name || !architecture || !g_str_has_prefix(architecture, "amd64/"))
            continue;
        g_autofree char *custom = g_strconcat("custom/", name, NULL);
        if (same(name, host->series) || same(name, ubuntu) || same(custom, host->series))
            return true;
        if (!strstr(known->str, name))
            g_string_append_printf(known, "%s%s", known->len ? ", " : "", name);
    }
    return fail(error, ERR_INPUT, "%s: MAAS has no amd64 image of the series '%s'; it has %s", host->name,
                host->series, known->len ? known->str : "none");
}

const json_t *maas_subnet_of(const Maas *maas, const Host *host)
{
    Address address, subnet;
    const json_t *best = NULL;
    int best_prefix = 0;
    address_parse(host->address, &address);
    for (size_t i = 0; i < json_array_size(maas->subnets); i++) {
        const char *cidr = json_text(json_array_get(maas->subnets, i), "cidr");
        if (cidr && address_parse_subnet(cidr, &subnet) && address_in(&address, &subnet) &&
            subnet.prefix > best_prefix) {
            best = json_array_get(maas->subnets, i);
            best_prefix = subnet.prefix;
        }
    }
    return best;
}

static bool check_site(Maas *maas, const GPtrArray *hosts, GError **error)
{
    g_autoptr(json_t) images = maas_probe(maas->client, "boot-resources/", NULL, error);
    if (!images || !(maas->subnets = maas_probe(maas->client, "subnets/", NULL, error)))
        return false;
    FOR_EACH (const Host, host, hosts) {
        if (!check_series(images, host, error))
            return false;
        if (!maas_subnet_of(maas, host))
            return fail(error, ERR_INPUT, "%s: MAAS has no subnet that holds %s", host->name, host->address);
    }
    g_autoptr(json_t) erases =
        maas_probe(maas->client, "maas/?op=get_config", WORDS("name", ERASING_SETTING), error);
    maas->erases_on_release = erases && erasing_is_on(erases);
    if (maas->erases_on_release)
        maas->installer.release_warning = "MAAS is set to erase ALL disks of a machine that is released, so "
                                          "none is released without --erase-data.";
    return erases;
}

/* Whatever would stop the install later, and can be known now, stops it while the host is still in service.
 */
static Outcome check_free(Task *task)
{
    Outcome outcome = ownership_check(task);
    const json_t *machine = machine_state(task)->machine;
    if (outcome || !machine || task->installer_at_work)
        return outcome;
    outcome = settings_check(task, machine);
    if (!outcome && erasing_needs_release(machine))
        outcome = erasing_check(task, machine);
    if (!outcome && task->job->dry && !task->record->maas_id)
        settings_plan(task, machine);
    return outcome == OUTCOME_STOP ? check_root_refuse(task) : outcome;
}

static void release(Installer *installer, Task *task)
{
    if (((Maas *)installer)->watch && task->installer_state)
        events_forget(((Maas *)installer)->watch, json_text(machine_state(task)->machine, "system_id"));
}

static char *alarm_of(Installer *installer)
{
    return ((Maas *)installer)->watch ? events_alarm(((Maas *)installer)->watch) : NULL;
}

static void maas_free(Installer *installer)
{
    Maas *maas = (Maas *)installer;
    events_stop(maas->watch);
    maas_client_free(maas->client);
    json_decref(maas->subnets);
    g_free(maas->username);
    g_free(maas);
}

Installer *maas_start(Job *job, const GPtrArray *hosts, GError **error)
{
    Maas *maas = g_new(Maas, 1);
    *maas = (Maas){.installer = {.steps = steps,
                                 .check_free = check_free,
                                 .check_disks = disks_judge_working,
                                 .put_back = enlist_put_back,
                                 .mirror = mirror_host,
                                 .check_machine = known_as_check,
                                 .recall_drain = mirror_recall_drain,
                                 .settle_release = ownership_settle_release,
                                 .release = release,
                                 .alarm = alarm_of,
                                 .free = maas_free},
                   .client = maas_client_new(job->site, &job->aborts_calls, error)};
    g_autoptr(GError) unreachable = NULL;
    bool ready = maas->client;
    if (ready && !hosts)
        check_key(maas, &unreachable);
    else if (ready)
        ready = check_key(maas, error) && check_site(maas, hosts, error) &&
                (job->dry || (maas->watch = events_start(maas->client, job, error)));
    if (ready)
        return &maas->installer;
    maas_free(&maas->installer);
    return NULL;
}
