#include "validate/parse/versions.h"

#include "base/text.h"

bool versions_allow(const json_t *allowed, const char *version)
{
    JSON_EACH (one, allowed)
        if (text_fits_glob(version, json_string_value(one)))
            return true;
    return json_array_size(allowed) == 0;
}

void versions_add(json_t *list, const char *version)
{
    size_t at = 0;
    JSON_EACH (one, list) {
        if (same(json_string_value(one), version))
            return;
        at += g_strcmp0(json_string_value(one), version) < 0;
    }
    if (version)
        json_array_insert_new(list, at, json_from_text(version));
}

char *versions_text(const json_t *list)
{
    g_autoptr(json_t) sorted = json_array();
    JSON_EACH (one, list)
        versions_add(sorted, json_string_value(one));
    g_auto(GStrv) words = json_to_words(sorted);
    return g_strjoinv(", ", words);
}
