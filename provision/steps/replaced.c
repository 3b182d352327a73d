/* A host that comes back from repair: whether its system can still come up, and the boot entry that a new
 * board lacks. */
#include "base/template.h"
#include "base/text.h"
#include "inventory/link.h"
#include "pool/repairs/replacements.h"
#include "provision/access/connection.h"
#include "provision/steps/steps.h"
#include "provision/steps/validation/probe.h"
#include "provision/steps/validation/required_tests.h"

void replaced_see_parts(Task *task, const char *source, const char *part, json_t *listed)
{
    g_autoptr(GPtrArray) news = g_ptr_array_new_with_free_func(g_free);
    if (source)
        replacements_see(task->record, source, part, listed, news);
    else
        replacements_see_hardware(task->record, news);
    FOR_EACH (const char, text, news)
        task_add_event(task, "replaced", text);
    if (news->len && same(source, "system_adapters"))
        tests_forget_links(task->record);
}

/* The replacement of the last of these, if all were replaced. One disk of a mirror, or one port of a bond, is
 * enough. */
static const json_t *all_replaced(const Record *record, const char *key, char **ids)
{
    const json_t *replacement = NULL;
    for (; ids && *ids; ids++)
        if (!(replacement = replacements_find(record, key, *ids)))
            break;
    return replacement;
}

/* Both installers match the network's ports by MAC. How an adopted system does it is not known. */
static Outcome check_system(Task *task)
{
    const Record *record = task->record;
    const Nic *boot = install_boot_port(task);
    g_auto(GStrv) macs =
        boot && record->os_id ? link_macs(task->host, record_hardware(record), boot->mac, NULL) : NULL;
    const json_t *disk = all_replaced(record, "old", record->root_disks),
                 *port = all_replaced(record, "new", macs);
    g_autoptr(Ssh) ssh = disk || port ? connection_ssh(task, task->site->ssh.port, NULL) : NULL;
    if (ssh || (!disk && !port))
        return OUTCOME_DONE;
    task_leave_pool(task);
    return disk ? task_stop(task, CODE_HOST_NEEDS_REINSTALL, "system",
                            "it was on the disk %s, which has been replaced", json_text(disk, "old"))
                : task_stop(task, CODE_HOST_NEEDS_REINSTALL, "system",
                            "its network is tied to the MAC %s, which has been replaced by %s",
                            json_text(port, "old"), json_text(port, "new"));
}

static Outcome parts(Task *task, G_GNUC_UNUSED void *state)
{
    JSON_EACH (replacement, task->options->replaced ? task->record->replacements : NULL) {
        g_autofree char *text = replacement_text(replacement);
        if (replacement_is_pending(replacement))
            json_append_to(task->report, "changes", text);
    }
    return install_is_needed(task) ? OUTCOME_DONE : check_system(task);
}

static void take_answer(Task *task, const Snapshot *answer, const GError *error)
{
    g_autofree char *entry = answer ? snapshot_value(answer, "boot-entry.txt", "entry") : NULL,
                    *why = text_tail(answer ? snapshot_errors(answer, "boot-entry.txt") : error->message, 1);
    if (same(entry, "made")) {
        json_append_to(task->report, "changes", "made a boot entry for the root disk");
        task_note(task, "made a boot entry for the root disk");
    } else if (!entry) {
        findings_add(task->found, CODE_BOOT_NO_ENTRY, "firmware", "%s",
                     *why ? why : "the host gave no answer");
    }
}

static bool may_have_new_board(const Task *task)
{
    return task->options->replaced && !install_is_needed(task);
}

/* Without an entry the firmware finds the disk only by falling back, after it has tried the network. */
static Outcome boot_entry(Task *task, G_GNUC_UNUSED void *state)
{
    const Site *site = task->site;

    Outcome outcome;
    g_autoptr(Ssh) ssh = probe_host_open(task, &outcome);
    if (!ssh && boot_of(task)->just_started && findings_find(task->found, CODE_SSH_UNREACHABLE))
        return task_stop(task, CODE_HOST_NEEDS_REINSTALL, "system",
                         "it has not come up since the host was powered on; the console may say why");
    if (!ssh)
        return outcome;
    if (!task_intend(task, "making sure of its boot entry"))
        return OUTCOME_INTENT;
    g_autoptr(GError) error = NULL;
    g_autofree char *script = template_source(site->templates, "boot-entry.sh", &error);
    g_autoptr(Snapshot) answer = script ? snapshot_capture(ssh, script, site->timeouts.probe, &error) : NULL;
    take_answer(task, answer, error);
    return OUTCOME_DONE;
}

static bool has_replacements(const Task *task)
{
    return json_array_size(task->record->replacements) > 0;
}

const Step check_replaced_step = {.name = "parts", .applies = has_replacements, .run = parts};
const Step boot_entry_step = {
    .name = "boot-entry",
    .applies = may_have_new_board,
    .run = boot_entry,
    .closes = WORDS("boot"),
};
