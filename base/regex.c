#include "base/regex.h"

#define MAX_KEPT 1024 /* some patterns are made from input */

typedef struct {
    const char *pattern;
    GRegexCompileFlags flags;
} Key;

static guint key_hash(const void *key)
{
    return g_str_hash(((const Key *)key)->pattern);
}

static gboolean key_equal(const void *a, const void *b)
{
    const Key *one = a, *other = b;
    return one->flags == other->flags && same(one->pattern, other->pattern);
}

/* G_REGEX_OPTIMIZE halves the time of a match, but is not safe. With it, GLib 2.74 finds no match where a
 * group repeats some thousands of times, and no longer checks that the text is UTF-8. */
GRegex *regex_get(const char *pattern, GRegexCompileFlags flags)
{
    static GMutex mutex;
    static GHashTable *kept;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    if (!kept)
        kept = g_hash_table_new(key_hash, key_equal);
    GRegex *regex = g_hash_table_lookup(kept, &(Key){pattern, flags});
    if (regex)
        return g_regex_ref(regex);
    regex = g_regex_new(pattern, flags, 0, NULL);
    if (g_hash_table_size(kept) < MAX_KEPT)
        g_hash_table_insert(kept, g_memdup2(&(Key){g_regex_get_pattern(regex), flags}, sizeof(Key)),
                            g_regex_ref(regex));
    return regex;
}

bool regex_finds(const char *pattern, const char *text, GRegexCompileFlags flags)
{
    g_autoptr(GRegex) regex = regex_get(pattern, flags);
    return g_regex_match(regex, text, 0, NULL);
}
