/* What drives say of themselves, in the output of `smartctl -j`: one report, or a list of them. */
#include "validate/checks/disks/health.h"

#define NVME_LOG "nvme_smart_health_information_log"
#define NVME_TOO_HOT 0x02 /* the one critical warning that passes by itself */
#define WORN_PERCENT 90

/* ATA attributes that count sectors which cannot be read. */
static const int bad_sector_attributes[] = {197, 198};

/* `passed` alone is not enough: drives with no spare left have reported it. */
static char *why_failing(const json_t *report)
{
    const json_t *log = json_at(report, NVME_LOG);
    gint64 warning = json_int(log, "critical_warning"), spare = json_int(log, "available_spare"),
           least = json_int(log, "available_spare_threshold");
    if (json_at(log, "available_spare") && spare < least)
        return g_strdup_printf("%d%% of its spare is left, and its threshold is %d%%", (int)spare,
                               (int)least);
    if (warning & ~NVME_TOO_HOT)
        return g_strdup_printf("it gives the critical warning 0x%02x", (guint)warning);
    JSON_EACH (attribute, json_at(report, "ata_smart_attributes/table"))
        if (same(json_text(attribute, "when_failed"), "now") && json_text(attribute, "name") &&
            !json_is_false(json_at(attribute, "flags/prefailure")))
            return g_strdup_printf("%s is past its threshold", json_text(attribute, "name"));
    return json_is_false(json_at(report, "smart_status/passed")) && !warning
               ? g_strdup("it fails its own assessment")
               : NULL;
}

static char *why_ailing(const json_t *report)
{
    const json_t *log = json_at(report, NVME_LOG);
    gint64 used =
        MAX(json_int(log, "percentage_used"), json_int(report, "scsi_percentage_used_endurance_indicator"));
    if (json_int(log, "critical_warning"))
        return g_strdup("its temperature is past its limit");
    if (used >= WORN_PERCENT)
        return g_strdup_printf("%d%% of its rated life is used", (int)used);
    if (json_int(log, "media_errors") > 0)
        return g_strdup_printf("it has had %" G_GINT64_FORMAT " media errors", json_int(log, "media_errors"));
    JSON_EACH (attribute, json_at(report, "ata_smart_attributes/table"))
        for (size_t i = 0; i < G_N_ELEMENTS(bad_sector_attributes); i++)
            if (json_int(attribute, "id") == bad_sector_attributes[i] && json_int(attribute, "raw/value") > 0)
                return g_strdup_printf("%" G_GINT64_FORMAT " sectors cannot be read",
                                       json_int(attribute, "raw/value"));
    return NULL;
}

static bool has_health(const json_t *report)
{
    return json_is_boolean(json_at(report, "smart_status/passed")) || json_at(report, NVME_LOG);
}

static void judge_report(const json_t *report, const char *file, GPtrArray *findings)
{
    g_autofree char *serial = json_dup_trimmed(report, "serial_number");
    g_autofree char *failing = why_failing(report), *ailing = why_ailing(report);
    const char *name = json_text(report, "device/name") ? json_text(report, "device/name") : file;
    if (failing || ailing)
        findings_add(findings, failing ? CODE_DISKS_SMART : CODE_DISKS_AILING, serial ? serial : name,
                     "%s: %s", name, failing ? failing : ailing);
}

static bool is_reported(const json_t *reports, const Disk *disk)
{
    g_autofree char *name = g_strconcat("/dev/", disk->name, NULL);
    JSON_EACH (report, reports)
        if (same(json_text(report, "device/name"), name) && has_health(report))
            return true;
    return false;
}

bool disks_judge_smart(const CheckInput *evidence, const char *file, const GPtrArray *disks,
                       GPtrArray *findings, GError **error)
{
    bool required = expect_flag(evidence->host, EXPECT_STORAGE_SMART, false);
    g_autoptr(json_t) json = snapshot_read_json(evidence->snapshot, file, error);
    if (!json)
        return false;
    if (!json_is_array(json)) {
        judge_report(json, file, findings);
        return has_health(json) || (!required && json_at(json, "smartctl")) ||
               fail(error, ERR_INPUT, "%s holds no SMART data", file);
    }
    JSON_EACH (report, json)
        judge_report(report, file, findings);
    FOR_EACH (const Disk, disk, disks)
        if (required && !is_reported(json, disk))
            findings_add(findings, CODE_DISKS_UNKNOWN, disk_id(disk) ? disk_id(disk) : disk->name,
                         "%s gave no SMART data; that needs smartctl 7, root, and a drive that has it",
                         disk->name);
    return true;
}
