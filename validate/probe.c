#include "validate/probe.h"

#include "base/clock.h"
#include "base/template.h"
#include "inventory/site/custom_checks.h"
#include "validate/checks/burn_in/burn_in.h"
#include "validate/checks/custom.h"
#include "validate/checks/kernel_log/last_boot.h"

#define GOOD_ROUND_TRIP 0.5
#define START_PROBE "probe-start.sh"
#define COMMON_PROBE "probe.sh"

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

static char *variable_text(const json_t *value)
{
    if (json_is_array(value)) {
        g_auto(GStrv) words = json_to_words(value);
        return g_strjoinv("\n", words);
    }
    if (json_is_real(value))
        return g_strdup_printf("%.0f", json_real_value(value));
    return json_is_string(value) ? g_strdup(json_string_value(value)) : json_to_text(value);
}

static void set_variable(GString *script, const char *group, const char *key, const json_t *value)
{
    g_autofree char *text = variable_text(value), *quoted = g_shell_quote(text);
    g_string_append_printf(script, "expect_%s_%s=%s\n", group, key, quoted);
}

/* Such as expect_gpus_count='8'. A list has an item on each line. The keys under `firmware` are the
 * user's own text, which is no name for a variable. */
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

/* A check whose script is not built in is a mistake in the program, and no fault of the host. */
static void require_script(const Check *check)
{
    for (const BuiltInTemplate *each = built_in_templates; each->name; each++)
        if (same(each->name, check->probe))
            return;
    g_error("the check '%s' needs its script '%s' in templates/probe", check->name,
            check->probe ? check->probe : "");
}

static bool append_check(GString *script, const Site *site, const Host *host, const Check *check,
                         GError **error)
{
    if (!same(check->probe, COMMON_PROBE) && !append_template(script, site, check->probe, error))
        return false;
    if (check->add_sections)
        check->add_sections(script, host);
    return true;
}

static bool is_wanted(const Check *check, const Host *host, const CheckSelection *choice)
{
    if (choice->every_part)
        return true;
    if (!selection_has(choice, check->name) || own_check_find(host, check->name))
        return false;
    return check_applies(check, host) || check->finds_hardware;
}

static bool is_read_by_another(const Check *check, const Host *host, const CheckSelection *choice)
{
    for (const Check *const *other = all_checks; *other; other++)
        if (same((*other)->also_reads, check->name) && is_wanted(*other, host, choice))
            return true;
    return false;
}

/* For a check that will not be judged. A new reading of its counters would hide their growth from it. */
static bool append_without_counters(GString *script, const Site *site, const Check *check, GError **error)
{
    g_autofree char *text = template_source(site->templates, check->probe, error);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++)
        if (!g_str_has_prefix(*line, "section counters-"))
            g_string_append_printf(script, "%s\n", *line);
    return text;
}

/* Appends those of the wanted checks whose scripts may hang, or those whose scripts may not. */
static bool append_checks(GString *script, const Site *site, const Host *host, const CheckSelection *choice,
                          bool may_hang, GError **error)
{
    for (const Check *const *each = all_checks; *each; each++) {
        const Check *check = *each;
        require_script(check);
        if (check->probe_may_hang != may_hang)
            continue;
        bool appended = true;
        if (is_wanted(check, host, choice))
            appended = append_check(script, site, host, check, error);
        else if (is_read_by_another(check, host, choice))
            appended = append_without_counters(script, site, check, error);
        if (!appended)
            return false;
    }
    return true;
}

char *probe_script(const Site *site, const Host *host, const CheckSelection *choice, double *timeout,
                   GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);
    *timeout = site->timeouts.probe;
    if (!choice->every_part)
        set_variables(script, host);
    if (!append_template(script, site, START_PROBE, error) ||
        !append_template(script, site, COMMON_PROBE, error))
        return NULL;
    if (choice->load && !append_check(script, site, host, &load_check, error))
        return NULL;
    if (!append_checks(script, site, host, choice, false, error))
        return NULL;
    FOR_EACH (const OwnCheck, check, choice->every_part ? NULL : host->checks)
        if (selection_has(choice, check->name)) {
            own_check_append(script, check);
            *timeout += check->timeout;
        }
    if (!append_checks(script, site, host, choice, true, error))
        return NULL;
    return g_string_free(g_steal_pointer(&script), FALSE);
}

Snapshot *probe_run(Ssh *ssh, const Site *site, const Host *host, const CheckSelection *choice,
                    GError **error)
{
    double timeout;
    g_autofree char *script = probe_script(site, host, choice, &timeout, error);
    Snapshot *snapshot = script ? snapshot_capture(ssh, script, timeout, error) : NULL;
    if (snapshot)
        read_clock(ssh, site->timeouts.ssh, snapshot);
    return snapshot;
}

char *probe_last_boot_script(const Site *site, GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);
    if (!append_template(script, site, kernel_log_check.probe, error) ||
        !append_template(script, site, LAST_BOOT_SCRIPT, error))
        return NULL;
    return g_string_free(g_steal_pointer(&script), FALSE);
}

bool probe_last_boot(Ssh *ssh, const Site *site, Snapshot *snapshot, GError **error)
{
    g_autofree char *script = probe_last_boot_script(site, error);
    g_autoptr(Snapshot) more = script ? snapshot_capture(ssh, script, site->timeouts.probe, error) : NULL;
    if (!more)
        return false;
    g_autoptr(GPtrArray) names = snapshot_names(more, "last-boot*");
    FOR_EACH (const char, name, names) {
        int status;
        const char *text = snapshot_output(more, name, &status);
        snapshot_put(snapshot, name, text, status);
    }
    return true;
}

char *probe_load_script(const Site *site, const Host *host, const char *id, const char *action,
                        GError **error)
{
    g_autofree char *quoted = g_shell_quote(id ? id : "none");
    g_autoptr(GString) script = g_string_new(NULL);
    g_string_append_printf(script, "load_id=%s\n", quoted);
    set_variables(script, host);
    if (!append_template(script, site, START_PROBE, error) ||
        !append_template(script, site, load_check.probe, error))
        return NULL;
    g_string_append_printf(script, "section load-%s.txt %s\n", action, action);
    return g_string_free(g_steal_pointer(&script), FALSE);
}

Snapshot *probe_load(Ssh *ssh, const Site *site, const Host *host, const char *id, const char *action,
                     GError **error)
{
    g_autofree char *script = probe_load_script(site, host, id, action, error);
    return script ? snapshot_capture(ssh, script, site->timeouts.probe, error) : NULL;
}
