/* One program for all targets; $FUZZ_TARGET chooses. */
#include "base/process.h"
#include "tests/fuzz/targets.h"

#include <stdio.h>
#include <unistd.h>

static const struct {
    const char *name;
    Target *run;
} targets[] = {
    {"values", fuzz_values},       {"template", fuzz_template}, {"site", fuzz_site_file},
    {"plan-yaml", fuzz_plan_yaml}, {"plan-csv", fuzz_plan_csv}, {"plan-dot", fuzz_plan_dot},
    {"sheet", fuzz_sheet},         {"snapshot", fuzz_snapshot}, {"fabric", fuzz_fabric},
    {"events", fuzz_events},       {"redfish", fuzz_redfish},   {"maas", fuzz_maas},
    {"record", fuzz_record},       {"workbook", fuzz_workbook}, {"job-log", fuzz_job_log},
    {"job-dump", fuzz_job_dump},
};

const Site *fuzz_site(void)
{
    static Site *site;
    g_autoptr(Problems) problems = problems_new();
    if (!site && !(site = site_load(WORDS("site.yaml"), true, problems)))
        g_error("there is no good site.yaml here");
    return site;
}

const Host *fuzz_host(void)
{
    return fuzz_site()->hosts->pdata[0];
}

const char *fuzz_file(const char *name, const char *text, size_t size)
{
    static char *path;
    g_autofree char *directory = g_strdup_printf("scratch/%d", getpid());
    g_mkdir_with_parents(directory, 0700);
    g_free(path);
    path = g_build_filename(directory, name, NULL);
    g_file_set_contents_full(path, text, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    return path;
}

int LLVMFuzzerTestOneInput(const guint8 *bytes, size_t size);

int LLVMFuzzerTestOneInput(const guint8 *bytes, size_t size)
{
    static Target *chosen;
    for (size_t i = 0; !chosen && i < G_N_ELEMENTS(targets); i++)
        if (same(g_getenv("FUZZ_TARGET"), targets[i].name)) {
            chosen = targets[i].run;
            process_set_up();
        }
    if (!chosen)
        g_error("FUZZ_TARGET names no target");
    g_autoptr(GString) text = g_string_new_len((const char *)bytes, (gssize)size);
    chosen(text->str, size);
    return 0;
}
