#include "provision/netboot/builder.h"

#include "base/process.h"
#include "base/template.h"

#include <errno.h>
#include <glib/gstdio.h>

/* A lock, a private work directory that goes however the build ends, and stdout kept free for results. */
#define IN_WORK_DIRECTORY                                                                                    \
    "cd -- \"$1\" && shift && trap 'rm -rf \"$PWD\"' EXIT && trap exit INT TERM && flock .. sh build.sh "    \
    "\"$@\" >&2"

char *builder_cache(const char *kernel)
{
    return g_build_filename(g_get_user_cache_dir(), "rackwake", kernel, NULL);
}

static const char *const *recipe_of(const char *part)
{
    static const char *const ramdisk[] = {"build.sh", "build-ramdisk.sh", "ramdisk-init.sh", NULL};
    static const char *const disk[] = {"build.sh", "build-image.sh", NULL};
    return same(part, "ramdisk") ? ramdisk : disk;
}

static char *recipe_digest(const char *part, const BuildOptions *options)
{
    g_autoptr(GString) all = g_string_new(options->kernel);
    for (const char *const *name = recipe_of(part); *name; name++) {
        g_autofree char *text = template_source(NULL, *name, NULL);
        g_string_append(all, text);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, -1);
}

static bool write_recipe(const char *part, const char *work, GError **error)
{
    for (const char *const *name = recipe_of(part); *name; name++) {
        g_autofree char *text = template_source(NULL, *name, NULL),
                        *path = g_build_filename(work, *name, NULL);
        if (!g_file_set_contents(path, text, -1, error))
            return false;
    }
    return true;
}

static bool run_recipe(const char *part, const BuildOptions *options, GError **error)
{
    g_autofree char *mmdebstrap = process_find("mmdebstrap", "mmdebstrap", error);
    g_autofree char *work = g_build_filename(options->directory, ".build-XXXXXX", NULL);
    if (!mmdebstrap)
        return false;
    if (g_mkdir_with_parents(options->directory, 0777) < 0 || !g_mkdtemp_full(work, 0755))
        return fail(error, ERR_SYSTEM, "cannot write in %s: %s", options->directory, g_strerror(errno));
    return write_recipe(part, work, error) &&
           (process_run(WORDS("sh", "-c", IN_WORK_DIRECTORY, "sh", work, part, options->kernel, "..",
                              options->mirror),
                        NULL, NULL) ||
            fail(error, ERR_SYSTEM, "building the %s failed; the reason is above", part));
}

char *builder_build(const char *part, const BuildOptions *options, GError **error)
{
    bool ramdisk = same(part, "ramdisk");
    g_autofree char *stamp = g_strdup_printf("%s/.%s-recipe", options->directory, part),
                    *digest = recipe_digest(part, options), *built = NULL;
    g_autofree char *result =
        g_build_filename(options->directory, ramdisk ? "initrd" : "debian-12.raw", NULL);
    bool fresh = !options->force && g_file_test(result, G_FILE_TEST_EXISTS) &&
                 g_file_get_contents(stamp, &built, NULL, NULL) && same(built, digest);
    if (!fresh && !(run_recipe(part, options, error) && g_file_set_contents(stamp, digest, -1, error)))
        return NULL;
    return g_canonicalize_filename(ramdisk ? options->directory : result, NULL);
}
