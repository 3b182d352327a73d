/* The host's clock against ours, and against its own time daemon's servers. */
#include "base/regex.h"
#include "validate/checks.h"

#include <math.h>

#define WARN_SECONDS 1.0
#define FAIL_SECONDS 30.0
#define CHRONY_OWN_CLOCK "7F7F0101"

typedef struct {
    bool known;
    double ahead; /* seconds */
    double doubt; /* how far off that figure may be */
} Offset;

static bool read_seconds(const Snapshot *snapshot, const char *key, double *seconds)
{
    g_autofree char *text = snapshot_value(snapshot, "clock.txt", key);
    char *end = text;
    *seconds = text ? g_ascii_strtod(text, &end) : 0;
    return end != text && isfinite(*seconds);
}

static Offset against_ours(const Snapshot *snapshot)
{
    double sent, host, received;
    if (!read_seconds(snapshot, "sent", &sent) || !read_seconds(snapshot, "host", &host) ||
        !read_seconds(snapshot, "received", &received) || received < sent)
        return (Offset){0};
    return (Offset){true, host - (sent + received) / 2, (received - sent) / 2};
}

/* The error is in "System time", not in "Last offset"; and a daemon with no server reports none at all. */
static Offset against_chrony(const char *tracking, bool *synced)
{
    static const char *const forms[] = {
        "^Reference ID *: (?<id>\\S+).*^System time *: (?<by>[0-9.]+) seconds (?<way>slow|fast).*^Leap "
        "status *: (?<leap>Not syn|Normal|Insert|Delete)",
        "^(?<id>\\w+),(?:[^,]*,){3}(?<way>-?)(?<by>[0-9.]+),.*,(?<leap>Not syn|Normal|Insert|Delete)",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(GRegex) form = regex_get(forms[i], G_REGEX_MULTILINE | G_REGEX_DOTALL | G_REGEX_RAW);
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(form, tracking, 0, &match))
            continue;
        g_autofree char *id = g_match_info_fetch_named(match, "id"),
                        *by = g_match_info_fetch_named(match, "by");
        g_autofree char *way = g_match_info_fetch_named(match, "way"),
                        *leap = g_match_info_fetch_named(match, "leap");
        *synced = !same(leap, "Not syn") && !same(id, CHRONY_OWN_CLOCK);
        return (Offset){true, g_ascii_strtod(by, NULL) * (same(way, "fast") || same(way, "-") ? 1 : -1), 0};
    }
    return (Offset){0};
}

static void judge_offset(Offset offset, const char *reference, GPtrArray *findings)
{
    double least = fabs(offset.ahead) - offset.doubt;
    if (least > WARN_SECONDS)
        findings_add(findings, least > FAIL_SECONDS ? CODE_CLOCK_SKEW : CODE_CLOCK_DRIFT, "clock",
                     "the clock is %.1f s %s %s", fabs(offset.ahead),
                     offset.ahead > 0 ? "ahead of" : "behind", reference);
}

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    const char *tracking = snapshot_read(evidence->snapshot, "chrony.txt", NULL);
    const char *timedatectl = snapshot_read(evidence->snapshot, "timedatectl.txt", NULL);
    bool synced = timedatectl && regex_finds("synchroni[sz]ed: yes", timedatectl, G_REGEX_RAW);
    bool daemon_known =
        synced || (timedatectl && regex_finds("synchroni[sz]ed: no", timedatectl, G_REGEX_RAW));
    Offset ours = against_ours(evidence->snapshot),
           daemon = tracking ? against_chrony(tracking, &synced) : (Offset){0};
    daemon_known |= daemon.known;

    bool daemon_is_worse = fabs(daemon.ahead) > fabs(ours.ahead) - ours.doubt;
    judge_offset(daemon_is_worse ? daemon : ours,
                 daemon_is_worse ? "its NTP servers"
                 : synced && daemon.known && fabs(daemon.ahead) < WARN_SECONDS
                     ? "the orchestrator's, though its time daemon sees no error: check both"
                     : "the orchestrator's",
                 findings);
    if (daemon_known && !synced)
        findings_add(findings, CODE_CLOCK_UNSYNCED, "clock", "the time daemon is not synchronised");
    if (findings_worst(findings) == RESULT_FAIL)
        return true;
    if (ours.doubt > FAIL_SECONDS / 2)
        return fail(error, ERR_INPUT, "reading the clock took %.0f s, too long to judge it", 2 * ours.doubt);
    /* Only a snapshot made by hand may rest on the daemon's word alone. */
    if (ours.known || (daemon_known && !snapshot_expects(evidence->snapshot, "clock.txt")))
        return true;
    return snapshot_read(evidence->snapshot, "clock.txt", error) &&
           fail(error, ERR_INPUT, "clock.txt holds no reading");
}

const Check clock_check = {
    .name = "clock",
    .probe = "probe-clock.sh",
    .judge = judge,
    .unknown = CODE_CLOCK_UNKNOWN,
};
