/* Brings the keys that may log in as ssh.user in line with the site file.
 *
 * The file is replaced twice. The first time only adds ssh.key, and the second follows a fresh login with
 * that key. So at every moment ssh.key or ssh.previous_key works, and any command tries both. A rotation
 * keeps no state that it needs after a crash: each call reads the file again. */
#include "base/template.h"
#include "provision/access/connection.h"
#include "provision/access/identity.h"
#include "provision/install/authorized_keys.h"
#include "provision/steps/rotation/rotation.h"

#define NOT_ROTATED CODE_SSH_KEY_NOT_ROTATED
#define KEYS_FILE "~/.ssh/authorized_keys"

/* A login to the host, and what it has read. */
typedef struct {
    Ssh *ssh;
    char *text;
    char **installed;
    WantedKeys wanted;
} Visit;

static void visit_clear(Visit *visit)
{
    ssh_close(visit->ssh);
    g_free(visit->text);
    g_strfreev(visit->installed);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Visit, visit_clear)

static Outcome reach(Task *task, Ssh **ssh)
{
    g_autoptr(GError) error = NULL;
    *ssh = connection_ssh(task, task->site->ssh.port, &error);
    return *ssh ? connection_check_key(task, *ssh) : connection_ssh_failed(task, error);
}

static char *settings_for(const char *old, const char *new)
{
    if (!old || !new)
        return g_strdup("old=\nnew=\n");
    g_autofree char *old_code = g_base64_encode((const guchar *)old, strlen(old)),
                    *new_code = g_base64_encode((const guchar *)new, strlen(new));
    return g_strdup_printf("old=%s\nnew=%s\n", old_code, new_code);
}

/* Reads the file into the visit, after replacing it with `new` unless that is NULL. It runs as the user,
 * since root may have no rights in a home directory that is on a server. */
static Outcome exchange_file(Task *task, Visit *visit, const char *new)
{
    const Site *site = task->site;
    g_autoptr(GError) error = NULL;
    g_autofree char *body = template_source(site->templates, "authorized-keys.sh", &error),
                    *settings = settings_for(visit->text, new), *script = g_strconcat(settings, body, NULL);
    g_autoptr(Snapshot) snapshot =
        body ? snapshot_capture_as_user(visit->ssh, script, site->timeouts.probe, &error) : NULL;
    if (!snapshot)
        return connection_ssh_failed(task, error);
    if (!snapshot_read(snapshot, "authorized-keys.txt", &error))
        return task_stop(task, NOT_ROTATED, NULL, "cannot %s " KEYS_FILE ": %s", new ? "replace" : "read",
                         error->message);
    gsize length;
    g_autofree char *code = snapshot_value(snapshot, "authorized-keys.txt", "file"),
                    *bytes = (char *)g_base64_decode(code ? code : "", &length);
    g_free(visit->text);
    visit->text = g_strndup(bytes, length);
    return OUTCOME_DONE;
}

/* User-data that another program wrote says nothing of what is ours to remove. */
static char **read_installed(const Task *task, const Snapshot *snapshot)
{
    const char *user_data = snapshot_read(snapshot, "user-data.txt", NULL),
               *instance = snapshot_read(snapshot, "instance.txt", NULL), *os_id = task->record->os_id;
    if (!user_data)
        return NULL;
    bool is_ours = strstr(user_data, "\n# rackwake-install: ") ||
                   (instance && os_id && g_str_has_prefix(instance, os_id));
    return is_ours ? authorized_keys_of_install(user_data, task->site->ssh.user) : NULL;
}

static Outcome begin_visit(Task *task, Visit *visit)
{
    const Shared *shared = task->shared;
    Outcome outcome = reach(task, &visit->ssh);
    if (outcome)
        return outcome;
    g_autoptr(GError) error = NULL;
    g_autofree char *script = template_source(task->site->templates, "install-keys.sh", &error);
    g_autoptr(Snapshot) snapshot =
        script && connection_login(task, visit->ssh, &error)
            ? snapshot_capture(visit->ssh, script, task->site->timeouts.probe, &error)
            : NULL;
    if (!snapshot)
        return connection_ssh_failed(task, error);
    if ((outcome = connection_check_machine(task, snapshot)) || (outcome = exchange_file(task, visit, NULL)))
        return outcome;
    visit->installed = read_installed(task, snapshot);
    visit->wanted =
        (WantedKeys){.own = sshkey_public(shared->ssh_key),
                     .previous = shared->previous_key ? sshkey_public(shared->previous_key) : NULL,
                     .team = (const char *const *)shared->team_keys,
                     .installed = (const char *const *)visit->installed,
                     .removes_unlisted = task->options->remove_unlisted};
    if (authorized_keys_have(visit->text, visit->wanted.own) ||
        authorized_keys_have(visit->text, visit->wanted.previous))
        return OUTCOME_DONE;
    return task_stop(task, NOT_ROTATED, NULL,
                     KEYS_FILE " lacks the key that logged in, so sshd takes its keys from somewhere else");
}

/* An agent would log in with any key that it has, so the server is first asked about this one. */
static Outcome prove_own_key(Task *task, const char *consequence)
{
    const char *user = task->site->ssh.user;
    const SshKey *key = task->shared->ssh_key;
    g_autoptr(Ssh) ssh = NULL;
    Outcome outcome = reach(task, &ssh);
    if (outcome)
        return outcome;
    g_autoptr(GError) error = NULL;
    if (ssh_offer_key(ssh, user, key, &error) && ssh_login(ssh, user, key, &error))
        return OUTCOME_DONE;
    if (error->code != ERR_LOGIN)
        return connection_ssh_failed(task, error);
    return task_stop(task, NOT_ROTATED, NULL, "sshd refuses ssh.key although it is in " KEYS_FILE "; %s",
                     consequence);
}

/* That the previous key is refused also shows that it was ssh.key which logged in. */
static Outcome finish(Task *task)
{
    const SshKey *previous = task->shared->previous_key;
    if (!previous)
        return rotation_finish(task, NOT_ROTATED);
    g_autoptr(Ssh) ssh = NULL;
    Outcome outcome = reach(task, &ssh);
    if (outcome)
        return outcome;
    g_autoptr(GError) error = NULL;
    if (ssh_offer_key(ssh, task->site->ssh.user, previous, &error))
        return task_stop(task, NOT_ROTATED, NULL,
                         "sshd still takes ssh.previous_key, from somewhere other than " KEYS_FILE);
    if (error->code != ERR_LOGIN)
        return connection_ssh_failed(task, error);
    connection_note_previous_key_gone(task);
    return rotation_finish(task, NOT_ROTATED);
}

static void report_keys(Task *task, const char *verb, const char *without, const char *with)
{
    g_autoptr(GPtrArray) keys = authorized_keys_missing_from(without, with);
    FOR_EACH (const char, key, keys) {
        g_autofree char *change = g_strdup_printf("%s the key %s", verb, key);
        rotation_report(task, change);
    }
}

static Outcome look(Task *task)
{
    rotation_set_due(task, false);
    if (task->record->operation)
        return task_stop(task, NOT_ROTATED, NULL, "its install is unfinished; `rackwake up` finishes it");
    g_auto(Visit) visit = {0};
    Outcome outcome = begin_visit(task, &visit);
    if (outcome)
        return outcome;
    g_autoptr(GPtrArray) unlisted = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *added = authorized_keys_add_own(visit.text, &visit.wanted),
                    *settled = authorized_keys_settle(added, &visit.wanted, unlisted);
    g_ptr_array_set_size(task->report_findings, 0);
    FOR_EACH (const char, key, unlisted)
        findings_add(task->report_findings, CODE_SSH_KEY_UNLISTED, NULL, "the key %s can log in", key);
    if (same(settled, visit.text))
        return finish(task);
    rotation_set_due(task, true);
    if (task->dry) {
        json_ensure(task->report, "changes", json_array());
        report_keys(task, "would add", visit.text, settled);
        report_keys(task, "would remove", settled, visit.text);
    }
    return OUTCOME_DONE;
}

static Outcome replace_file(Task *task, Visit *visit, const char *new)
{
    g_autofree char *old = g_strdup(visit->text);
    Outcome outcome = exchange_file(task, visit, new);
    if (!outcome) {
        report_keys(task, "added", old, new);
        report_keys(task, "removed", new, old);
    }
    return outcome;
}

static Outcome add_own_key(Task *task, Visit *visit)
{
    if (authorized_keys_have(visit->text, visit->wanted.own))
        return OUTCOME_DONE;
    if (!task_intend(task, "adding ssh.key to its authorized keys"))
        return OUTCOME_INTENT;
    g_autofree char *added = authorized_keys_add_own(visit->text, &visit->wanted);
    return replace_file(task, visit, added);
}

/* The visit's login outlasts any change of the keys, so it can undo one that has shut us out. */
static Outcome settle_keys(Task *task, Visit *visit)
{
    g_autofree char *before = g_strdup(visit->text),
                    *settled = authorized_keys_settle(before, &visit->wanted, NULL);
    if (same(settled, before))
        return OUTCOME_DONE;
    if (!task_intend(task, "replacing its authorized keys")) {
        connection_note_previous_key_gone(task);
        return OUTCOME_INTENT;
    }
    Outcome outcome = prove_own_key(task, "no key was removed");
    if (outcome || (outcome = replace_file(task, visit, settled)))
        return outcome;
    outcome = prove_own_key(task, "the keys that were removed are being put back");
    if (findings_find(task->found, NOT_ROTATED))
        replace_file(task, visit, before);
    return outcome;
}

static Outcome change_keys(Task *task)
{
    g_auto(Visit) visit = {0};
    Outcome outcome = identity_confirm(task);
    if (outcome || (outcome = begin_visit(task, &visit)) || (outcome = add_own_key(task, &visit)) ||
        (outcome = settle_keys(task, &visit)))
        return outcome;
    return finish(task);
}

static Outcome run_look(Task *task, G_GNUC_UNUSED void *state)
{
    return rotation_end(task, look(task), NOT_ROTATED);
}

static Outcome run_change(Task *task, G_GNUC_UNUSED void *state)
{
    return rotation_end(task, change_keys(task), NOT_ROTATED);
}

const Step check_keys_step = {.name = "check-keys", .run = run_look};
const Step rotate_keys_step = {
    .name = "keys",
    .applies = rotation_is_due,
    .run = run_change,
    .counter = ROTATIONS,
};
