#include "provision/install/consent.h"

#include "base/clock.h"
#include "validate/tally.h"

/* Long enough to resume after a crash; short enough that a forgotten or restored ledger erases nothing. */
#define CONSENT_SECONDS (24 * 3600)

void install_withdraw_consent(Install *install)
{
    g_clear_pointer(&install->erase_disks, g_strfreev);
    install->erase_foreign = install->erase_data = false;
    install->consent_until = 0;
}

/* With the clock set back to well before it was given, nobody knows how old it is. */
bool install_has_consent(const Install *install)
{
    double left = install ? install->consent_until - clock_wall() : 0;
    return left > 0 && left < CONSENT_SECONDS + 3600;
}

bool install_has_begun(const Install *install)
{
    return install && (install->releasing || install->phase != PHASE_PREPARING);
}

static void consent_to_reprovision(Task *task)
{
    Record *record = task->record;
    Install *install = record->install;
    g_autoptr(GStrvBuilder) disks = g_strv_builder_new();
    if (record->root_disks)
        g_strv_builder_addv(disks, (const char **)record->root_disks);
    if (task->options->erase_disks)
        g_strv_builder_addv(disks, (const char **)task->options->erase_disks);
    install_withdraw_consent(install);
    install->erase_disks = g_strv_builder_end(disks);
    install->erase_data = task->options->erase_data;
    if (install->phase == PHASE_PREPARING || !install->old_roots || !*install->old_roots) {
        g_strfreev(install->old_roots);
        install->old_roots = g_strdupv(record->root_disks);
    }
    install->consent_until = clock_wall() + CONSENT_SECONDS;
    install->phase = PHASE_PREPARING;
    set_text(&install->replaces,
             install_progress(task)->deployment ? install_progress(task)->deployment : record->os_id);
    g_clear_pointer(&install->id, g_free);
}

void install_begin(Task *task, bool system_runs)
{
    Record *record = task->record;
    if (!record->install)
        record->install = g_memdup2(&(Install){.had_os = record->has_os}, sizeof(Install));
    Install *install = record->install;
    if (system_runs)
        record->started_at = record->boot_stamp = 0;
    if (!install->started || system_runs)
        install->found_on = !same(record->hardware->power, "off");
    if (task->options->reprovision) {
        consent_to_reprovision(task);
    } else if (task->options->erase_existing && task->host->serial && !record->has_os) {
        install_withdraw_consent(install);
        install->erase_foreign = true;
        install->consent_until = clock_wall() + CONSENT_SECONDS;
    }
    if (!install->id)
        install->id = g_uuid_string_random();
}

/* What the old system passed says nothing of the new one. What it failed stays open until the same check
 * passes, so a burn-in that did not pass is run again. */
static void forget_system(Record *record)
{
    g_autofree char *load = g_strdup(json_text(record->checks, "load"));
    json_object_clear(record->checks);
    if (load && result_from_name(load) >= RESULT_UNKNOWN)
        json_put(record->checks, "load", load);
    tally_forget_system(record->tally);
    json_object_clear(record->counters);
    record->unsaved |= SECTION_COUNTERS;
    json_object_clear(record->traits);
    set_text(&record->ssh_key, NULL);
    set_text(&record->load_id, NULL);
}

void install_set_phase(Record *record, Phase phase, const char *disk)
{
    Install *install = record->install;
    if (disk || install->phase == PHASE_PREPARING) {
        g_strfreev(record->root_disks);
        record->root_disks = g_strdupv((char **)WORDS(disk));
    }
    install->phase = phase;
    install->releasing = install->had_os = false;
    record->reprovision_owed = false;
    if (phase == PHASE_WRITTEN)
        install_withdraw_consent(install);
    record_advance(record, STAGE_INSTALLING);
    record->has_os = false;
    set_text(&record->os_id, install->id);
    forget_system(record);
}

void install_end(Record *record)
{
    g_clear_pointer(&record->install, install_free);
    record->started_at = record->boot_stamp = 0; /* the boot is the system's from now on */
    if (record->has_os)
        record_advance(record, MAX(record->stage, STAGE_INSTALLED));
    else
        record_advance(record, MIN(record->stage, STAGE_DISCOVERED));
}

Outcome install_check_machine(Task *task, const char *serial, const char *uuid)
{
    const Hardware *hardware = task->record->hardware;
    if (hardware_is(hardware, serial, uuid) == IDENTITY_SAME)
        return OUTCOME_DONE;
    const char *label = hardware_label(hardware);
    return task_stop(task, CODE_INSTALL_WRONG_MACHINE, NULL,
                     "the booted machine has serial %s and UUID %s, but the BMC reports %s and %s",
                     serial ? serial : "(none)", uuid ? uuid : "(none)", label ? label : "(none)",
                     hardware->uuid ? hardware->uuid : "(none)");
}

const Disk *install_choose_disk(Task *task, const GPtrArray *disks)
{
    g_autoptr(GPtrArray) matching = disks_matching(disks, &task->host->root_disk);
    const Disk *disk = matching->len == 1 ? matching->pdata[0] : NULL;
    if (disk && disk_id(disk))
        return disk;
    g_autofree char *wanted = disk_match_describe(&task->host->root_disk),
                    *seen = disks_describe(matching->len ? matching : disks);
    if (disk)
        task_stop(task, CODE_INSTALL_NO_DISK, "root_disk", "%s has no serial or WWN to know it by", seen);
    else if (matching->len)
        task_stop(task, CODE_INSTALL_SEVERAL_DISKS, "root_disk", "%u disks match '%s': %s", matching->len,
                  wanted, seen);
    else
        task_stop(task, CODE_INSTALL_NO_DISK, "root_disk", "no disk matches '%s'; the host has %s", wanted,
                  seen);
    return NULL;
}

static bool consent_names(const Install *install, const Disk *disk)
{
    for (char **id = install->erase_disks; id && *id; id++)
        if (disk_matches(disk, &(DiskMatch){.serial = *id}) || disk_matches(disk, &(DiskMatch){.wwn = *id}))
            return true;
    return false;
}

Outcome install_check_disk(Task *task, const Disk *disk, const DiskContents *contents)
{
    Install *install = task->record->install;
    if (contents->blank || same(contents->install_id, install->id))
        return OUTCOME_DONE;
    bool consent = install_has_consent(install), named = consent && consent_names(install, disk);
    /* Consent given in this run covers what the disk holds now. Stored consent covers no later install. */
    if (named && task->options->reprovision && contents->install_id)
        set_text(&install->replaces, contents->install_id);
    if (named && (!contents->install_id || same(contents->install_id, install->replaces)))
        return OUTCOME_DONE;
    if (consent && install->erase_foreign && !contents->finished)
        return OUTCOME_DONE;
    g_autofree char *which = disk_describe(disk);
    const char *hint = "";
    if (task->options->erase_existing)
        hint = contents->finished ? "; --erase-existing never clears that"
                                  : "; --erase-existing needs the host's serial in the site file";
    bool known = task->options->reprovision || task->record->has_os || task->record->os_id;
    return task_stop(task, known ? CODE_INSTALL_OTHER_DISK : CODE_HOST_IN_USE, disk_id(disk),
                     "the disk %s is not blank: it holds %s%s", which, contents->description, hint);
}
