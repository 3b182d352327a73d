/* Which devices a wipe may write, and when its record is incomplete. */
#include "provision/netboot/erasure.h"

#include "tests/unit/unit.h"
#include "validate/parse/lsblk.h"

#define DEVICE(name, more) "{\"name\": \"" name "\", \"type\": \"disk\", \"size\": 1000000, " more "}"
#define SERIAL(serial) "\"serial\": \"" serial "\""
#define PASSED "started=1\nmethod=overwrite\nmarks=64\nended=2\n"

static Snapshot *survey_of(const char *const *devices)
{
    Snapshot *survey = snapshot_new();
    g_autofree char *joined = g_strjoinv(",", (char **)devices),
                    *text = g_strdup_printf("{\"blockdevices\": [%s]}", joined);
    snapshot_put(survey, "lsblk.json", text, 0);
    return survey;
}

/* As "NAME=RESULT", in the record's order. */
static void assert_results(const Snapshot *survey, const Record *record, const char *const *begun,
                           const char *expected)
{
    g_autoptr(GPtrArray) devices = lsblk_read_every(survey, NULL);
    g_autoptr(json_t) entries = erasure_list(survey, devices, record, begun);
    g_autoptr(GString) seen = g_string_new(NULL);
    JSON_EACH (entry, entries)
        g_string_append_printf(seen, "%s%s=%s", seen->len ? " " : "", json_text(entry, "name"),
                               json_text(entry, "result"));
    assert_string_equal(seen->str, expected);
}

static void only_a_local_writable_drive_with_an_id_is_erased(G_GNUC_UNUSED void **state)
{
    g_autoptr(Snapshot) survey = survey_of(WORDS(
        DEVICE("sda", SERIAL("OWN") ", \"tran\": \"sata\", \"rm\": true"),
        DEVICE("sdb", SERIAL("USB") ", \"tran\": \"usb\""), DEVICE("sdc", SERIAL("LUN") ", \"tran\": \"fc\""),
        DEVICE("sdd", SERIAL("ISCSI") ", \"tran\": \"iscsi\""), DEVICE("nvme1n1", SERIAL("FABRIC")),
        DEVICE("sde", SERIAL("PATH") ", \"wwn\": \"0x5000c5a1\""),
        DEVICE("sdf", SERIAL("PATH") ", \"wwn\": \"0x5000c5a1\""),
        DEVICE("sdg", SERIAL("RO") ", \"ro\": true"), DEVICE("sdh", "\"serial\": null"),
        DEVICE("zram0", "\"serial\": null"),
        "{\"name\": \"sdi\", \"type\": \"disk\", \"size\": 0, " SERIAL("ODD") "}",
        "{\"name\": \"sr0\", \"type\": \"rom\", \"size\": 1000, " SERIAL("CD") "}"));
    snapshot_put(survey, "network-volumes.txt", "nvme1n1\n", 0);
    snapshot_put(survey, "erase-sda.txt", "disk_id=OWN\n" PASSED, 0);
    g_autoptr(GPtrArray) devices = lsblk_read_every(survey, NULL);
    FOR_EACH (const Disk, device, devices)
        assert_int_equal(erasure_is_for(survey, device), same(device->name, "sda"));
    g_autoptr(Record) record = record_new("n1");
    assert_results(
        survey, record, NULL,
        "OWN=erased USB=skipped LUN=skipped ISCSI=skipped FABRIC=skipped PATH=skipped PATH=skipped "
        "RO=unreached sdh=unreached ODD=unreached CD=skipped");
}

static void a_drive_with_a_namespace_to_keep_is_not_erased_whole(G_GNUC_UNUSED void **state)
{
    g_autoptr(Snapshot) survey =
        survey_of(WORDS(DEVICE("nvme0n1", SERIAL("A")), DEVICE("nvme0n2", SERIAL("A") ", \"ro\": true"),
                        DEVICE("nvme1n1", SERIAL("B")), DEVICE("nvme1n2", SERIAL("B"))));
    g_autoptr(GPtrArray) devices = lsblk_read_every(survey, NULL);
    assert_false(erasure_takes_whole_drive(survey, devices, devices->pdata[0]));
    assert_true(erasure_takes_whole_drive(survey, devices, devices->pdata[2]));
}

static void every_drive_that_is_known_is_accounted_for(G_GNUC_UNUSED void **state)
{
    g_autoptr(Snapshot) survey =
        survey_of(WORDS(DEVICE("sda", SERIAL("SEEN")), DEVICE("sdb", SERIAL("PLAIN")),
                        DEVICE("sdc", SERIAL("USB") ", \"tran\": \"usb\"")));
    snapshot_put(survey, "erase-sda.txt", "disk_id=SEEN\n" PASSED, 0);
    snapshot_put(survey, "erase-sdb.txt", "disk_id=PLAIN\n" PASSED, 0);
    g_autoptr(Record) record = record_new("n1");
    Hardware *hardware = record_edit_hardware(record);
    hardware->drives = parts_new();
    hardware->lost_drives = parts_new();
    for (const char *const *serial = WORDS("seen", "MEMBER", "USB"); *serial; serial++)
        parts_add(hardware->drives, &(Part){.serial = *serial});
    parts_add(hardware->drives, &(Part){.name = "bay1", .bytes = 1000000});
    parts_add(hardware->drives, &(Part){.name = "bay2", .bytes = 1000000});
    parts_add(hardware->lost_drives, &(Part){.name = "bay3"});
    json_object_set_new(record_edit(record, SECTION_PARTS), "system_disks",
                        json_pack("{ss ss}", "SEEN", "", "PULLED", ""));
    assert_results(survey, record, WORDS("SEEN", "DROPPED"),
                   "SEEN=erased PLAIN=erased USB=unreached DROPPED=unreached MEMBER=unreached "
                   "the drive in bay2=unreached the drive in bay3=unreached PULLED=unreached");
}

static void only_a_verified_method_on_the_same_drive_counts(G_GNUC_UNUSED void **state)
{
    g_autoptr(Snapshot) survey =
        survey_of(WORDS(DEVICE("sda", SERIAL("A")), DEVICE("sdb", SERIAL("B")), DEVICE("sdc", SERIAL("C"))));
    snapshot_put(survey, "erase-sda.txt", "disk_id=A\nmethod=discard\nmarks=64\nended=2\n", 0);
    snapshot_put(survey, "erase-sdb.txt", "disk_id=B\nmethod=overwrite\nended=2\n", 0);
    snapshot_put(survey, "erase-sdc.txt", "disk_id=ANOTHER\n" PASSED, 0);
    g_autoptr(Record) record = record_new("n1");
    assert_results(survey, record, NULL, "A=failed B=failed C=unreached");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_local_writable_drive_with_an_id_is_erased),
        cmocka_unit_test(a_drive_with_a_namespace_to_keep_is_not_erased_whole),
        cmocka_unit_test(every_drive_that_is_known_is_accounted_for),
        cmocka_unit_test(only_a_verified_method_on_the_same_drive_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
