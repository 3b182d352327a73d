/* Which other disks stand in the way of a network install, and which of them it may wipe. */
#include "base/clock.h"
#include "provision/netboot/rivals.h"

#include "tests/unit/unit.h"

static const Disk new_root = {.name = "sda", .serial = "NEW"}, old_root = {.name = "sdb", .serial = "OLD"},
                  kept = {.name = "sdc", .serial = "KEPT", .wwn = "0xbb"},
                  twin = {.name = "sdd", .serial = "OLD", .wwn = "0xcc"};
static const DiskContents foreign = {.description = "gpt"},
                          old_system = {.install_id = "old", .finished = true},
                          later_system = {.install_id = "later", .finished = true};
static const Host host = {.name = "n1", .serial = "S"};

static GPtrArray *disks_with(const Disk *more)
{
    GPtrArray *disks = g_ptr_array_new();
    g_ptr_array_add(disks, (Disk *)&new_root);
    g_ptr_array_add(disks, (Disk *)&old_root);
    g_ptr_array_add(disks, (Disk *)more);
    return disks;
}

static Task *begin(Options *options)
{
    Record *record = record_new("n1");
    record->has_os = options->reprovision;
    record->os_id = options->reprovision ? g_strdup("old") : NULL;
    record->root_disks = options->reprovision ? g_strsplit("OLD", ",", -1) : NULL;
    Task *task = task_new(&(Run){.options = options}, &host);
    task_set_record(task, record);
    install_begin(task, false);
    return task;
}

/* The kernel's names of the rivals, when one partition of the device has this in this column. */
static char *rivals_when(const Disk *third, const char *device, const char *column, const char *value)
{
    g_autoptr(GPtrArray) disks = disks_with(third);
    g_autoptr(json_t) names = json_pack("{s[]}", "blockdevices");
    for (const char *const *name = WORDS("sda", "sdb", third->name, "sr0"); *name; name++)
        json_array_append_new(json_at(names, "blockdevices"),
                              json_pack("{ss s[{ss*}]}", "name", *name, "children", column,
                                        same(*name, device) ? value : NULL));
    g_autoptr(GPtrArray) rivals =
        rivals_find(&(Operation){.install.old_roots = (char **)WORDS("OLD")},
                    &(Image){.names = (char **)WORDS("aa-11", "cloudimg-rootfs")}, names, disks, &new_root);
    GString *found = g_string_new(NULL);
    FOR_EACH (const Rival, rival, rivals)
        g_string_append_printf(found, "%s%s ", rival->device, rival->disk ? "" : "?");
    return g_string_free(found, FALSE);
}

TEST(a_rival_is_the_old_root_or_shares_a_name_with_the_new_system)
{
    assert_owned_string(rivals_when(&kept, "sdc", "label", "scratch"), "sdb ");
    assert_owned_string(rivals_when(&kept, "sda", "uuid", "aa-11"), "sdb ");
    assert_owned_string(rivals_when(&kept, "sdc", "uuid", "AA-11"), "sdb sdc ");
    assert_owned_string(rivals_when(&kept, "sdc", "partuuid", "aa-11"), "sdb sdc ");
    assert_owned_string(rivals_when(&kept, "sdc", "label", "cloudimg-rootfs"), "sdb sdc ");
    assert_owned_string(rivals_when(&kept, "sr0", "label", "cidata"), "sdb sr0? ");
    assert_owned_string(rivals_when(&twin, "sdb", "parttype", "c12a7328-f81f-11d2-ba4b-00a0c93ec93b"),
                        "sdb ");
}

static bool wipes(Task *task, const Disk *third, const Disk *disk, const DiskContents *contents)
{
    g_autoptr(GPtrArray) disks = disks_with(third);
    return rival_check_wipe(task, &(Rival){"sdx", disk, "aa-11"}, disks, contents) == OUTCOME_DONE;
}

TEST(only_a_disk_that_the_consent_names_alone_is_wiped)
{
    Options plain = {.reprovision = true},
            wider = {.reprovision = true, .erase_disks = WORDS("KEPT", "0xcc")},
            clearing = {.erase_existing = true};
    Task *task = begin(&plain), *allowed = begin(&wider), *factory = begin(&clearing);
    assert_true(wipes(task, &kept, &old_root, &old_system));
    assert_false(wipes(task, &kept, &kept, &foreign));
    assert_false(wipes(task, &kept, NULL, &foreign));
    assert_false(wipes(task, &twin, &twin, &foreign));
    assert_true(wipes(allowed, &kept, &kept, &foreign));
    assert_true(wipes(allowed, &twin, &twin, &foreign));
    assert_false(wipes(factory, &kept, &kept, &foreign));
    task_free(task);
    task_free(allowed);
    task_free(factory);
}

TEST(a_resumed_install_wipes_no_later_system_and_nothing_once_its_consent_has_lapsed)
{
    Options first = {.reprovision = true}, resumed = {0};
    Task *task = begin(&first);
    task->options = &resumed;
    const char *id = task->record->operation->id;
    assert_true(wipes(task, &kept, &old_root, &old_system));
    assert_false(wipes(task, &kept, &old_root, &later_system));
    assert_false(wipes(task, &kept, &old_root, &(DiskContents){.install_id = id, .finished = true}));
    task->record->operation->consent.until = clock_wall() - 1;
    assert_false(wipes(task, &kept, &old_root, &old_system));
    assert_true(wipes(task, &kept, &kept, &(DiskContents){.install_id = id}));
    task_free(task);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rival_is_the_old_root_or_shares_a_name_with_the_new_system),
        cmocka_unit_test(only_a_disk_that_the_consent_names_alone_is_wiped),
        cmocka_unit_test(a_resumed_install_wipes_no_later_system_and_nothing_once_its_consent_has_lapsed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
