/* The kernel, OS, services, modules and Docker are as the profile says. Only what it names is judged. */
#include "base/text.h"
#include "validate/checks.h"
#include "validate/parse/lines.h"
#include "validate/parse/pci.h"
#include "validate/parse/versions.h"
#include "validate/parts.h"

/* The modules that matter to a GPU host, of those that a known-good one has loaded. */
static const char *const notable_modules[] = {"nvidia",  "nvidia_peermem", "nv_peer_mem", "gdrdrv",
                                              "mlx5_ib", "ib_uverbs",      "zfs"};

typedef struct {
    const CheckInput *evidence;
    const char *file;
    const json_t *wanted; /* the value of the part's key */
    GPtrArray *findings;
} Question;

static bool applies(const Host *host)
{
    return expect_has_group(host, EXPECT_SOFTWARE_KERNEL);
}

static void report_version(const Question *question, Code code, const char *subject, const char *seen)
{
    g_auto(GStrv) allowed = json_to_words(question->wanted);
    g_autofree char *expected = g_strjoinv(" or ", allowed);
    finding_set_values(
        findings_add(question->findings, code, subject, "the %s is %s, expected %s", subject, seen, expected),
        expected, seen);
}

/* From `uname -r` or `uname -a`. */
static char *kernel_in(const char *uname)
{
    return lines_find(uname, "\\A(?:Linux \\S+ )?(\\d\\S*)");
}

static bool judge_kernel(const Question *question, GError **error)
{
    const char *text = lines_read(question->evidence->snapshot, question->file, error);
    g_autofree char *kernel = kernel_in(text);
    if (kernel && !versions_allow(question->wanted, kernel))
        report_version(question, CODE_SOFTWARE_KERNEL, "kernel", kernel);
    return text && (kernel || fail(error, ERR_INPUT, "%s names no kernel", question->file));
}

static char *os_field(const char *release, const char *field)
{
    g_autofree char *pattern = g_strdup_printf("^%s=[\"']?([^\"'\\r\\n]+)", field);
    return lines_find(release, pattern);
}

/* As in "ubuntu 22.04", which a point release does not change. */
static char *os_in(const char *release)
{
    g_autofree char *id = os_field(release, "ID"), *version = os_field(release, "VERSION_ID");
    return id ? g_strjoin(" ", id, version, NULL) : NULL;
}

static bool judge_os(const Question *question, GError **error)
{
    const char *text = lines_read(question->evidence->snapshot, question->file, error);
    g_autofree char *os = os_in(text), *pretty = os_field(text, "PRETTY_NAME");
    if (os && !versions_allow(question->wanted, os) && !versions_allow(question->wanted, pretty))
        report_version(question, CODE_SOFTWARE_OS, "OS", os);
    return text && (os || fail(error, ERR_INPUT, "%s names no OS", question->file));
}

/* Each name of each unit in the output of `systemctl show`, with its state; ".service" is left off. */
static json_t *read_units(const char *text, const char *names_field)
{
    json_t *units = json_object();
    g_auto(GStrv) blocks = g_strsplit(text ? text : "", "\n\n", -1);
    g_autofree char *pattern = g_strdup_printf("^%s=(.+)$", names_field);
    for (char **block = blocks; *block; block++) {
        g_autofree char *state = lines_find(*block, "^ActiveState=(.+)$"),
                        *list = lines_find(*block, pattern);
        g_autoptr(GPtrArray) names = lines_rows(list, "(\\S+?)(?:\\.service)?(?: |$)");
        FOR_EACH (char *, name, names)
            json_put(units, name[0], state);
    }
    return units;
}

static bool judge_services(const Question *question, GError **error)
{
    const char *text = lines_read(question->evidence->snapshot, question->file, error);
    if (!text)
        return false;
    g_autoptr(json_t) units = read_units(text, "Names");
    JSON_EACH (wanted, question->wanted) {
        g_autofree char *name = lines_find(json_string_value(wanted), "^(.*?)(?:\\.service)?$");
        const char *state = json_string_value(json_object_get(units, name));
        if (!state)
            findings_add(question->findings, CODE_SOFTWARE_UNKNOWN, name, "%s does not show it",
                         question->file);
        else if (!same(state, "active") && !same(state, "reloading"))
            findings_add(question->findings, CODE_SOFTWARE_SERVICE, name, "the service is %s", state);
    }
    return true;
}

/* The first word of a line, so /proc/modules and lsmod serve too. The kernel spells - as _. */
static bool is_loaded(const char *modules, const char *module)
{
    g_autofree char *name = g_strdelimit(g_strdup(module), "-", '_'),
                    *quoted = g_regex_escape_string(name, -1);
    g_autofree char *pattern = g_strdup_printf("^(%s)\\s", quoted), *found = lines_find(modules, pattern);
    return found;
}

static bool judge_modules(const Question *question, GError **error)
{
    const char *text = lines_read(question->evidence->snapshot, question->file, error);
    JSON_EACH (module, text ? question->wanted : NULL)
        if (!is_loaded(text, json_string_value(module)))
            findings_add(question->findings, CODE_SOFTWARE_MODULE, json_string_value(module),
                         "the module is not loaded");
    return text;
}

/* Docker's output, or NULL. A refused socket, an image that is not there, a missing client and a timeout say
 * nothing of the host's health; any other failure does. */
static const char *docker_output(const Question *question, GError **error)
{
    const Snapshot *snapshot = question->evidence->snapshot;
    g_autoptr(GError) trouble = NULL;
    const char *text = lines_read(snapshot, question->file, &trouble);
    int status;
    if (text)
        return text;
    if (snapshot_output(snapshot, question->file, &status) && status > 0 && status != 124 &&
        !text_matches(trouble->message,
                      "permission denied|no such image|unable to find image|failed to run command"))
        findings_add(question->findings, CODE_SOFTWARE_DOCKER, question->file, "%s", trouble->message);
    else
        g_propagate_error(error, g_steal_pointer(&trouble));
    return NULL;
}

static bool judge_storage(const Question *question, GError **error)
{
    const char *text = docker_output(question, error), *wanted = json_string_value(question->wanted);
    g_autofree char *driver = lines_find(text, "Storage Driver: (\\S+)");
    if (driver && !same(driver, wanted))
        findings_add(question->findings, CODE_SOFTWARE_DOCKER, "storage",
                     "Docker's storage driver is %s, expected %s", driver, wanted);
    return text ? driver || fail(error, ERR_INPUT, "%s names no storage driver", question->file) : !*error;
}

static int expected_gpus(const CheckInput *evidence)
{
    int count = (int)expect_int(evidence->host, EXPECT_GPUS_COUNT);
    g_autoptr(json_t) tree = count ? NULL : sysfs_read(evidence->snapshot, "pci.txt", NULL);
    const char *path;
    json_t *files;
    json_object_foreach (tree, path, files)
        count += pci_kind(tree, path) == PCI_GPU;
    return MAX(count, 1);
}

static bool judge_container(const Question *question, GError **error)
{
    const char *text = docker_output(question, error);
    g_autoptr(GPtrArray) gpus = lines_rows(text, "^GPU (\\d+): .*UUID");
    int wanted = expected_gpus(question->evidence);
    if (text && (int)gpus->len < wanted)
        findings_add(question->findings, CODE_SOFTWARE_DOCKER, "GPUs",
                     "a container sees %u GPUs, expected %d", gpus->len, wanted);
    return !*error;
}

static const struct {
    ExpectKey key;
    const char *subject, *file;
    bool (*judge)(const Question *question, GError **error);
} parts[] = {
    {.key = EXPECT_SOFTWARE_KERNEL, .subject = "kernel", .file = "uname.txt", .judge = judge_kernel},
    {.key = EXPECT_SOFTWARE_OS, .subject = "os", .file = "os-release.txt", .judge = judge_os},
    {.key = EXPECT_SOFTWARE_SERVICES, .subject = "services", .file = "services.txt", .judge = judge_services},
    {.key = EXPECT_SOFTWARE_MODULES, .subject = "modules", .file = "modules.txt", .judge = judge_modules},
    {.key = EXPECT_SOFTWARE_DOCKER_STORAGE,
     .subject = "docker_storage",
     .file = "docker-info.txt",
     .judge = judge_storage},
    {.key = EXPECT_SOFTWARE_DOCKER_IMAGE,
     .subject = "docker_image",
     .file = "docker-gpus.txt",
     .judge = judge_container},
};

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    bool asked = false, probed = false, judged = false;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        Question question = {evidence, parts[i].file, expect_value(evidence->host, parts[i].key), findings};
        g_autoptr(GError) trouble = NULL;
        bool has_file = snapshot_expects(evidence->snapshot, question.file);
        asked |= question.wanted != NULL;
        probed |= has_file;
        if (!question.wanted || !has_file)
            continue;
        judged = true;
        if (!parts[i].judge(&question, &trouble))
            findings_add(findings, CODE_SOFTWARE_UNKNOWN, parts[i].subject, "%s", trouble->message);
    }
    if (asked ? judged : probed)
        return true;
    return fail(error, ERR_INPUT, "the snapshot has no file on what expect.software names");
}

static void learn(const Snapshot *snapshot, json_t *expect)
{
    g_autoptr(json_t) group = json_object(),
                      units = read_units(lines_read(snapshot, "services.txt", NULL), "Id");
    g_autofree char *kernel = kernel_in(lines_read(snapshot, "uname.txt", NULL));
    g_autofree char *os = os_in(lines_read(snapshot, "os-release.txt", NULL));
    const char *modules = lines_read(snapshot, "modules.txt", NULL), *name;
    json_t *state;
    json_put(group, "kernel", kernel);
    json_put(group, "os", os);
    json_object_foreach (units, name, state)
        if (same(json_string_value(state), "active"))
            json_append_to(group, "services", name);
    for (size_t i = 0; i < G_N_ELEMENTS(notable_modules); i++)
        if (is_loaded(modules, notable_modules[i]))
            json_append_to(group, "modules", notable_modules[i]);
    if (json_object_size(group))
        json_object_set(expect, "software", group);
}

/* This check is probed only where the profile asks for it, so the traits come from system.txt. */
static void add_traits(const Snapshot *snapshot, json_t *traits)
{
    const char *system = lines_read(snapshot, SYSTEM_FILE, NULL);
    json_give(traits, "kernel", lines_find(system, "/osrelease:(.+)$"));
    json_give(traits, "os", lines_find(system, "/os-release:PRETTY_NAME=[\"']?([^\"'\\n]+)"));
    json_give(traits, "bios", lines_find(system, "/bios_version:(.*\\S)"));
}

const Check software_check = {
    .name = "software",
    .probe = "probe-software.sh",
    .applies = applies,
    .judge = judge,
    .learn = learn,
    .add_traits = add_traits,
    .unknown = CODE_SOFTWARE_UNKNOWN,
    .when_skipped = "there is no expect.software",
};
