#include "pool/ledger/digest_key.h"

#include "pool/ledger/private.h"
#include "pool/ledger/sharing.h"

#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

#define KEY_BYTES 32

static char *key_path(const Ledger *ledger)
{
    g_autofree char *real = realpath(ledger->path, NULL);
    return g_strconcat(real ? real : ledger->path, "-key", NULL);
}

static char *read_key(const char *path, GError **error)
{
    g_autofree char *key = NULL;
    if (!g_file_get_contents(path, &key, NULL, error)) {
        g_prefix_error(error, "everyone who installs hosts must be able to read the ledger's key: ");
        return NULL;
    }
    if (strlen(key) < KEY_BYTES)
        return fail_null(error, ERR_INPUT, "%s holds no key; restore it, or delete it", path);
    return g_steal_pointer(&key);
}

char *digest_key_load(const Ledger *ledger)
{
    g_autofree char *path = key_path(ledger);
    return read_key(path, NULL);
}

/* The file gets its name only once it is whole, and never takes the place of another run's. */
static bool make_key(const Ledger *ledger, const char *path, GError **error)
{
    guchar bytes[KEY_BYTES];
    if (getentropy(bytes, sizeof bytes) < 0)
        return fail(error, ERR_SYSTEM, "cannot make %s: %s", path, g_strerror(errno));
    g_autofree char *key = g_base64_encode(bytes, sizeof bytes),
                    *draft = g_strdup_printf("%s.%d", path, getpid());
    if (!g_file_set_contents_full(draft, key, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0640, error))
        return false;
    sharing_share_with(ledger->path, draft);
    int cause = link(draft, path) < 0 ? errno : 0;
    unlink(draft);
    return !cause || cause == EEXIST ||
           fail(error, ERR_SYSTEM, "cannot make %s: %s", path, g_strerror(cause));
}

char *digest_key_ensure(const Ledger *ledger, GError **error)
{
    g_autofree char *path = key_path(ledger);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && !make_key(ledger, path, error))
        return NULL;
    return read_key(path, error);
}
