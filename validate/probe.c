#include "validate/probe.h"

#include "base/clock.h"
#include "base/template.h"
#include "validate/checks/burn_in/burn_in.h"
#include "validate/checks/custom.h"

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

/* Such as expect_gpus_count='8'. A list has an item a line. */
static void set_variables(GString *script, const Host *host)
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

static bool append_part(GString *script, const Site *site, const Host *host, const CheckSelection *choice,
                        const Check *check, GError **error)
{
    g_autofree char *name = g_strdup_printf("probe-%s.sh", check->name);
    bool wanted = choice->every_part || (selection_has(choice, check->name) &&
                                         (check_applies(check, host) || check->finds_hardware));
    return !wanted || !is_built_in(name) || append_template(script, site, name, error);
}

static bool append_load_results(GString *script, const Site *site, const Host *host, GError **error)
{
    const json_t *keys = host->expect.keys;
    const struct {
        const char *file;
        bool made;
    } results[] = {{"stress-ng.txt", true},
                   {"fio.json", true},
                   {"load-cpu.txt", true},
                   {"load-gpus.csv", true},
                   {"dcgmi.json", load_may_use_dcgm(host)},
                   {"nccl.txt", json_at(keys, "load/nccl")}};
    if (!append_template(script, site, "load.sh", error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++)
        if (results[i].made)
            g_string_append_printf(script, "section %s result %s\n", results[i].file, results[i].file);
    return true;
}

/* Touching a sick drive can hang all that follows, so `disks` goes last. */
Snapshot *probe_run(Ssh *ssh, const Site *site, const Host *host, const CheckSelection *choice,
                    GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);
    double timeout = site->timeouts.probe;
    if (!choice->every_part)
        set_variables(script, host);
    if (!append_template(script, site, "probe-start.sh", error) ||
        !append_template(script, site, "probe.sh", error) ||
        (choice->load && !append_load_results(script, site, host, error)))
        return NULL;
    for (const Check *const *check = all_checks; *check; check++)
        if (*check != &disks_check && !append_part(script, site, host, choice, *check, error))
            return NULL;
    FOR_EACH (const OwnCheck, check, choice->every_part ? NULL : host->checks)
        if (selection_has(choice, check->name)) {
            own_check_append(script, check);
            timeout += check->timeout;
        }
    Snapshot *snapshot = append_part(script, site, host, choice, &disks_check, error)
                             ? snapshot_capture(ssh, script->str, timeout, error)
                             : NULL;
    if (snapshot)
        read_clock(ssh, site->timeouts.ssh, snapshot);
    return snapshot;
}

Snapshot *probe_load(Ssh *ssh, const Site *site, const Host *host, const char *id, const char *action,
                     GError **error)
{
    g_autofree char *quoted = g_shell_quote(id ? id : "none");
    g_autoptr(GString) script = g_string_new(NULL);
    g_string_append_printf(script, "load_id=%s\n", quoted);
    set_variables(script, host);
    if (!append_template(script, site, "load.sh", error))
        return NULL;
    g_string_append_printf(script, "section load-%s.txt %s\n", action, action);
    return snapshot_capture(ssh, script->str, site->timeouts.probe, error);
}
