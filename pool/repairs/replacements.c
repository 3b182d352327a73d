#include "pool/repairs/replacements.h"

#include "base/clock.h"
#include "base/text.h"

#define MAX_KEPT 100 /* the history keeps them all */

char *replacement_text(const json_t *replacement)
{
    const char *slot = json_text(replacement, "slot");
    return g_strdup_printf("replaced %s%s%s: %s -> %s", json_text(replacement, "part"), slot ? " " : "",
                           slot ? slot : "", json_text(replacement, "old"), json_text(replacement, "new"));
}

bool replacement_is_pending(const json_t *replacement)
{
    return json_is_true(json_at(replacement, "pending"));
}

void replacements_settle(Record *record)
{
    JSON_EACH (replacement, record->replacements)
        json_object_del(replacement, "pending");
}

const json_t *replacements_find(const Record *record, const char *key, const char *value)
{
    JSON_EACH (replacement, record->replacements)
        if (replacement_is_pending(replacement) && same_nocase(json_text(replacement, key), value) &&
            g_strcmp0(json_text(replacement, "system"), record->os_id) == 0)
            return replacement;
    return NULL;
}

json_t *replacements_describe(const Record *record)
{
    json_t *list = json_array_size(record->replacements) ? json_deep_copy(record->replacements) : NULL;
    JSON_EACH (replacement, list)
        json_object_del(replacement, "system");
    return list;
}

/* The BMC and the system may both tell of one replacement, and the system does so later. */
static bool is_on_record(const Record *record, const char *old, const char *new)
{
    bool known = false;
    JSON_EACH (replacement, record->replacements)
        if (same_nocase(json_text(replacement, "old"), old) ||
            same_nocase(json_text(replacement, "new"), old))
            known = same_nocase(json_text(replacement, "new"), new);
    return known;
}

static void add(Record *record, const char *part, const char *slot, const char *old, const char *new,
                GPtrArray *news)
{
    if (is_on_record(record, old, new))
        return;
    json_t *replacement = json_pack("{ss ss* ss ss ss* sb}", "part", part, "slot", *slot ? slot : NULL, "old",
                                    old, "new", new, "system", record->os_id, "pending", true);
    json_give(replacement, "time", text_from_time(clock_wall()));
    if (json_array_size(record->replacements) == MAX_KEPT)
        json_array_remove(record->replacements, 0);
    json_array_append_new(record->replacements, replacement);
    if (news)
        g_ptr_array_add(news, replacement_text(replacement));
}

/* One that is known and no longer listed: from this slot, or from any for NULL. */
static char *find_gone(json_t *known, const json_t *listed, const json_t *slot)
{
    const char *id;
    json_t *was_in;
    json_object_foreach (known, id, was_in)
        if (!json_object_get(listed, id) && (!slot || json_equal(was_in, slot)))
            return g_strdup(id);
    return NULL;
}

void replacements_see(Record *record, const char *source, const char *part, json_t *listed, GPtrArray *news)
{
    json_t *known = json_ensure(record_edit(record, SECTION_PARTS), source, json_object()), *slot;
    const char *id;
    for (int any_slot = 0; any_slot < 2; any_slot++)
        json_object_foreach (listed, id, slot) {
            g_autofree char *gone =
                json_object_get(known, id) ? NULL : find_gone(known, listed, any_slot ? NULL : slot);
            if (!gone)
                continue;
            add(record, part, json_string_value(slot), gone, id, news);
            json_object_del(known, gone);
            json_object_set(known, id, slot);
        }
    json_object_update(known, listed);
}

static void see_list(Record *record, const char *key, const char *part, const GPtrArray *list,
                     GPtrArray *news)
{
    g_autoptr(json_t) listed = json_object();
    bool is_known = !json_at(record_hardware(record)->unknown, key);
    FOR_EACH (const Part, one, is_known ? list : NULL) {
        const char *id = one->mac ? one->mac : one->serial, *slot = one->id ? one->id : one->name;
        if (identity_is_real(id) && !same(one->kind, "bmc-link"))
            json_put(listed, id, slot ? slot : "");
    }
    replacements_see(record, key, part, listed, news);
}

/* A vendor may give a new board the old one's serial, so the UUID counts too. */
static void see_board(Record *record, GPtrArray *news)
{
    const Hardware *hardware = record_hardware(record);
    const char *ids[][2] = {{"serial", hardware->serial}, {"uuid", hardware->uuid}};
    bool replaced = false;
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        const char *known = json_text(record_section(record, SECTION_PARTS), ids[i][0]), *seen = ids[i][1];
        if (!identity_is_real(seen))
            continue;
        if (known && !same_nocase(known, seen) && !replaced) {
            add(record, "board", "", known, seen, news);
            replaced = true;
        }
        json_put(record_edit(record, SECTION_PARTS), ids[i][0], seen);
    }
}

void replacements_see_hardware(Record *record, GPtrArray *news)
{
    see_board(record, news);
    see_list(record, "nics", "NIC", record_hardware(record)->nics, news);
    see_list(record, "drives", "drive", record_hardware(record)->drives, news);
    see_list(record, "gpus", "GPU", record_hardware(record)->gpus, news);
}
