/* Each expected PCI device is there, and every link between it and its root port is wide enough.
 * Only expected devices are judged: healthy servers have many links that are narrow by design. */
#include "validate/checks.h"
#include "validate/sysfs.h"

typedef struct {
    json_t *tree;
    const PcieExpect *expect;
    const char *device; /* the expected device's address */
    GPtrArray *findings;
} Walk;

static bool applies(const Host *host)
{
    return host->expect.pcie && host->expect.pcie->len;
}

static bool is_pci_address(const char *name)
{
    size_t domain = strspn(name, "0123456789abcdef");
    return domain >= 4 && name[domain] == ':' && strlen(name + domain) == strlen(":00:00.0");
}

static const char *base_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* 0 when it is not known. A device with no link of its own reports a maximum of 255. */
static int width_of(const Walk *walk, const char *path, const char *file)
{
    const char *text = json_text(json_object_get(walk->tree, path), file);
    gint64 width = text ? g_ascii_strtoll(text, NULL, 10) : 0;
    return width > 0 && width <= 32 ? (int)width : 0;
}

/* The functions of one card share its link, and several devices may share a switch's. */
static Finding *reported_link(const GPtrArray *findings, const char *address)
{
    FOR_EACH (Finding, finding, findings)
        if ((finding_is(finding, CODE_PCIE_NARROW) || finding_is(finding, CODE_PCIE_UNKNOWN)) &&
            strncmp(finding->subject, address, strlen(address) - 1) == 0)
            return finding;
    return NULL;
}

/* Judges the link above `path`, whose other end is `port`. */
static void judge_link(const Walk *walk, const char *path, const char *port)
{
    const char *address = base_name(path);
    bool own = same(address, walk->device);
    int width = width_of(walk, path, "current_link_width"), needed = walk->expect->width;
    int both_ends = MIN(width_of(walk, path, "max_link_width"), width_of(walk, port, "max_link_width"));
    if (!own || !needed)
        needed = MAX(needed, both_ends);
    if (width && needed && width >= needed)
        return;
    Finding *finding = reported_link(walk->findings, address);
    if (finding) {
        g_autofree char *longer =
            g_strdup_printf("%s, %s (%s)", finding->message, walk->device, walk->expect->id);
        if (!own && finding_is(finding, CODE_PCIE_NARROW))
            set_text(&finding->message, longer);
    } else if (!width || !needed) {
        findings_add(walk->findings, CODE_PCIE_UNKNOWN, address,
                     "no link width is reported on the way to %s (%s)", walk->device, walk->expect->id);
    } else {
        g_autofree char *expected = g_strdup_printf("x%d", needed), *seen = g_strdup_printf("x%d", width);
        g_autofree char *behind =
            own ? g_strdup("")
                : g_strdup_printf("; it is the switch uplink of %s (%s)", walk->device, walk->expect->id);
        finding = findings_add(walk->findings, CODE_PCIE_NARROW, address, "link is %s, expected %s%s", seen,
                               expected, behind);
        finding_set_values(finding, expected, seen);
    }
}

/* Upwards a path alternates: a link joins a device to its port, and a port to its switch's upstream side
 * needs none. A component that is no PCI address is the root. */
static void judge_path(const Walk *walk, const char *device_path)
{
    g_autofree char *path = g_strdup(device_path);
    for (bool own = true; is_pci_address(base_name(path)); own = false) {
        g_autofree char *port = g_path_get_dirname(path);
        bool linked = is_pci_address(base_name(port));
        if (linked || (own && walk->expect->width))
            judge_link(walk, path, port);
        if (!linked)
            return;
        g_free(path);
        path = g_path_get_dirname(port);
    }
}

static bool is_expected(const json_t *files, const char *id)
{
    const char *vendor = json_text(files, "vendor"), *device = json_text(files, "device");
    g_autofree char *seen = vendor && device
                                ? g_strdup_printf("%04x:%04x", (guint)g_ascii_strtoull(vendor, NULL, 16),
                                                  (guint)g_ascii_strtoull(device, NULL, 16))
                                : NULL;
    return same(seen, id);
}

static void judge_devices(json_t *tree, const PcieExpect *expect, GPtrArray *findings)
{
    g_autoptr(GString) addresses = g_string_new(NULL);
    const char *path;
    json_t *files;
    int count = 0;
    json_object_foreach (tree, path, files) {
        if (!is_pci_address(base_name(path)) || !is_expected(files, expect->id))
            continue;
        g_string_append_printf(addresses, "%s%s", count++ ? ", " : ", at ", base_name(path));
        judge_path(&(Walk){tree, expect, base_name(path), findings}, path);
    }
    if (count != expect->count)
        findings_add(findings, count < expect->count ? CODE_PCIE_MISSING : CODE_PCIE_EXTRA, expect->id,
                     "expected %d, found %d%s", expect->count, count, addresses->str);
}

static bool judge(const Evidence *evidence, GPtrArray *findings, GError **error)
{
    g_autoptr(json_t) tree = sysfs_read(evidence->snapshot, "pci.txt", error);
    if (!tree)
        return false;
    FOR_EACH (const PcieExpect, expect, evidence->host->expect.pcie)
        judge_devices(tree, expect, findings);
    return true;
}

const Check pcie_check = {"pcie", applies, judge, CODE_PCIE_UNKNOWN};
