#include "provision/services/strays.h"

#include "base/range.h"
#include "pool/ledger/roster.h"
#include "pool/repairs/group.h"
#include "provision/install/installer.h"
#include "provision/services/sitewide.h"

typedef struct {
    Service service;
    Run *run;
    GPtrArray *hosts; /* one that has only a name, for each dropped host that is revisited */
    GPtrArray *left;  /* the names of those that have left the pool in this run */
    bool has_looked;
} Strays;

static void host_free(void *host)
{
    g_free((char *)((Host *)host)->name);
    g_free(host);
}

static bool has_anyone_to_tell(const Site *site)
{
    return site->scheduler.kind != SCHEDULER_NONE || site->installer == INSTALLER_MAAS || site->hooks->len;
}

static GPtrArray *list_usable(const GPtrArray *records)
{
    GPtrArray *names = g_ptr_array_new();
    FOR_EACH (const Record, record, records)
        if (record->stage == STAGE_USABLE)
            g_ptr_array_add(names, record->name);
    return names;
}

bool strays_are_many(const Site *site, const GPtrArray *dropped)
{
    g_autoptr(GPtrArray) usable = list_usable(dropped);
    return has_anyone_to_tell(site) && usable->len >= MANY_HOSTS &&
           usable->len >= MANY_SHARE * (site->hosts->len + usable->len);
}

bool strays_is_untold(const Shared *shared, Ledger *ledger, const char *name)
{
    if (!has_anyone_to_tell(shared->site))
        return false;
    g_autoptr(Record) record = ledger_peek(ledger, name, SECTION_BRIEF);
    const Installer *installer = shared->installer;
    if (record->stage == STAGE_USABLE)
        return true;
    if (shared->scheduler && (same(record->scheduler_drain, SCHEDULER_UNSURE) || record->former_names))
        return true;
    return record->maas_id && installer && installer->is_behind && installer->is_behind(record);
}

static void take_out(Task *task, void *data)
{
    Strays *strays = data;
    if (task->dry || task->record->stage != STAGE_USABLE)
        return;
    task_note(task, DROPPED_REASON);
    task_leave_pool(task);
    g_ptr_array_add(strays->left, (char *)task->host->name);
}

static void revisit_dropped(Strays *strays, const char *name)
{
    Run *run = strays->run;
    if (!strays_is_untold(run->shared, run->ledger, name))
        return;
    Host *host = g_memdup2(&(Host){.name = g_strdup(name)}, sizeof(Host));
    g_ptr_array_add(strays->hosts, host);
    run_revisit(run, host, take_out, strays);
}

static void warn_of_many(Run *run, const GPtrArray *dropped)
{
    g_autoptr(GPtrArray) usable = list_usable(dropped);
    g_autofree char *range = range_compress(usable);
    run_alarm(run,
              g_strdup_printf("%u usable hosts are not in the site file (%s). This run may have been given "
                              "only a part of the site, so they were not taken out of the pool. If they "
                              "really have gone, run `rackwake forget` on them.",
                              usable->len, range));
}

static void look_for_dropped(Strays *strays)
{
    Run *run = strays->run;
    const GPtrArray *forgotten = run->options->forgotten;
    FOR_EACH (const Record, record, forgotten)
        revisit_dropped(strays, record->name);
    if (forgotten || !has_anyone_to_tell(run->site))
        return;
    g_autoptr(GPtrArray) dropped = roster_dropped(run->ledger);
    bool are_many = strays_are_many(run->site, dropped);
    if (are_many)
        warn_of_many(run, dropped);
    FOR_EACH (const Record, record, dropped)
        if (!are_many || record->stage != STAGE_USABLE)
            revisit_dropped(strays, record->name);
}

static void look(Service *service, G_GNUC_UNUSED bool is_last)
{
    Strays *strays = (Strays *)service;
    Run *run = strays->run;
    if (strays->has_looked)
        return;
    strays->has_looked = true;
    look_for_dropped(strays);
    g_autoptr(GPtrArray) untold = run->shared->scheduler ? ledger_untold(run->ledger) : NULL;
    FOR_EACH (const Host, host, untold)
        if (!run_find_task(run, host))
            run_revisit(run, host, revisit_as_loaded, NULL);
}

static void finish(Service *service)
{
    Strays *strays = (Strays *)service;
    if (strays->left->len == 0 || strays->run->options->forgotten)
        return;
    g_autofree char *range = range_compress(strays->left);
    run_alarm(strays->run,
              g_strdup_printf("The site file no longer has %s, which left the pool. If that is a "
                              "mistake, mend the file and run `rackwake validate %s`.",
                              range, range));
}

static void clear_strays(Service *service)
{
    g_ptr_array_unref(((Strays *)service)->hosts);
    g_ptr_array_unref(((Strays *)service)->left);
}

Service *strays_new(Run *run)
{
    Strays strays = {.service = {.tick = look, .finish = finish, .clear = clear_strays},
                     .run = run,
                     .hosts = g_ptr_array_new_with_free_func(host_free),
                     .left = g_ptr_array_new()};
    return g_memdup2(&strays, sizeof strays);
}
