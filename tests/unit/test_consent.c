/* Which disk an install may write: the rules that stand between a mistake and an erased disk. */
#include "base/clock.h"
#include "provision/install/install.h"
#include "provision/system/image.h"

#include "tests/unit/unit.h"

static const Disk root = {.serial = "ROOT", .model = "Boot_Card", .bytes = 480000000000, .sector_size = 512};
static const Disk data = {
    .serial = "DATA", .wwn = "eui.00aa", .model = "Big", .bytes = 3840000000000, .sector_size = 4096};
static const DiskContents blank = {.blank = true}, foreign = {.description = "gpt"};
static const DiskContents old_system = {.description = "a system", .install_id = "old", .finished = true};
static const DiskContents later_system = {.description = "a system", .install_id = "later", .finished = true};

static Task *begin(Options *options, const Host *host, bool installed)
{
    Record *record = record_new("n1");
    record->has_os = installed;
    record->os_id = installed ? g_strdup("old") : NULL;
    record->root_disks = installed ? g_strsplit("ROOT", ",", -1) : NULL;
    Task *task = task_new(&(Run){.options = options}, host);
    task_set_record(task, record);
    install_begin(task, false);
    return task;
}

/* "ok", or the code that refuses it. */
static const char *verdict(Task *task, const Disk *disk, const DiskContents *contents)
{
    g_ptr_array_set_size(task->found, 0);
    return install_check_disk(task, disk, contents) ? ((Finding *)task->found->pdata[0])->code : "ok";
}

TEST(up_writes_only_a_blank_disk_or_its_own_unfinished_write)
{
    Task *task = begin(&(Options){0}, &(Host){.serial = "S"}, false);
    assert_string_equal(verdict(task, &root, &blank), "ok");
    assert_string_equal(verdict(task, &root, &(DiskContents){.install_id = task->record->operation->id}),
                        "ok");
    assert_string_equal(verdict(task, &root, &(DiskContents){.install_id = "another", .description = ""}),
                        "host.in-use");
    assert_string_equal(verdict(task, &root, &foreign), "host.in-use");
    task_free(task);
}

TEST(erase_existing_needs_a_planned_serial_and_spares_our_own_installs)
{
    Options options = {.erase_existing = true};
    Task *unnamed = begin(&options, &(Host){0}, false),
         *named = begin(&options, &(Host){.serial = "S"}, false);
    assert_string_equal(verdict(unnamed, &root, &foreign), "host.in-use");
    assert_string_equal(verdict(named, &root, &foreign), "ok");
    assert_string_equal(verdict(named, &root, &old_system), "host.in-use");
    task_free(unnamed);
    task_free(named);
}

TEST(reprovision_erases_the_recorded_disk_and_no_other)
{
    Options plain = {.reprovision = true}, wider = {.reprovision = true, .erase_disks = WORDS("0x00AA")};
    Task *task = begin(&plain, &(Host){0}, true), *allowed = begin(&wider, &(Host){0}, true);
    assert_string_equal(verdict(task, &root, &old_system), "ok");
    assert_string_equal(verdict(task, &data, &blank), "ok");
    assert_string_equal(verdict(task, &data, &foreign), "install.other-disk");
    assert_string_equal(verdict(allowed, &data, &foreign), "ok");
    task_free(task);
    task_free(allowed);
}

TEST(stored_consent_covers_no_later_install_and_lapses)
{
    Options first = {.reprovision = true}, resumed = {0};
    Task *task = begin(&first, &(Host){0}, true);
    g_autoptr(json_t) stored = record_details(task->record);
    record_set_details(task->record, stored);
    task->options = &resumed;
    install_begin(task, false);
    assert_string_equal(verdict(task, &root, &old_system), "ok");
    assert_string_equal(verdict(task, &root, &later_system), "install.other-disk");
    task->record->operation->consent.until = clock_wall() - 1;
    assert_string_equal(verdict(task, &root, &old_system), "install.other-disk");
    task->record->operation->consent.until = clock_wall() + 3 * 86400; /* the clock has been set back */
    assert_string_equal(verdict(task, &root, &old_system), "install.other-disk");
    task_free(task);
}

static const char *choice(DiskMatch match)
{
    g_autoptr(GPtrArray) disks = g_ptr_array_new();
    g_ptr_array_add(disks, (Disk *)&data);
    g_ptr_array_add(disks, (Disk *)&root);
    Task *task = begin(&(Options){0}, &(Host){.root_disk = match}, false);
    const Disk *disk = install_choose_disk(task, disks);
    const char *answer = disk ? disk->serial : g_intern_string(((Finding *)task->found->pdata[0])->code);
    task_free(task);
    return answer;
}

TEST(the_root_disk_is_the_one_match)
{
    assert_string_equal(choice((DiskMatch){.model = "boot c*"}), "ROOT");
    assert_string_equal(choice((DiskMatch){.bytes = 3800000000000}), "DATA");
    assert_string_equal(choice((DiskMatch){.bytes = 4000000000000}), "install.no-disk");
    assert_string_equal(choice((DiskMatch){.serial = "ROOT", .model = "Big"}), "install.no-disk");
    assert_string_equal(choice((DiskMatch){0}), "install.several-disks");
}

TEST(an_image_must_fit_in_size_and_sector)
{
    Disk small = {.bytes = 100 << 20, .sector_size = 512};
    assert_true(image_fits(&(Image){.bytes = 90 << 20, .sector_size = 512}, &small, NULL));
    assert_false(image_fits(&(Image){.bytes = (90 << 20) + 512, .sector_size = 512}, &small, NULL));
    assert_false(image_fits(&(Image){.bytes = 1 << 20, .sector_size = 512}, &data, NULL));
}

TEST(a_machine_is_known_by_serial_tag_or_uuid)
{
    Hardware dell = {.serial = "BOARD", .service_tag = "TAG", .uuid = "00112233-4455-6677-8899-aabbccddeeff"};
    assert_int_equal(hardware_is(&dell, "tag", NULL), IDENTITY_SAME);
    assert_int_equal(hardware_is(&dell, "other", "33221100-5544-7766-8899-AABBCCDDEEFF"), IDENTITY_SAME);
    assert_int_equal(hardware_is(&dell, "other", "00112233-4455-6677-8899-aabbccddee00"), IDENTITY_OTHER);
    assert_int_equal(hardware_is(&(Hardware){.serial = "Default string"}, "Default string", NULL),
                     IDENTITY_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(up_writes_only_a_blank_disk_or_its_own_unfinished_write),
        cmocka_unit_test(erase_existing_needs_a_planned_serial_and_spares_our_own_installs),
        cmocka_unit_test(reprovision_erases_the_recorded_disk_and_no_other),
        cmocka_unit_test(stored_consent_covers_no_later_install_and_lapses),
        cmocka_unit_test(the_root_disk_is_the_one_match),
        cmocka_unit_test(an_image_must_fit_in_size_and_sector),
        cmocka_unit_test(a_machine_is_known_by_serial_tag_or_uuid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
