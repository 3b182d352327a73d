#include "validate/peers.h"

#include "inventory/waiver.h"

/* With fewer, or with a smaller majority, there is no telling which hosts are the odd ones. */
#define LEAST_PEERS 4
#define MAJORITY 0.75
#define SLOW_SHARE 0.9

json_t *peer_traits(json_t *stored, const Hardware *hardware)
{
    json_t *traits = json_copy(stored);
    FOR_EACH (const Part, image, hardware->firmware) {
        g_autofree char *name = g_strdup_printf("firmware %s", image->id ? image->id : image->name);
        if (!same(image->id, "BIOS") || !json_at(traits, "bios"))
            json_put(traits, name, image->version);
    }
    return traits;
}

static const char *group_of(const Peer *peer)
{
    return peer->host->profile ? "profile" : "kind";
}

/* Takes `found`. */
static void hand_over(const Peer *peer, GPtrArray *found)
{
    waivers_apply(peer->host, found);
    g_ptr_array_extend_and_steal(peer->findings, found);
}

static void compare_texts(const Peer *peers, guint count, const char *name)
{
    g_autoptr(json_t) votes = json_object();
    const char *usual = NULL;
    json_int_t voters = 0, most = 0;
    for (guint i = 0; i < count; i++) {
        const char *value = json_string_value(json_object_get(peers[i].traits, name));
        json_int_t alike = value ? json_integer_value(json_object_get(votes, value)) + 1 : 0;
        if (value)
            json_object_set_new(votes, value, json_integer(alike));
        voters += value != NULL;
        usual = alike > most ? value : usual;
        most = MAX(most, alike);
    }
    for (guint i = 0; voters >= LEAST_PEERS && (double)most >= MAJORITY * (double)voters && i < count; i++) {
        const char *value = json_string_value(json_object_get(peers[i].traits, name));
        if (!value || same(value, usual) || !peers[i].findings)
            continue;
        GPtrArray *found = findings_new();
        finding_set_values(findings_add(found, CODE_PEERS_ODD, name,
                                        "is %s, but %s on %d of the %d hosts of its %s", value, usual,
                                        (int)most, (int)voters, group_of(&peers[i])),
                           usual, value);
        hand_over(&peers[i], found);
    }
}

static int by_size(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void compare_figures(const Peer *peers, guint count, const char *name)
{
    g_autoptr(GArray) figures = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint i = 0; i < count; i++)
        if (json_is_real(json_object_get(peers[i].traits, name)))
            g_array_append_vals(figures, &(double){json_real_value(json_object_get(peers[i].traits, name))},
                                1);
    g_array_sort(figures, by_size);
    double median = g_array_index(figures, double, figures->len / 2);
    for (guint i = 0; figures->len >= LEAST_PEERS && i < count; i++) {
        const json_t *figure = json_object_get(peers[i].traits, name);
        if (!json_is_real(figure) || json_real_value(figure) >= SLOW_SHARE * median || !peers[i].findings)
            continue;
        GPtrArray *found = findings_new();
        findings_add(found, CODE_PEERS_SLOW, name,
                     "ran at %.0f%% of the median of the %u hosts of its %s (%.0f against %.0f)",
                     100 * json_real_value(figure) / median, figures->len, group_of(&peers[i]),
                     json_real_value(figure), median);
        hand_over(&peers[i], found);
    }
}

void peers_compare(const Peer *peers, guint count)
{
    g_autoptr(json_t) all = json_object();
    for (guint i = 0; count >= LEAST_PEERS && i < count; i++)
        json_object_update_missing(all, peers[i].traits);
    const char *name;
    json_t *sample;
    json_object_foreach (all, name, sample)
        (json_is_real(sample) ? compare_figures : compare_texts)(peers, count, name);
}
