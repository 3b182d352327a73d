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

static void set_variable(GString *script, const char *group, const char *key, const json_t *value)
{
    g_auto(GStrv) words = json_is_array(value) ? json_to_words(value) : NULL;
    g_autofree char *text = words                   ? g_strjoinv("\n", words)
                            : json_is_string(value) ? g_strdup(json_string_value(value))
                            : json_is_real(value)   ? g_strdup_printf("%.0f", json_real_value(value))
                                                    : json_to_text(value);
    g_autofree char *quoted = g_shell_quote(text);
    g_string_append_printf(script, "expect_%s_%s=%s\n", group, key, quoted);
}

void probe_set_variables(GString *script, const Host *host)
{
    const char *group, *key;
    json_t *values, *value;
    json_object_foreach (host->expect.keys, group, values)
        json_object_foreach (same(group, "firmware") ? NULL : values, key, value)
            set_variable(script, group, key, value);
}

static bool append_template(GString *script, const Site *site, const char *name, GError **error)
{
    g_autofree char *text = template_source(site->templates, name, error);
    g_string_append_printf(script, "%s\n", text ? text : "");
    return text;
}

static bool is_built_in(const char *name)
{
    for (const BuiltInTemplate *template = built_in_templates; template->name; template ++)
        if (same(template->name, name))
            return true;
    return false;
}

Snapshot *probe_run(Ssh *ssh, const Site *site, const Host *host, const GPtrArray *checks, GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);
    probe_set_variables(script, host);
    if (!append_template(script, site, "probe-start.sh", error) ||
        !append_template(script, site, "probe.sh", error))
        return NULL;
    /* Touching a sick drive can hang all that follows, so `disks` goes last. */
    for (int last = 0; last < 2; last++)
        FOR_EACH (const Check, check, checks) {
            g_autofree char *name = g_strdup_printf("probe-%s.sh", check->name);
            if ((check == &disks_check) == last && is_built_in(name) &&
                !append_template(script, site, name, error))
                return NULL;
        }
    Snapshot *snapshot = snapshot_capture(ssh, script->str, site->timeouts.probe, error);
    if (snapshot)
        read_clock(ssh, site->timeouts.ssh, snapshot);
    return snapshot;
}
