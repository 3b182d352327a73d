#include "validate/checks/roce/settings.h"

#include "validate/parse/versions.h"

/* The first that a job could use. */
static const Gid *find_gid(const RocePort *rail, GidKind kind)
{
    FOR_EACH (const Gid, gid, rail->gids)
        if (gid->kind == kind && gid->is_v2 && !gid->is_foreign)
            return gid;
    return NULL;
}

static const Gid *usable_gid(const RocePort *rail)
{
    return find_gid(rail, GID_IPV4) ? find_gid(rail, GID_IPV4) : find_gid(rail, GID_IPV6);
}

/* A VLAN's may be below that of its port. */
static int mtu_of(const RocePort *rail)
{
    const Gid *gid = usable_gid(rail);
    return gid && gid->mtu > 0 && gid->mtu < rail->mtu ? gid->mtu : rail->mtu;
}

/* The priorities that carry RoCE, going by those with flow control, or else by the jobs' DSCP. */
static int roce_priorities(const RocePort *rail, int pfc, int dscp)
{
    if (pfc > 0)
        return pfc;
    return 1 << rail->priority_of_dscp[MAX(dscp, 0)];
}

static json_t *priorities_to_json(int set)
{
    json_t *list = json_array();
    for (int priority = 0; priority < PRIORITIES; priority++)
        if (set >> priority & 1)
            json_array_append_new(list, json_integer(priority));
    if (!set)
        json_array_append_new(list, json_string("none"));
    return list;
}

static char *value_text(const json_t *value)
{
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "on" : "off");
    if (!json_is_array(value))
        return json_is_string(value) ? g_strdup(json_string_value(value))
                                     : g_strdup_printf("%d", (int)json_integer_value(value));
    GString *text = g_string_new(NULL);
    JSON_EACH (item, value) {
        g_autofree char *word = value_text(item);
        g_string_append_printf(text, "%s%s", item_i ? "+" : "", word);
    }
    return g_string_free(text, FALSE);
}

static char *priorities_text(int set)
{
    g_autoptr(json_t) list = priorities_to_json(set);
    return value_text(list);
}

static int expected_number(const Host *host, ExpectKey key)
{
    return expect_value(host, key) ? (int)expect_int(host, key) : NOT_SHOWN;
}

static int expected_pfc(const Host *host)
{
    int set = 0;
    JSON_EACH (word, expect_value(host, EXPECT_ROCE_PFC)) {
        int priority = g_ascii_digit_value(*json_string_value(word));
        if (priority >= 0)
            set |= 1 << priority;
    }
    return expect_value(host, EXPECT_ROCE_PFC) ? set : NOT_SHOWN;
}

static void report_unread(const RocePort *rail, const char *what, GPtrArray *findings)
{
    g_autofree char *message = g_strdup_printf("its %s cannot be read", what);
    findings_join(findings, CODE_ROCE_UNKNOWN, rail->name, message);
}

static void report_other(const RocePort *rail, Code code, const char *what, const char *expected,
                         const char *seen, GPtrArray *findings)
{
    if (!same(expected, seen))
        finding_set_values(
            findings_add(findings, code, rail->name, "its %s is %s, expected %s", what, seen, expected),
            expected, seen);
}

static char *describe_gid(const Gid *gid)
{
    if (!gid)
        return g_strdup("empty");
    return g_strdup_printf("%s, RoCE %s%s%s", gid->address, gid->is_v2 ? "v2" : "v1",
                           gid->interface ? ", on " : "", gid->interface ? gid->interface : "");
}

static void judge_gid(const Host *host, const RocePort *rail, GPtrArray *findings)
{
    GidKind kind = expect_flag(host, EXPECT_ROCE_IPV6, false) ? GID_IPV6 : GID_IPV4;
    int index = expected_number(host, EXPECT_ROCE_GID);
    const Gid *right = find_gid(rail, kind), *there = NULL;
    FOR_EACH (const Gid, gid, rail->gids)
        if (gid->index == index)
            there = gid;
    g_autofree char *seen = describe_gid(there);
    if (!rail->gids)
        report_unread(rail, "GIDs", findings);
    else if (!right)
        findings_add(findings, CODE_ROCE_GID, rail->name, "it has no RoCE v2 GID with an %s address of %s",
                     kind == GID_IPV6 ? "IPv6" : "IPv4", rail->interface ? rail->interface : "its interface");
    else if (index != NOT_SHOWN && (!there || there->kind != kind || !there->is_v2 || there->is_foreign))
        findings_add(findings, CODE_ROCE_GID, rail->name,
                     "GID %d is %s, and the RoCE v2 GID of %s is at index %d", index, seen, right->address,
                     right->index);
}

static void judge_mtu(const RocePort *rail, int mtu, GPtrArray *findings)
{
    g_autofree char *expected = g_strdup_printf("%d", mtu), *seen = g_strdup_printf("%d", mtu_of(rail));
    if (rail->mtu == NOT_SHOWN)
        report_unread(rail, "MTU", findings);
    else
        report_other(rail, CODE_ROCE_MTU, "MTU", expected, seen, findings);
}

static void judge_pfc(const RocePort *rail, int pfc, GPtrArray *findings)
{
    g_autofree char *expected = priorities_text(pfc), *seen = priorities_text(rail->pfc);
    if (rail->pfc == NOT_SHOWN)
        report_unread(rail, "PFC", findings);
    else
        report_other(rail, CODE_ROCE_PFC, "PFC priority", expected, seen, findings);
}

/* `pfc` is the priorities that should have flow control. */
static void judge_dscp(const RocePort *rail, const char *trust, int dscp, int pfc, GPtrArray *findings)
{
    g_autofree char *lossless = priorities_text(pfc);
    if (!rail->trust)
        report_unread(rail, "trust state", findings);
    else if (!same(rail->trust, trust))
        report_other(rail, CODE_ROCE_DSCP, "trust state", trust, rail->trust, findings);
    else if (dscp != NOT_SHOWN && rail->forced_dscp != NOT_SHOWN && rail->forced_dscp != dscp)
        findings_add(findings, CODE_ROCE_DSCP, rail->name, "its traffic class forces DSCP %d, expected %d",
                     rail->forced_dscp, dscp);
    else if (dscp != NOT_SHOWN && same(trust, "dscp") && pfc > 0 &&
             !(pfc >> rail->priority_of_dscp[dscp] & 1))
        findings_add(findings, CODE_ROCE_DSCP, rail->name, "DSCP %d goes to priority %d, but PFC is for %s",
                     dscp, rail->priority_of_dscp[dscp], lossless);
}

static void judge_ecn(const RocePort *rail, int priorities, GPtrArray *findings)
{
    g_autofree char *lacking = priorities_text(priorities & ~rail->ecn);
    if (rail->ecn == NOT_SHOWN)
        report_unread(rail, "ECN", findings);
    else if (priorities & ~rail->ecn)
        findings_add(findings, CODE_ROCE_ECN, rail->name, "ECN is off for priority %s", lacking);
}

static const char *expected_trust(const Host *host)
{
    const char *trust = json_string_value(expect_value(host, EXPECT_ROCE_TRUST));
    return !trust && expect_value(host, EXPECT_ROCE_DSCP) ? "dscp" : trust;
}

void roce_judge_settings(const Host *host, const RocePort *rail, GPtrArray *findings)
{
    int pfc = expected_pfc(host), dscp = expected_number(host, EXPECT_ROCE_DSCP);
    int lossless = pfc == NOT_SHOWN ? rail->pfc : pfc;
    judge_gid(host, rail, findings);
    if (expect_value(host, EXPECT_ROCE_MTU))
        judge_mtu(rail, expected_number(host, EXPECT_ROCE_MTU), findings);
    if (pfc != NOT_SHOWN)
        judge_pfc(rail, pfc, findings);
    if (expected_trust(host))
        judge_dscp(rail, expected_trust(host), dscp, lossless, findings);
    if (expect_flag(host, EXPECT_ROCE_ECN, false))
        judge_ecn(rail, roce_priorities(rail, lossless, dscp == NOT_SHOWN ? rail->forced_dscp : dscp),
                  findings);
}

/* Each gives a setting as the value of its key in expect.roce, or NULL where the rail does not show it. */

static json_t *gid_setting(const RocePort *rail)
{
    if (!rail->gids)
        return NULL;
    return usable_gid(rail) ? json_integer(usable_gid(rail)->index) : json_string("none");
}

static json_t *ipv6_setting(const RocePort *rail)
{
    return usable_gid(rail) ? json_boolean(usable_gid(rail)->kind == GID_IPV6) : NULL;
}

static json_t *mtu_setting(const RocePort *rail)
{
    return rail->mtu == NOT_SHOWN ? NULL : json_integer(mtu_of(rail));
}

static json_t *pfc_setting(const RocePort *rail)
{
    return rail->pfc == NOT_SHOWN ? NULL : priorities_to_json(rail->pfc);
}

static json_t *trust_setting(const RocePort *rail)
{
    return json_from_text(rail->trust);
}

static json_t *dscp_setting(const RocePort *rail)
{
    return rail->forced_dscp == NOT_SHOWN ? json_string("none") : json_integer(rail->forced_dscp);
}

static json_t *ecn_setting(const RocePort *rail)
{
    int needed = roce_priorities(rail, rail->pfc, rail->forced_dscp);
    return rail->ecn == NOT_SHOWN ? NULL : json_boolean(!(needed & ~rail->ecn));
}

static const struct {
    const char *key, *name;
    ExpectKey stated_by;
    json_t *(*of)(const RocePort *rail);
} settings[] = {
    {"gid", "GID index", EXPECT_ROCE_GID, gid_setting},
    {"ipv6", "use of IPv6", EXPECT_ROCE_IPV6, ipv6_setting},
    {"mtu", "MTU", EXPECT_ROCE_MTU, mtu_setting},
    {"pfc", "PFC priority", EXPECT_ROCE_PFC, pfc_setting},
    {"trust", "trust state", EXPECT_ROCE_TRUST, trust_setting},
    {"dscp", "forced DSCP", EXPECT_ROCE_DSCP, dscp_setting},
    {"ecn", "ECN", EXPECT_ROCE_ECN, ecn_setting},
};

/* That of most rails, and of the first in a tie. */
static json_t *usual_setting(const GPtrArray *rails, json_t *(*of)(const RocePort *rail))
{
    g_autoptr(json_t) votes = json_object();
    json_t *usual = NULL;
    json_int_t most = 0;
    FOR_EACH (const RocePort, rail, rails) {
        g_autoptr(json_t) value = of(rail);
        if (!value)
            continue;
        g_autofree char *text = value_text(value);
        json_int_t count = json_integer_value(json_object_get(votes, text)) + 1;
        json_object_set_new(votes, text, json_integer(count));
        if (count <= most)
            continue;
        most = count;
        json_decref(usual);
        usual = g_steal_pointer(&value);
    }
    return usual;
}

static bool is_stated(const Host *host, ExpectKey key)
{
    return expect_value(host, key) || (key == EXPECT_ROCE_TRUST && expected_trust(host));
}

void roce_judge_alike(const Host *host, const GPtrArray *rails, GPtrArray *findings)
{
    bool gids_are_judged = expect_has_group(host, EXPECT_ROCE_GID);
    FOR_EACH (const RocePort, rail, rails)
        if (!gids_are_judged && rail->gids && !usable_gid(rail))
            findings_join(findings, CODE_ROCE_UNEVEN, rail->name, "it has no RoCE v2 GID with an address");
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        if (is_stated(host, settings[i].stated_by))
            continue;
        g_autoptr(json_t) usual = usual_setting(rails, settings[i].of);
        FOR_EACH (const RocePort, rail, rails) {
            g_autoptr(json_t) own = settings[i].of(rail);
            if (!own || json_equal(own, usual) || (settings[i].of == gid_setting && json_is_string(own)))
                continue;
            g_autofree char *seen = value_text(own), *others = value_text(usual);
            g_autofree char *message =
                g_strdup_printf("its %s is %s, but %s on other rails", settings[i].name, seen, others);
            findings_join(findings, CODE_ROCE_UNEVEN, rail->name, message);
        }
    }
}

/* What is off or absent makes no key, but for PFC, which a fabric may do without on purpose. */
json_t *roce_usual_settings(const GPtrArray *rails)
{
    json_t *keys = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autoptr(json_t) usual = usual_setting(rails, settings[i].of);
        if (usual && !json_is_false(usual) && !same(json_string_value(usual), "none"))
            json_object_set(keys, settings[i].key, usual);
    }
    return keys;
}

void roce_add_setting_traits(const GPtrArray *rails, json_t *traits)
{
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autoptr(json_t) texts = json_array();
        FOR_EACH (const RocePort, rail, rails) {
            g_autoptr(json_t) value = settings[i].of(rail);
            g_autofree char *text = value ? value_text(value) : NULL;
            versions_add(texts, text);
        }
        g_autofree char *name = g_strconcat(ROCE_TRAIT, settings[i].name, NULL);
        if (json_array_size(texts))
            json_give(traits, name, versions_text(texts));
    }
}
