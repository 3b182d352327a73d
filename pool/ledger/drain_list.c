#include "pool/ledger/drain_list.h"

#include "base/text.h"

json_t *drain_new(const char *owner, const char *reason, double time)
{
    json_t *drain = json_object();
    json_put(drain, "owner", owner);
    json_put(drain, "reason", reason);
    json_give(drain, "time", time ? text_from_time(time) : NULL);
    return drain;
}

static bool have_same(const json_t *one, const json_t *other, const char *key)
{
    return same(json_text(one, key), json_text(other, key));
}

bool drain_list_has(const json_t *list, const json_t *drain)
{
    JSON_EACH (listed, list)
        if (have_same(listed, drain, "owner") && have_same(listed, drain, "reason"))
            return true;
    return false;
}

static bool has_several_owners(const json_t *list)
{
    JSON_EACH (drain, list)
        if (!have_same(drain, json_array_get(list, 0), "owner"))
            return true;
    return false;
}

json_t *drain_list_with(const json_t *list, const json_t *drains)
{
    json_t *longer = json_deep_copy(list);
    JSON_EACH (drain, drains)
        if (json_text(drain, "owner") && json_text(drain, "reason") && !drain_list_has(longer, drain))
            json_array_append_new(longer, json_deep_copy(drain));
    JSON_EACH (drain, has_several_owners(longer) ? longer : NULL)
        json_object_set_new(drain, "stacked", json_true());
    return longer;
}

json_t *drain_list_without(const json_t *list, const json_t *drains)
{
    json_t *shorter = json_array();
    JSON_EACH (drain, list)
        if (!drain_list_has(drains, drain))
            json_array_append_new(shorter, json_deep_copy(drain));
    return shorter;
}

static bool may_end(const json_t *drain, const char *actor, const char *const *owners)
{
    const char *owner = json_text(drain, "owner");
    if (owners)
        return g_strv_contains(owners, owner);
    return same(owner, actor) || !json_is_true(json_at(drain, "stacked"));
}

json_t *drain_list_choose(const json_t *list, const char *actor, const char *const *owners,
                          const char *reason)
{
    json_t *chosen = json_array();
    JSON_EACH (drain, list)
        if (may_end(drain, actor, owners) && (!reason || same(reason, json_text(drain, "reason"))))
            json_array_append_new(chosen, json_deep_copy(drain));
    return chosen;
}

char *drain_list_sum_up(const json_t *list)
{
    if (json_array_size(list) <= 1)
        return g_strdup(json_text(json_array_get(list, 0), "reason"));
    GString *text = g_string_new(NULL);
    JSON_EACH (drain, list)
        g_string_append_printf(text, "%s%s (%s)", drain_i ? "; " : "", json_text(drain, "reason"),
                               json_text(drain, "owner"));
    return g_string_free(text, FALSE);
}

json_t *drain_list_describe(const json_t *list)
{
    json_t *described = json_deep_copy(list);
    JSON_EACH (drain, described)
        json_object_del(drain, "stacked");
    return described;
}

char *drain_to_text(const json_t *drain)
{
    const char *time = json_text(drain, "time");
    return g_strdup_printf("%s (%s%s%s)", json_text(drain, "reason"), json_text(drain, "owner"),
                           time ? ", " : "", time ? time : "");
}
