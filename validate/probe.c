#include "validate/probe.h"

#include "base/clock.h"
#include "base/template.h"

#define GOOD_ROUND_TRIP 0.5

/* The host's time between two readings of ours. A slow round trip is tried again, as it blurs the answer. */
static void read_clock(Ssh *ssh, double timeout, Snapshot *snapshot)
{
    double best = G_MAXDOUBLE;
    for (int tries = 0; tries < 3 && best > GOOD_ROUND_TRIP; tries++) {
        double sent = clock_wall(), started = clock_now();
        g_autoptr(SshResult) result = ssh_run(ssh, "date +%s.%N", NULL, timeout, NULL);
        double took = clock_now() - started;
        if (!result || result->status != 0)
            return;
        if (took >= best)
            continue;
        best = took;
        g_autofree char *text = g_strdup_printf("sent=%.6f\nhost=%s\nreceived=%.6f\n", sent,
                                                g_strstrip(result->out->str), sent + took);
        snapshot_put(snapshot, "clock.txt", text, 0);
    }
}

Snapshot *probe_run(Ssh *ssh, const Site *site, GError **error)
{
    g_autofree char *script = template_source(site->templates, "probe.sh", error);
    Snapshot *snapshot = script ? snapshot_capture(ssh, script, site->timeouts.probe, error) : NULL;
    if (snapshot)
        read_clock(ssh, site->timeouts.ssh, snapshot);
    return snapshot;
}
