#include "validate/checks/pcie/health.h"

#include "inventory/finding.h"
#include "validate/parse/lines.h"
#include "validate/parse/pci.h"

#define ACS_FILE "acs.txt"
#define ACS_REDIRECTS 0x0c /* of requests, and of completions */

/* A counter is judged when it grew by this much, and at this rate. */
static const struct {
    const char *counter, *kind;
    double least, per_hour;
    Code code;
} limits[] = {
    {"FATAL", "fatal", 1, 0, CODE_PCIE_ERRORS},
    {"NONFATAL", "uncorrected", 1, 0, CODE_PCIE_ERRORS},
    {"COR", "corrected", 10, 60, CODE_PCIE_NOISY},
};

/* By "ADDRESS COUNTER". A counter that is left out is 0. */
static json_t *read_totals(const char *text)
{
    json_t *totals = json_object();
    g_autoptr(GPtrArray) rows = lines_rows(text, "/([0-9a-f:.]+)/aer_dev_\\w+:TOTAL_ERR_(\\w+) (\\d{1,20})$");
    FOR_EACH (char *, row, rows) {
        g_autofree char *key = g_strjoin(" ", row[0], row[1], NULL);
        json_put(totals, key, row[2]);
    }
    return totals;
}

static void judge_growth(const json_t *now, const json_t *before, double seconds, const char *address,
                         const char *device, GPtrArray *findings)
{
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        g_autofree char *key = g_strjoin(" ", address, limits[i].counter, NULL);
        double growth = json_quantity(now, key) - json_quantity(before, key);
        if (growth < limits[i].least || growth * 3600 < limits[i].per_hour * seconds)
            continue;
        bool own = same(address, device);
        findings_add(findings, limits[i].code, address, "%.0f more %s errors in %.0f s%s%s", growth,
                     limits[i].kind, seconds, own ? "" : ", on the way to ", own ? "" : device);
        return;
    }
}

bool pcie_judge_errors(const Snapshot *snapshot, const GPtrArray *devices, GPtrArray *findings,
                       GError **error)
{
    if (!snapshot_expects(snapshot, AER_FILE))
        return true;
    double seconds;
    const char *text = lines_read(snapshot, AER_FILE, error),
               *earlier = snapshot_earlier(snapshot, AER_FILE, &seconds);
    if (!text || !earlier)
        return text;
    if (!lines_are_whole(earlier))
        return fail(error, ERR_INPUT, "the earlier reading of " AER_FILE " is cut short");
    g_autoptr(json_t) now = read_totals(text), before = read_totals(earlier), judged = json_object();
    FOR_EACH (const char, device, devices) {
        g_autoptr(GPtrArray) chain = pci_chain(device);
        FOR_EACH (const char, step, chain) {
            if (!json_object_get(judged, step))
                judge_growth(now, before, seconds, pci_address(step), pci_address(device), findings);
            json_object_set_new(judged, step, json_true());
        }
    }
    return true;
}

static GPtrArray *of_kind(json_t *tree, const GPtrArray *among, PciKind kind)
{
    GPtrArray *paths = g_ptr_array_new();
    const char *path;
    json_t *files;
    FOR_EACH (char, device, among)
        if (pci_kind(tree, device) == kind)
            g_ptr_array_add(paths, device);
    if (paths->len == 0)
        json_object_foreach (tree, path, files)
            if (pci_kind(tree, path) == kind)
                g_ptr_array_add(paths, (char *)path);
    return paths;
}

static bool is_above(const char *bridge, const char *path)
{
    return g_str_has_prefix(path, bridge) && path[strlen(bridge)] == '/';
}

/* Notes the ports through which `from` sends towards `to`, up to the switch that they share: every other
 * bridge is a switch's upstream side, which redirects nothing. With no such switch, the CPU carries their
 * traffic whatever ACS says. */
static void note_ports(json_t *between, const char *from, const char *to, const char *pair)
{
    g_autoptr(GPtrArray) chain = pci_chain(from);
    if (!is_above(chain->pdata[chain->len - 1], to))
        return;
    for (guint i = 1; i < chain->len && !is_above(chain->pdata[i], to); i += 2)
        if (!json_object_get(between, pci_address(chain->pdata[i])))
            json_put(between, pci_address(chain->pdata[i]), pair);
}

/* Addresses of ports, each with one pair that it lies between. */
static json_t *ports_between(json_t *tree, const GPtrArray *devices)
{
    json_t *between = json_object();
    g_autoptr(GPtrArray) gpus = of_kind(tree, devices, PCI_GPU), nics = of_kind(tree, devices, PCI_FAST_NIC);
    FOR_EACH (const char, gpu, gpus)
        FOR_EACH (const char, nic, nics) {
            g_autofree char *pair = g_strdup_printf("GPU %s and NIC %s", pci_address(gpu), pci_address(nic));
            note_ports(between, gpu, nic, pair);
            note_ports(between, nic, gpu, pair);
        }
    return between;
}

bool pcie_is_virtual(const Snapshot *snapshot)
{
    const char *text = snapshot_read(snapshot, ACS_FILE, NULL);
    return text && strstr(text, "\nvirtual\n");
}

bool pcie_judge_acs(const Snapshot *snapshot, json_t *tree, const GPtrArray *devices, GPtrArray *findings,
                    GError **error)
{
    if (!snapshot_expects(snapshot, ACS_FILE))
        return true;
    const char *text = lines_read(snapshot, ACS_FILE, error), *port;
    if (!text || pcie_is_virtual(snapshot))
        return text;
    g_autoptr(json_t) between = ports_between(tree, devices), controls = json_object();
    g_autoptr(GPtrArray) rows = lines_rows(text, "^([0-9a-f:.]+) (none|[0-9a-f]{4})$");
    FOR_EACH (char *, row, rows)
        json_put(controls, row[0], row[1]);
    int unread = 0;
    json_t *pair;
    json_object_foreach (between, port, pair) {
        const char *control = json_text(controls, port);
        unread += !control;
        if (control && g_ascii_strtoull(control, NULL, 16) & ACS_REDIRECTS)
            findings_add(findings, CODE_PCIE_ACS, port,
                         "ACS sends traffic between %s through the CPU (control %s)", json_string_value(pair),
                         control);
    }
    if (unread)
        findings_add(findings, CODE_PCIE_UNJUDGED, "ACS",
                     "ACS was not judged on %d switch ports: reading it needs root", unread);
    return true;
}
