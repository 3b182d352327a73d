#include "provision/maas/maas.h"

#include "provision/maas/disks.h"
#include "provision/maas/erasing.h"
#include "provision/maas/settings.h"
#include "provision/steps/steps.h"

static const Step *const steps[] = {&maas_leave_pool_step, &maas_enlist_step,  &maas_commission_step,
                                    &maas_inspect_step,    &maas_scripts_step, &maas_prepare_step,
                                    &confirm_bios_step,    &maas_deploy_step,  NULL};
static const Step *const closing[] = {&maas_sync_step, &maas_restore_step, NULL};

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
    if (outcome || !machine || install_progress(task)->installer_at_work)
        return outcome;
    outcome = settings_check(task, machine);
    if (!outcome && erasing_needs_release(machine))
        outcome = erasing_check(task, machine);
    if (!outcome && task->dry && !task->record->maas_id)
        settings_plan(task, machine);
    return outcome == OUTCOME_STOP ? check_root_refuse(task) : outcome;
}

static void release(Installer *installer, Task *task)
{
    MaasEvents *events = ((Maas *)installer)->events;
    if (events)
        events_forget(events, json_text(machine_state(task)->machine, "system_id"));
}

/* An interruption says nothing of MAAS, so the next caller asks again. */
bool maas_connect(Maas *maas, GError **error)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&maas->connecting);
    if (!maas->client && !maas->no_client)
        maas->client = maas_client_new(maas->run->site, &maas->run->aborts_calls, &maas->no_client);
    if (!maas->client)
        return fail(error, maas->no_client->code, "%s", maas->no_client->message);
    g_autoptr(GError) trouble = NULL;
    if (!maas->has_connected && !check_key(maas, &trouble) && trouble->code == ERR_CANCELLED)
        return fail(error, ERR_CANCELLED, "%s", trouble->message);
    maas->has_connected = true;
    return true;
}

/* For an install, MAAS must answer now, and have the hosts' series and subnets. */
static bool start(Installer *installer, const GPtrArray *hosts, GError **error)
{
    Maas *maas = (Maas *)installer;
    maas->client = maas_client_new(maas->run->site, &maas->run->aborts_calls, error);
    maas->has_connected = true;
    if (!maas->client || !check_key(maas, error) || !check_site(maas, hosts, error))
        return false;
    if (maas->run->dry)
        return true;
    maas->events = events_start(maas->client, maas->run, error);
    return maas->events;
}

static void finish(Service *service)
{
    Maas *maas = (Maas *)service;
    char *outage = maas->events ? events_alarm(maas->events) : NULL;
    if (outage)
        run_alarm(maas->run, outage);
    if (g_atomic_int_get(&maas->missed_a_host))
        run_alarm(maas->run,
                  g_strdup_printf("MAAS's pool and tags were not updated: %s", maas->no_client->message));
}

static void clear_maas(Service *service)
{
    Maas *maas = (Maas *)service;
    events_stop(maas->events);
    maas_client_free(maas->client);
    g_clear_error(&maas->no_client);
    g_mutex_clear(&maas->connecting);
    json_decref(maas->subnets);
    g_free(maas->username);
}

static const char *lacks(G_GNUC_UNUSED const Site *site, const Host *host)
{
    return host->series ? NULL : "install.maas.series";
}

static const char *system_of(const Host *host)
{
    return host->series;
}

Installer *maas_new(Run *run)
{
    Maas *maas = g_new(Maas, 1);
    *maas = (Maas){.run = run};
    maas->installer = (Installer){
        .service = {.finish = finish, .clear = clear_maas},
        .steps = steps,
        .lacks = lacks,
        .system_of = system_of,
        .start = start,
        .release = release,

        .closing = closing,
        .is_behind = sync_is_behind,
        .check_free = check_free,
        .check_disks = disks_judge_working,
        .check_machine = known_as_check,
        .recall_drain = sync_recall_drain,
        .settle_release = ownership_settle_release,
        .put_back = enlist_put_back,
    };
    g_mutex_init(&maas->connecting);
    return &maas->installer;
}
