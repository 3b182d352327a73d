#include "vm-lab/bmc/quirks.h"

#include "vm-lab/bmc/jobs.h"

static bool dell_only(Machine *machine, G_GNUC_UNUSED const char *value, G_GNUC_UNUSED bool present,
                      GError **error)
{
    return machine->vendor->idrac ||
           fail(error, ERR_INPUT, "only the vendors idrac9 and idrac10 can have that quirk");
}

static bool queue_foreign_job(Machine *machine, const char *value, bool present, GError **error)
{
    if (!dell_only(machine, value, present, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    jobs_cancel(machine);
    if (present) {
        json_put(machine->pending_bios, "NumLock", "Off");
        jobs_schedule(machine);
    }
    return true;
}

static bool set_boot_mode(Machine *machine, G_GNUC_UNUSED const char *value, bool present,
                          G_GNUC_UNUSED GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    machine->boots_legacy = present;
    return true;
}

static bool set_legacy_bios(Machine *machine, G_GNUC_UNUSED const char *value, bool present,
                            G_GNUC_UNUSED GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    json_put(machine->bios, "BootMode", present ? "Bios" : "Uefi");
    return true;
}

static bool leave_value_pending(Machine *machine, G_GNUC_UNUSED const char *value, bool present,
                                G_GNUC_UNUSED GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    json_object_del(machine->pending_bios, "LogicalProc");
    json_put(machine->pending_bios, "LogicalProc", present ? "Disabled" : NULL);
    return true;
}

#define SECONDS "[0-9]{1,9}(\\.[0-9]+)?"

const Fault quirks[] = {
    {"expiring-tokens", .meaning = "once, a token dies after 8 uses"},
    {"stray-401", .meaning = "the third request with a good Basic password is refused"},
    {"password-change", .meaning = "the account must change its password first"},
    {"password-reply", "FATE",
     "a password change is `lost` (made, with no reply) or `dropped` (neither), once",
     .pattern = "lost|dropped"},
    {"longest-password", "LENGTH", "the account service gives this as MaxPasswordLength, and refuses more",
     .pattern = "[1-9][0-9]?"},
    {"cuts-password", "LENGTH", "a new password is cut to this length, and nothing says so",
     .pattern = "[1-9][0-9]?"},
    {"password-policy", .meaning = "a new password without a digit is refused"},
    {"password-history", .meaning = "the first password is not taken a second time"},
    {"ends-sessions", .meaning = "a change of the password ends every session"},
    {"bare-login", .meaning = "logins are at an unusual URI, and take no Authorization header"},
    {"sessions-full", .meaning = "a login gives 503 RAC0218"},
    {"sessions-only", .meaning = "Basic authentication is switched off, and gives 401"},
    {"no-sessions", "STATUS", "a login gives this status, whatever the password",
     .pattern = "[45][0-9][0-9]"},
    {"login-400", "STYLE", "a login with a wrong password gives 400, and says why by its `id` or in `words`",
     .pattern = "id|words"},
    {"dead-tokens", .meaning = "a login works, and its token does not"},
    {"late-login", .meaning = "a login gives 202 and a task monitor"},
    {"checks-host", .meaning = "a request for any host name but its address gives 400"},
    {"old-tls", .meaning = "it speaks TLS 1.1 at most"},
    {"resets-connections", .meaning = "a second request on one connection is dropped"},
    {"lost-reply", .meaning = "the first reset is carried out, and its reply is lost"},
    {"busy-writes", "ID", "the first two PATCHes give 400 with this MessageId", .pattern = "[A-Za-z0-9]+"},
    {"retry-after", "SECONDS|date", "the next request gives 503 with Retry-After",
     .pattern = "[0-9]{1,9}|date"},
    {"odd-errors", "STYLE", "every PATCH is refused, in the style object, property, html or ok",
     .pattern = "object|property|html|ok"},
    {"noted-writes", .meaning = "a PATCH that works gives 200, with the message PropertyModified"},
    {"late-writes", "SECONDS", "a PATCH or a reset gives 202 and a task monitor, and is made this much later",
     .pattern = SECONDS},
    {"late-refusal", .meaning = "with late-writes, every such task fails"},
    {"ignores-writes", .meaning = "a PATCH is accepted, and changes nothing"},
    {"slash-links", .meaning = "links end in a slash, and those of the BIOS are in lower case"},
    {"absolute-links", .meaning = "links are whole URLs"},
    {"foreign-links", "ADDRESS", "some links and redirects lead to this address in 127.0.0.0/8",
     .pattern = "127(\\.[0-9]{1,3}){3}(:[0-9]{1,5})?"},
    {"needs-licence", .meaning = "storage, firmware and BIOS need a licence"},
    {"needs-etag", .meaning = "a PATCH without If-Match gives 428"},
    {"etag", "STYLE", "its ETags misbehave, in the style weak, star, none, empty or stale",
     .pattern = "weak|star|none|empty|stale"},
    {"gzip", .meaning = "bodies are gzipped unasked, and asking for identity gives 406"},
    {"expand", "STYLE", "$expand is refused, is lossy, or answers twice", .pattern = "refused|lossy|twice"},
    {"pages", .meaning = "each page of a collection has one new member, and repeats one"},
    {"endless-pages", .meaning = "the pages of Memory never end"},
    {"bad-members", .meaning = "Memory has a null member, one that gives 500, and no count"},
    {"huge-reply", .meaning = "Memory is 40 MiB"},
    {"busy-part", .meaning = "Memory gives 503"},
    {"unreadable", "NAME:STATUS", "reading a path with this name in it gives the status, or no reply for 0",
     .pattern = "[A-Za-z0-9_]+:(0|[45][0-9][0-9])"},
    {"one-500", .meaning = "the first read of each resource gives 500"},
    {"odd-bytes", .meaning = "the System's AssetTag holds bytes that JSON does not allow"},
    {"baseboard-sleeps",
     .meaning = "the GPUs are on a System of their own, which gives 503 while the host is off"},
    {"gb300",
     .meaning = "a tray's System has a serial, and its CPUs and memory are on the baseboard (openbmc only)"},
    {"no-start-time", .meaning = "the System does not say when it last started"},
    {"log-age", "SECONDS", "the entry of log-entry is this old", .pattern = SECONDS},
    {"erased-drive", .meaning = "the event log has a critical entry for a drive's erasure, as an iLO's does"},
    {"two-systems", .meaning = "another bootable System is listed first"},
    {"late-inventory", .meaning = "it shows no ports until the machine has been through POST"},
    {"macs-in", "SOURCE", "MACs are only in functions, ports, boot-options, bios, boot-order, or nowhere",
     .pattern = "functions|ports|boot-options|bios|boot-order|nowhere"},
    {"no-last-mac", .meaning = "the last port's MAC is shown nowhere"},
    {"second-port",
     .meaning = "the first port is its card's second, which may not boot from the factory (ilo only)"},
    {"odd-macs", .meaning = "it adds a zero MAC, a duplicate, and its own USB link"},
    {"odd-drives", .meaning = "drives are listed twice, with padded serials and an empty bay"},
    {"simple-storage", .meaning = "drives are only in SimpleStorage, beside virtual USB disks"},
    {"text-numbers", .meaning = "sensor readings are strings"},
    {"slow-on", .meaning = "the first On after a ForceOff gives 409"},
    {"odd-power", .meaning = "after each change, PowerState reads null and then Reset"},
    {"boot-in-settings", .meaning = "the boot override is written at the System's Settings object"},
    {"boot-settings-decoy", .meaning = "the Settings object shows the boot override, and refuses it"},
    {"standing-override", .meaning = "a one-time boot override is stored as Continuous"},
    {"hard-to-clear", "STYLE", "an override is cleared only by its `target`, or `never`",
     .pattern = "target|never"},
    {"late-override", "SECONDS", "a boot override gives 202, and takes effect this much later",
     .pattern = SECONDS},
    {"override-lapses", "SECONDS", "a boot override is dropped this long after it was set",
     .pattern = SECONDS},
    {"slow-shutdown", "SECONDS", "a shutdown takes this long, and a second request gives 409",
     .pattern = SECONDS},
    {"shutdown-fails", .meaning = "the first request to shut down gives 500"},
    {"needs-boot-mode", .meaning = "a boot override must include the mode"},
    {"legacy-boot", .meaning = "the boot mode is Legacy, which boots nothing from the network",
     .apply = set_boot_mode},
    {"mode-falls-back", "[always]", "a boot override that names no mode, or `always` any, is a legacy one",
     .pattern = "always"},
    {"refuses-boot-mode", .meaning = "a boot override must not include the mode"},
    {"pxe-as-boot-next", .meaning = "the target Pxe reads back as UefiBootNext"},
    {"legacy-bios", .meaning = "BootMode is Bios, which hides the settings of network boot",
     .apply = set_legacy_bios},
    {"foreign-pending", .meaning = "someone has left LogicalProc=Disabled pending",
     .apply = leave_value_pending},
    {"no-settings-link", .meaning = "Bios has no link to Bios/SD, which is 404 while nothing is pending"},
    {"lc-busy", "[SECONDS]", "the Lifecycle Controller is in use, and jobs stay New (Dell only)", dell_only,
     .pattern = SECONDS},
    {"job-no-location", .meaning = "a new job is not named in the reply (Dell only)", .apply = dell_only},
    {"job-late", .meaning = "a new job cannot be seen for 2 seconds (Dell only)", .apply = dell_only},
    {"hides-instruction-set", .meaning = "its CPUs have no InstructionSet"},
    {"job-by-post", .meaning = "only a POST to the queue makes a job (Dell only)", .apply = dell_only},
    {"job-fails", .meaning = "jobs end with errors, and their values revert (Dell only)", .apply = dell_only},
    {"job-vanishes", .meaning = "a job is removed when it ends (Dell only)", .apply = dell_only},
    {"foreign-job", .meaning = "someone has scheduled a job that sets NumLock=Off (Dell only)",
     .apply = queue_foreign_job},
    {"lockdown", .meaning = "System Lockdown refuses every change but power (Dell only)", .apply = dell_only},
    {0},
};
