/* The expected pools are there and mounted, and every pool is whole and free of errors. */
#include "validate/checks.h"
#include "validate/parse/lines.h"
#include "validate/parse/zpool.h"

#define MOUNTS_FILE "zfs-mounts.txt"

static bool applies(const Host *host)
{
    return expect_has_group(host, EXPECT_ZFS_POOLS);
}

static void judge_health(const Zpool *pool, GPtrArray *findings)
{
    if (pool->state && (!same(pool->state, "ONLINE") || pool->unwell->len))
        findings_add(findings, CODE_ZFS_DEGRADED, pool->name, "the pool is %s%s", pool->state,
                     pool->unwell->str);
    else if (pool->erring->len)
        findings_add(findings, CODE_ZFS_ERRORS, pool->name, "%s", pool->erring->str);
    else if (pool->data_errors && !same(pool->data_errors, "No known data errors"))
        findings_add(findings, CODE_ZFS_ERRORS, pool->name, "%s", pool->data_errors);
}

static bool is_expected(const Host *host, const char *name)
{
    JSON_EACH (wanted, expect_value(host, EXPECT_ZFS_POOLS))
        if (same(json_string_value(wanted), name))
            return true;
    return json_array_size(expect_value(host, EXPECT_ZFS_POOLS)) == 0;
}

static void judge_plan(const GPtrArray *pools, const Host *host, GPtrArray *findings)
{
    int members = (int)expect_int(host, EXPECT_ZFS_MEMBERS);
    JSON_EACH (wanted, expect_value(host, EXPECT_ZFS_POOLS)) {
        bool found = false;
        FOR_EACH (const Zpool, pool, pools)
            found |= same(pool->name, json_string_value(wanted));
        if (!found)
            findings_add(findings, CODE_ZFS_MISSING, json_string_value(wanted), "the host has no such pool");
    }
    if (pools->len == 0 && findings->len == 0)
        findings_add(findings, CODE_ZFS_MISSING, "pools", "the host has no pool");
    FOR_EACH (const Zpool, pool, pools)
        if (is_expected(host, pool->name) && pool->members < members)
            findings_add(findings, CODE_ZFS_MEMBERS, pool->name, "the pool has %d members, expected %d",
                         pool->members, members);
}

/* A pool whose top dataset is not meant to be mounted has no path, or canmount is not on. */
static bool judge_mounts(const Snapshot *snapshot, const Host *host, GPtrArray *findings, GError **error)
{
    const char *text = lines_read(snapshot, MOUNTS_FILE, error);
    g_autoptr(GPtrArray) rows = lines_rows(text, "^([^\\t\\n]+)\\tno\\ton\\t(/.*)$");
    FOR_EACH (char *, row, rows)
        if (is_expected(host, row[0]))
            findings_add(findings, CODE_ZFS_UNMOUNTED, row[0], "the pool is not mounted at %s", row[1]);
    return text;
}

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    const Host *host = evidence->host;
    const char *text = snapshot_read(evidence->snapshot, "zpool.txt", error);
    if (!text)
        return false;
    g_autoptr(GPtrArray) pools = zpool_parse(text);
    bool whole = pools->len || strstr(text, "no pools available");
    FOR_EACH (const Zpool, pool, pools) {
        judge_health(pool, findings);
        whole &= pool->state && pool->data_errors;
    }
    if (!whole)
        return fail(error, ERR_INPUT, "zpool.txt is cut short, or is not from `zpool status`");
    if (applies(host))
        judge_plan(pools, host, findings);
    return pools->len == 0 || !snapshot_expects(evidence->snapshot, MOUNTS_FILE) ||
           judge_mounts(evidence->snapshot, host, findings, error);
}

static gint64 zfs_count(const Snapshot *snapshot)
{
    const char *text = snapshot_read(snapshot, "zpool.txt", NULL);
    g_autoptr(GPtrArray) pools = text ? zpool_parse(text) : NULL;
    return pools ? (gint64)pools->len : -1;
}

/* A tool that is not installed, or that needs root, tells of no pool. One that hangs does. */
static bool finds_hardware(const CheckInput *evidence)
{
    return zfs_count(evidence->snapshot) > 0 || snapshot_timed_out(evidence->snapshot, "zpool.txt");
}

static void learn(const Snapshot *snapshot, json_t *expect)
{
    g_autoptr(GPtrArray) pools = zpool_parse(snapshot_read(snapshot, "zpool.txt", NULL));
    g_autoptr(json_t) group = json_object();
    int members = G_MAXINT;
    FOR_EACH (const Zpool, pool, pools) {
        json_append_to(group, "pools", pool->name);
        members = MIN(members, pool->members);
    }
    json_object_set_new(group, "members", json_integer(members));
    if (pools->len)
        json_object_set(expect, "zfs", group);
}

static bool states_pools(const Host *host)
{
    return expect_value(host, EXPECT_ZFS_POOLS);
}

static const PartCount counts[] = {
    {
        .name = "pools",
        .count = zfs_count,
        .is_stated = states_pools,
        .stated_by = "expect.zfs.pools",
        .code = CODE_ZFS_MISSING,
        .subject = "pools",
        .things = "ZFS pools",
        .trait = "ZFS pools",
        .goes_with_system = true,
    },
    {0},
};

const Check zfs_check = {
    .name = "zfs",
    .probe = "probe-zfs.sh",
    .applies = applies,
    .finds_hardware = finds_hardware,
    .judge = judge,
    .learn = learn,
    .counts = counts,
    .unknown = CODE_ZFS_UNKNOWN,
    .when_skipped = "the host shows no pool",
    .when_unasked = "the pools' names and members, which need expect.zfs",
};
