#include "validate/checks/disks/health.h"

#include "base/text.h"
#include "validate/parse/lines.h"

#define FULL_PERCENT 95 /* from Imbue's cluster-health */

/* Images are always full, and the rest are not on a disk. */
#define NOT_DISK_TYPES                                                                                       \
    "^(squashfs|erofs|iso9660|udf|cramfs|(dev)?tmpfs|udev|efivarfs|overlay|nfs.*|cifs|lustre|fuse\\..*|"     \
    "snapfuse)$"

static const Disk *disks_find(const GPtrArray *disks, const char *name)
{
    FOR_EACH (const Disk, disk, disks)
        if (same(disk->name, name))
            return disk;
    return NULL;
}

/* Tables of `df -P`, with or without -T and -i. */
bool disks_judge_space(const CheckInput *evidence, const char *file, G_GNUC_UNUSED const GPtrArray *disks,
                       GPtrArray *findings, GError **error)
{
    enum { HEADER, SOURCE, TYPE, PERCENT, MOUNT };
    const char *text = lines_read(evidence->snapshot, file, error);
    if (!text)
        return false;
    g_autoptr(GPtrArray) rows =
        lines_rows(text, "^(?:(Filesystem\\h.*)|(\\S+)\\h+(\\S+)\\h.*?(\\d+)%\\h+(/.*))$");
    gint64 limit = expect_int(evidence->host, EXPECT_STORAGE_FULL);
    bool inodes = false, any = false;
    limit = limit ? limit : FULL_PERCENT;
    FOR_EACH (char *, row, rows) {
        if (*row[HEADER]) {
            inodes = strstr(row[HEADER], "Inodes");
            continue;
        }
        any = true;
        if (g_ascii_strtoll(row[PERCENT], NULL, 10) < limit)
            continue;
        if (same(row[MOUNT], "/") ||
            !(text_matches(row[TYPE], NOT_DISK_TYPES) || text_matches(row[SOURCE], NOT_DISK_TYPES) ||
              text_matches(row[SOURCE], "^/dev/sr|:/") || g_str_has_prefix(row[MOUNT], "/snap/")))
            findings_add(findings, inodes ? CODE_DISKS_NO_INODES : CODE_DISKS_FULL, row[MOUNT],
                         "%s%% of its %s used; the limit is %d%%", row[PERCENT],
                         inodes ? "inodes are" : "space is", (int)limit);
    }
    return any || fail(error, ERR_INPUT, "%s lists no filesystem", file);
}

/* A firmware RAID's container is always inactive; its volumes are listed on their own. */
bool disks_judge_arrays(const CheckInput *evidence, const char *file, G_GNUC_UNUSED const GPtrArray *disks,
                        GPtrArray *findings, GError **error)
{
    enum { NAME, STATE, MEMBERS, DETAILS };
    const char *text = snapshot_read(evidence->snapshot, file, error);
    g_autoptr(GPtrArray) arrays = lines_rows(text, "^(md\\S*) : (\\w+)(.*)\\R(\\h+.*)?");
    FOR_EACH (char *, array, arrays) {
        g_autofree char *failed = lines_find(array[MEMBERS], "(\\S+)\\[\\d+\\](?:\\(\\w\\))*\\(F\\)");
        g_autofree char *slots = lines_find(array[DETAILS], "(\\[U*_[U_]*\\])");
        if (!same(array[STATE], "active") && !text_matches(array[DETAILS], "external:(imsm|ddf)"))
            findings_add(findings, CODE_DISKS_DEGRADED, array[NAME], "the array is %s", array[STATE]);
        else if (failed)
            findings_add(findings, CODE_DISKS_DEGRADED, array[NAME], "its member %s has failed", failed);
        else if (slots)
            findings_add(findings, CODE_DISKS_DEGRADED, array[NAME], "the array lacks a member: %s", slots);
    }
    return text && (strstr(text, "unused devices:") || fail(error, ERR_INPUT, "%s is cut short", file));
}

/* Each disk is announced before any is touched, so one is named even if the probe never came back. */
bool disks_judge_reads(const CheckInput *evidence, const char *file, const GPtrArray *disks,
                       GPtrArray *findings, GError **error)
{
    int status, denied = 0;
    const char *text = snapshot_output(evidence->snapshot, file, &status);
    bool waited = text && (status == -1 || g_str_has_suffix(text, "\nend\n"));
    g_autoptr(GPtrArray) announced = lines_rows(text, "^disk (\\S+) *(.*?) *\\n"),
                         reads = lines_rows(text, "^read (\\S+) (\\w+)\\n");
    g_autoptr(json_t) outcomes = json_object();
    FOR_EACH (char *, row, reads)
        json_put(outcomes, row[0], row[1]);
    FOR_EACH (char *, row, announced) {
        const Disk *disk = disks_find(disks, row[0]);
        const char *outcome = json_string_value(json_object_get(outcomes, row[0]));
        const char *subject = disk && disk_id(disk) ? disk_id(disk) : *row[1] ? row[1] : row[0];
        if (same(outcome, "denied"))
            denied++;
        else if (!outcome && waited)
            findings_add(findings, CODE_DISKS_HUNG, subject, "%s (%s) did not answer a small read", subject,
                         row[0]);
        else if (outcome && !same(outcome, "0"))
            findings_add(findings, CODE_DISKS_UNREADABLE, subject, "a small read of %s (%s) failed", subject,
                         row[0]);
    }
    if (denied)
        findings_add(findings, CODE_DISKS_UNJUDGED, "drives",
                     "%d of the drives were not read, nor asked for SMART: that needs root", denied);
    return lines_read(evidence->snapshot, file, error);
}
