#include "provision/access/gpu_processes.h"

#include "base/template.h"
#include "base/text.h"
#include "provision/access/connection.h"

#define FILE_NAME "gpu-processes.txt"

/* A process has a line for each GPU that it uses. */
static json_t *parse(const char *text)
{
    g_autoptr(json_t) seen = json_object();
    json_t *processes = json_array();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ",", 2);
        if (!fields[0] || !fields[1] || !text_matches(fields[0], "^[0-9]+$") || json_at(seen, fields[0]))
            continue;
        json_object_set_new(seen, fields[0], json_true());
        g_autofree char *name = g_path_get_basename(g_strstrip(fields[1])),
                        *process = g_strdup_printf("GPU process %.10s (%.40s)", fields[0], name);
        json_array_append_new(processes, json_from_text(process));
    }
    return processes;
}

static Snapshot *look(Task *task, GError **error)
{
    const Site *site = task->site;
    if (!task->host->address || !task->shared->ssh_key)
        return fail_null(error, ERR_INPUT, "there is no address or no SSH key to look at it with");
    g_autofree char *start = template_source(site->templates, "probe-start.sh", error),
                    *own = start ? template_source(site->templates, "gpu-processes.sh", error) : NULL;
    g_autoptr(Ssh) ssh = own ? connection_ssh(task, site->ssh.port, error) : NULL;
    if (!ssh || !connection_login_if_known(task, ssh, error))
        return NULL;
    g_autofree char *script = g_strconcat(start, own, NULL);
    return snapshot_capture(ssh, script, site->timeouts.probe, error);
}

json_t *gpu_processes_list(Task *task, GError **error)
{
    g_autoptr(Snapshot) snapshot = look(task, error);
    if (!snapshot)
        return NULL;
    int status;
    const char *text = snapshot_output(snapshot, FILE_NAME, &status),
               *said = snapshot_errors(snapshot, FILE_NAME);
    if (text && status == 0)
        return parse(text);
    g_autofree char *why = text_tail(said ? said : "", 1);
    return fail_null(error, ERR_REFUSED, "nvidia-smi did not list the processes%s%s", *why ? ": " : "", why);
}
