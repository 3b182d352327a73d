/* The life of a record's Install, and the rules for which disk it may write. Both installers use these. */
#pragma once

#include "provision/engine/task.h"

/* An installer owns its fleet-wide parts, and gives the steps that take a configured host to a written disk.
 */
struct Installer {
    const Step *const *steps;
    /* The host needs nothing more of the installer. Called from workers. */
    void (*release)(Installer *installer, Task *task);
    void (*free)(Installer *installer);

    /* The rest may be NULL. */
    Outcome (*check_free)(
        Task *task);                 /* stops a host that the installer knows to be in use; changes nothing */
    Outcome (*put_back)(Task *task); /* undoes its part for a host that proved to be in use */
    Outcome (*mirror)(Task *task);   /* tells it the host's state */
    /* Stops a reprovision that it would refuse for these disks. `with_fat` are those that may hold a loader.
     */
    Outcome (*check_disks)(Task *task, const Disk *root, const GPtrArray *disks, const GPtrArray *with_fat);
    /* Stops the task when the installer knows this machine as another host. `is_new` for one that is about to
     * be accepted, which an installer that cannot be asked stops too. */
    Outcome (*check_machine)(Task *task, const Hardware *machine, bool is_new);
    Outcome (*recall_drain)(Task *task);   /* drains a host that it shows as drained */
    Outcome (*settle_release)(Task *task); /* takes `releasing` back if the old deployment still stands */
    char *(*alarm)(Installer *installer);
    const char *release_warning; /* what else a reprovision erases */
};

/* Opens an install, or carries on with the open one, and records the consent that the operator gave. */
void install_begin(Task *task);
void install_withdraw_consent(Install *install);

/* Whether it holds a consent to erase that has not lapsed. */
bool install_has_consent(const Install *install);

/* Whether the write, or a release, has begun, so that there is no way back. `install` may be NULL. */
bool install_has_begun(const Install *install);

/* From here on the old system is gone, or may be. `disk` is its id; NULL when that is not known. */
void install_set_phase(Record *record, Phase phase, const char *disk);

/* Closes the install, which either gave the host a system or touched no disk. */
void install_end(Record *record);

/* Stops the task unless the machine that network-booted, with these SMBIOS values, is the BMC's. */
Outcome install_check_machine(Task *task, const char *serial, const char *uuid);

/* The one disk that matches the host's root_disk. On NULL the task has stopped. */
const Disk *install_choose_disk(Task *task, const GPtrArray *disks);

typedef struct {
    bool blank;
    const char *description; /* of what it holds */
    const char *install_id;  /* the install that marked it, if any did */
    bool finished;           /* that install's write ended */
} DiskContents;

/* Stops the task unless the disk is blank, holds this install's own write, or is covered by its consent. */
Outcome install_check_disk(Task *task, const Disk *disk, const DiskContents *contents);
