#include "provision/jobs/fabric/gather.h"

#include "base/clock.h"
#include "base/text_file.h"
#include "pool/ledger/readings.h"
#include "provision/jobs/fabric/ufm.h"
#include "provision/views/cabling.h"
#include "validate/fabric/disabled.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_TAIL_BYTES (16 << 20)
#define OLDEST_SECONDS (7 * 24 * 3600.0)

bool gather_event_file(const Site *site, const char *path, FabricInput *input, GError **error)
{
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(GString) bytes = text_file_bytes(path, (Place){.file = path}, problems);
    if (bytes && g_str_has_prefix(bytes->str, "\x1f\x8b"))
        return fail(error, ERR_INPUT, "--events: %s is compressed; give `--events <(zcat FILE)`", path);
    g_autofree char *text = bytes ? text_file_decode(path, bytes, problems) : NULL;
    if (!problems_check(problems, error))
        return false;
    input->events = event_log_new(site->fabric.time_zone);
    if (event_log_parse(input->events, text, error))
        return true;
    g_prefix_error(error, "--events: %s: ", path);
    return false;
}

/* UFM may be writing to it, so a last line that has no end is left for the next time. Rotation may leave
 * NULs. */
static char *read_tail(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_null(error, ERR_INPUT, "%s", g_strerror(errno));
    struct stat info;
    bool is_file = fstat(fd, &info) == 0 && S_ISREG(info.st_mode);
    off_t size = is_file ? MIN(info.st_size, LOG_TAIL_BYTES) : 0;
    g_autofree char *text = g_malloc0(size + 1);
    ssize_t length = is_file ? pread(fd, text, size, info.st_size - size) : -1;
    close(fd);
    if (length < 0)
        return fail_null(error, ERR_INPUT, "it is no file that can be read");
    for (ssize_t i = 0; i < length; i++)
        if (text[i] == '\0')
            text[i] = '\n';
    char *last_break = strrchr(text, '\n');
    if (last_break && text[0] != '[' && text[0] != '{')
        *last_break = '\0';
    return g_strdup(size < info.st_size ? strchrnul(text, '\n') : text);
}

static void take_events(FabricInput *input, EventLog *log, const char *source, const GError *error)
{
    if (error) {
        input->events_trouble = g_strdup_printf("%s could not be read: %s", source, error->message);
        event_log_free(log);
        return;
    }
    event_log_trim(log, OLDEST_SECONDS, clock_wall());
    input->events = log;
}

void gather_from_log(const Site *site, FabricInput *input)
{
    if (input->events || !site->fabric.log)
        return;
    g_autoptr(GError) error = NULL;
    g_autofree char *text = read_tail(site->fabric.log, &error);
    EventLog *log = event_log_new(site->fabric.time_zone);
    if (text)
        event_log_parse(log, text, &error);
    take_events(input, log, site->fabric.log, error);
}

static bool has_isolated_links(Ledger *ledger)
{
    g_autoptr(json_t) disabled = readings_load(ledger, DISABLED_READING);
    JSON_EACH (link, disabled)
        if (same(json_text(link, "way"), WAY_ISOLATION))
            return true;
    return false;
}

bool gather_from_ufm(const Site *site, Ledger *ledger, FabricInput *input)
{
    gather_from_log(site, input);
    bool wants_events = !input->events && !site->fabric.log, wants_ports = has_isolated_links(ledger);
    if (!site->fabric.ufm.url || (!wants_events && !wants_ports))
        return true;
    g_autoptr(GError) error = NULL;
    g_autoptr(Ufm) ufm = ufm_new(site, &error);
    if (wants_events) {
        EventLog *log = event_log_new(site->fabric.time_zone);
        if (ufm)
            ufm_read_events(ufm, log, &error);
        take_events(input, log, "UFM's events", error);
    }
    if (wants_ports && !error)
        input->unhealthy = ufm_read_unhealthy(ufm, &error);
    if (error && !input->events_trouble)
        input->events_trouble = g_strdup_printf("UFM's isolated ports could not be read: %s", error->message);
    return !error || error->code != ERR_LOGIN;
}

bool gather_reading(const Site *site, Ledger *ledger, Host *host, FabricInput *input, GError **error)
{
    g_autoptr(GError) trouble = NULL;
    input->snapshot = fabric_read(site, ledger, host, &trouble);
    input->is_live = true;
    if (trouble) {
        input->trouble = g_strdup(trouble->message);
        g_propagate_error(error, g_steal_pointer(&trouble));
    }
    return input->snapshot;
}
