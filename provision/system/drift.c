/* A description is the text of a JSON object. It has `user_data`, a digest, and either `series`, or `image`
 * with its `checksum` and the `stamp` that the file then had. */
#include "provision/system/drift.h"

#include "pool/ledger/digest_key.h"
#include "pool/ledger/readings.h"
#include "provision/system/digest.h"

#define CHECKSUMS "images" /* the reading: {stamp, checksum} for each path */

struct Drift {
    const Site *site;
    Ledger *ledger;
    char *key; /* may be NULL */
    json_t *checksums;

    /* Most hosts are alike, so these keep what has been worked out. */
    GMutex lock;
    json_t *digests;  /* by digest_group_of; null for user-data that cannot be rendered */
    json_t *verdicts; /* {difference, is_unknown}, by the group, the profile's system and the description */
};

Drift *drift_new(const Site *site, Ledger *ledger)
{
    json_t *checksums = ledger ? readings_load(ledger, CHECKSUMS) : NULL;
    Drift *drift = g_new(Drift, 1);
    *drift = (Drift){.site = site,
                     .ledger = ledger,
                     .key = ledger ? digest_key_load(ledger) : NULL,
                     .checksums = checksums ? checksums : json_object(),
                     .digests = json_object(),
                     .verdicts = json_object()};
    g_mutex_init(&drift->lock);
    return drift;
}

void drift_free(Drift *drift)
{
    if (!drift)
        return;
    g_free(drift->key);
    json_decref(drift->checksums);
    json_decref(drift->digests);
    json_decref(drift->verdicts);
    g_mutex_clear(&drift->lock);
    g_free(drift);
}

static char *image_of(const Drift *drift, const Host *host)
{
    bool has_one = drift->site->installer == INSTALLER_NETBOOT && host->image;
    return has_one ? g_canonicalize_filename(host->image, NULL) : NULL;
}

static const char *series_of(const Drift *drift, const Host *host)
{
    return drift->site->installer == INSTALLER_MAAS ? host->series : NULL;
}

static json_t *describe_image(const Image *image)
{
    return json_pack("{ss so}", "stamp", image->stamp, "checksum",
                     json_sprintf("%s %" G_GINT64_FORMAT, image->checksum, image->bytes));
}

/* The checksum of the file as it is now; NULL when that has not been taken. */
static const char *find_checksum(const Drift *drift, const char *path, const json_t *installed)
{
    g_autofree char *stamp = image_stamp(path);
    const json_t *read = json_object_get(drift->checksums, path);
    if (same(stamp, json_text(installed, "stamp")))
        return json_text(installed, "checksum");
    return same(stamp, json_text(read, "stamp")) ? json_text(read, "checksum") : NULL;
}

/* The same image under another name is no difference. */
static char *compare_image(const Drift *drift, const char *path, const json_t *installed)
{
    const char *old = json_text(installed, "image"), *checksum = find_checksum(drift, path, installed);
    if (same(checksum, json_text(installed, "checksum")))
        return NULL;
    if (!same(old, path))
        return g_strdup_printf("it was installed from %s, and its profile has %s",
                               old ? old : json_text(installed, "series"), path);
    if (checksum)
        return g_strdup_printf("the image %s has changed since it was installed", path);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return NULL;
    return g_strdup_printf(
        "the file %s has been written since it was installed; `rackwake plan` reads it, and "
        "says whether the image is another",
        path);
}

static char *compare_system(const Drift *drift, const Host *host, const json_t *installed)
{
    g_autofree char *image = image_of(drift, host);
    if (image)
        return compare_image(drift, image, installed);
    const char *old = json_text(installed, "series"), *series = series_of(drift, host);
    if (!series || same(old, series))
        return NULL;
    return g_strdup_printf("it was installed with %s, and its profile has %s",
                           old ? old : json_text(installed, "image"), series);
}

/* It lends the digest. An error is given only for the first host of a group. */
static const json_t *digest_of(Drift *drift, const Host *host, GError **error)
{
    g_autofree char *group = digest_group_of(host);
    if (drift->key && host->network && !json_object_get(drift->digests, group)) {
        json_t *digest = digest_user_data(drift->site, host, drift->key, error);
        json_object_set_new_nocheck(drift->digests, group, digest ? digest : json_null());
    }
    return json_object_get(drift->digests, group);
}

static json_t *make_verdict(Drift *drift, const Host *host, const char *description)
{
    g_autoptr(json_t) installed = json_loads(description, 0, NULL);
    if (!json_text(installed, "image") && !json_text(installed, "series"))
        return json_pack("{sb}", "is_unknown", true);
    const json_t *old = json_at(installed, "user_data"), *new = digest_of(drift, host, NULL);
    bool is_known = digest_is_comparable(old, new);
    g_autofree char *system = compare_system(drift, host, installed),
                    *parts = is_known ? digest_compare(old, new) : NULL;
    g_autoptr(GString) text = g_string_new(system);
    if (parts)
        g_string_append_printf(text, "%sits user-data now differs in %s", system ? "; " : "", parts);
    return json_pack("{so* sb}", "difference", text->len ? json_from_text(text->str) : NULL, "is_unknown",
                     !is_known && !system);
}

static const json_t *verdict_on(Drift *drift, const Host *host, const char *installed)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&drift->lock);
    g_autofree char *group = digest_group_of(host),
                    *alike = g_strdup_printf("%s\n%p %p %s", group, (void *)host->image, (void *)host->series,
                                             installed);
    if (!json_object_get(drift->verdicts, alike))
        json_object_set_new_nocheck(drift->verdicts, alike, make_verdict(drift, host, installed));
    return json_object_get(drift->verdicts, alike);
}

const char *drift_difference(Drift *drift, const Host *host, const char *installed)
{
    if (!installed || drift->site->installer == INSTALLER_NONE)
        return NULL;
    return json_text(verdict_on(drift, host, installed), "difference");
}

/* A retired host is to get no new system, whatever the site file says. */
static bool is_compared(const Record *record)
{
    return record->has_os && !record_is_retired(record);
}

bool drift_is_outdated(Drift *drift, const Host *host, const Record *record)
{
    return is_compared(record) && drift_difference(drift, host, record->installed);
}

void drift_judge(Drift *drift, const Host *host, const Record *record, GPtrArray *findings)
{
    if (drift_is_outdated(drift, host, record))
        findings_add(findings, CODE_INSTALL_OUTDATED, NULL, "%s",
                     drift_difference(drift, host, record->installed));
}

bool drift_is_unknown(Drift *drift, const Host *host, const Record *record)
{
    if (!is_compared(record) || drift->site->installer == INSTALLER_NONE)
        return false;
    return !record->installed ||
           json_is_true(json_at(verdict_on(drift, host, record->installed), "is_unknown"));
}

bool drift_is_half_reinstalled(const Record *record)
{
    const Operation *operation = record->operation;
    if (record->has_os || !operation || operation->kind != OPERATION_INSTALL || record_is_retired(record))
        return false;
    return record->installed || (operation->install.old_roots && *operation->install.old_roots);
}

/* `tried` has the paths of the images that have been read, or could not be. */
static bool read_image(Drift *drift, const Host *host, const char *description, GHashTable *tried,
                       GError **error)
{
    g_autofree char *path = image_of(drift, host);
    g_autoptr(json_t) installed = path && description ? json_loads(description, 0, NULL) : NULL;
    if (!installed || find_checksum(drift, path, installed) || !g_hash_table_add(tried, g_strdup(path)))
        return true;
    g_autoptr(Image) image = image_inspect(path, error);
    if (image)
        json_object_set_new(drift->checksums, path, describe_image(image));
    return image;
}

static bool keep_checksums(Drift *drift, GError **error)
{
    ledger_begin(drift->ledger);
    readings_put(drift->ledger, CHECKSUMS, drift->checksums);
    return ledger_commit(drift->ledger, error);
}

bool drift_read_images(Drift *drift, const GPtrArray *hosts, bool keeps, GError **error)
{
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GError) first = NULL;
    FOR_EACH (const Host, host, hosts) {
        g_autoptr(Record) record = ledger_peek(drift->ledger, host->name, SECTION_COLUMNS);
        if (!record->installed)
            continue;
        read_image(drift, host, record->installed, tried, first ? NULL : &first);
        digest_of(drift, host, first ? NULL : &first);
    }
    if (keeps && g_hash_table_size(tried))
        keep_checksums(drift, first ? NULL : &first);
    return !first || fail(error, ERR_INPUT, "%s", first->message);
}

bool drift_prepare_installs(Drift *drift, GError **error)
{
    if (!drift->key)
        drift->key = digest_key_ensure(drift->ledger, error);
    return drift->key;
}

/* A site's own templates are read for each host as it is installed, so the digest is made anew too. */
char *drift_describe(const Drift *drift, const Host *host, const Image *image)
{
    g_autoptr(json_t) installed = image ? describe_image(image) : json_object();
    json_give(installed, "image", image_of(drift, host));
    json_put(installed, "series", series_of(drift, host));
    json_object_set_new(installed, "user_data", digest_user_data(drift->site, host, drift->key, NULL));
    return json_to_text(installed);
}

json_t *drift_show(const Record *record)
{
    g_autoptr(json_t) installed =
        record->has_os && record->installed ? json_loads(record->installed, 0, NULL) : NULL;
    if (!installed)
        return NULL;
    return json_pack("{ss* ss*}", "image", json_text(installed, "image"), "series",
                     json_text(installed, "series"));
}
