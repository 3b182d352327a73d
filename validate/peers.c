#include "validate/peers.h"

#include "inventory/waiver.h"

/* With fewer, or with a smaller majority, there is no telling which hosts are the odd ones. */
#define LEAST_PEERS 4
#define MAJORITY 0.75
#define SLOW_SHARE 0.9

/* What is usual for one trait. */
typedef struct {
    char *name;
    guint place;   /* among a host's findings, from 1; 0 until a host that has the trait is judged */
    json_t *votes; /* how many hosts have each text */
    const char *usual;
    json_int_t most, voters;
    GArray *figures; /* of all the hosts; sorted once they are counted */
} Norm;

/* A trait for which hosts must be looked at one by one: a figure, or a text that is odd. */
typedef struct {
    Norm *norm;
    const char *text; /* NULL for a figure */
    guint figure;     /* its index among a host's figures */
} Suspect;

/* The hosts that have one traits object. */
typedef struct {
    json_t *traits;
    guint count;
    GPtrArray *figure_norms;
    GArray *suspects; /* NULL until one of the hosts is judged */
} Alike;

struct Peers {
    GHashTable *alike; /* by the address of their traits */
    GHashTable *norms; /* by name */
    bool is_counted;
    guint last_place;
};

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

static void norm_free(void *data)
{
    Norm *norm = data;
    g_free(norm->name);
    json_decref(norm->votes);
    g_array_unref(norm->figures);
    g_free(norm);
}

static void alike_free(void *data)
{
    Alike *alike = data;
    json_decref(alike->traits);
    g_ptr_array_unref(alike->figure_norms);
    g_clear_pointer(&alike->suspects, g_array_unref);
    g_free(alike);
}

Peers *peers_new(void)
{
    Peers peers = {.alike = g_hash_table_new_full(NULL, NULL, NULL, alike_free),
                   .norms = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, norm_free)};
    return g_memdup2(&peers, sizeof peers);
}

void peers_free(Peers *peers)
{
    if (!peers)
        return;
    g_hash_table_unref(peers->alike);
    g_hash_table_unref(peers->norms);
    g_free(peers);
}

static Norm *norm_of(Peers *peers, const char *name)
{
    Norm *norm = g_hash_table_lookup(peers->norms, name);
    if (norm)
        return norm;
    norm = g_new(Norm, 1);
    *norm = (Norm){
        .name = g_strdup(name), .votes = json_object(), .figures = g_array_new(FALSE, FALSE, sizeof(double))};
    g_hash_table_insert(peers->norms, norm->name, norm);
    return norm;
}

static Alike *alike_of(Peers *peers, json_t *traits)
{
    Alike *alike = g_hash_table_lookup(peers->alike, traits);
    if (alike)
        return alike;
    alike = g_new(Alike, 1);
    *alike = (Alike){.traits = json_incref(traits), .figure_norms = g_ptr_array_new()};
    const char *name;
    json_t *value;
    json_object_foreach (traits, name, value)
        if (json_is_null(value))
            g_ptr_array_add(alike->figure_norms, norm_of(peers, name));
    g_hash_table_insert(peers->alike, traits, alike);
    return alike;
}

void peers_add(Peers *peers, json_t *traits, const double *figures)
{
    Alike *alike = alike_of(peers, traits);
    alike->count++;
    FOR_EACH (Norm, norm, alike->figure_norms)
        g_array_append_vals(norm->figures, &figures[norm_i], 1);
}

static void vote(Norm *norm, const char *text, guint count)
{
    json_int_t votes = json_integer_value(json_object_get(norm->votes, text)) + count;
    json_object_set_new(norm->votes, text, json_integer(votes));
    norm->voters += count;
    if (votes > norm->most) {
        norm->most = votes;
        norm->usual = text;
    }
}

static void count_all(Peers *peers)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, peers->alike);
    for (Alike *alike; g_hash_table_iter_next(&each, NULL, (void **)&alike);) {
        const char *name;
        json_t *value;
        json_object_foreach (alike->traits, name, value)
            if (json_is_string(value))
                vote(norm_of(peers, name), json_string_value(value), alike->count);
    }
    g_hash_table_iter_init(&each, peers->norms);
    for (Norm *norm; g_hash_table_iter_next(&each, NULL, (void **)&norm);)
        g_array_sort(norm->figures, compare_doubles);
    peers->is_counted = true;
}

static bool is_odd(const Norm *norm, const char *text)
{
    return text && norm->voters >= LEAST_PEERS && (double)norm->most >= MAJORITY * (double)norm->voters &&
           !same(text, norm->usual);
}

static int by_place(const void *a, const void *b)
{
    return (int)((const Suspect *)a)->norm->place - (int)((const Suspect *)b)->norm->place;
}

static GArray *find_suspects(Peers *peers, json_t *traits)
{
    GArray *suspects = g_array_new(FALSE, FALSE, sizeof(Suspect));
    guint figures = 0;
    const char *name;
    json_t *value;
    json_object_foreach (traits, name, value) {
        Suspect suspect = {.norm = norm_of(peers, name), .text = json_string_value(value), .figure = figures};
        if (!suspect.norm->place)
            suspect.norm->place = ++peers->last_place;
        if (json_is_null(value) || is_odd(suspect.norm, suspect.text))
            g_array_append_val(suspects, suspect);
        figures += json_is_null(value);
    }
    g_array_sort(suspects, by_place);
    return suspects;
}

static void judge_figure(const Norm *norm, double figure, const char *group, GPtrArray *found)
{
    guint count = norm->figures->len;
    if (count < LEAST_PEERS)
        return;
    double median = g_array_index(norm->figures, double, count / 2);
    if (figure < SLOW_SHARE * median)
        findings_add(found, CODE_PEERS_SLOW, norm->name,
                     "ran at %.0f%% of the median of the %u hosts of its %s (%.0f against %.0f)",
                     100 * figure / median, count, group, figure, median);
}

static void add_odd(const Norm *norm, const char *text, const char *group, GPtrArray *found)
{
    Finding *finding =
        findings_add(found, CODE_PEERS_ODD, norm->name, "is %s, but %s on %d of the %d hosts of its %s", text,
                     norm->usual, (int)norm->most, (int)norm->voters, group);
    finding_set_values(finding, norm->usual, text);
}

/* "rail 3 (mlx5_4), rail 4 (mlx5_5)". */
static char *name_rails(const char *numbers, const char *adapters)
{
    g_auto(GStrv) rails = g_strsplit(numbers, ", ", -1),
                  names = g_strsplit(adapters ? adapters : "", ", ", -1);
    GString *text = g_string_new(NULL);
    for (char **rail = rails; *rail; rail++) {
        guint64 number = g_ascii_strtoull(*rail, NULL, 10);
        g_string_append_printf(text, "%srail %s", text->len ? ", " : "", *rail);
        if (number >= 1 && number <= g_strv_length(names))
            g_string_append_printf(text, " (%s)", names[number - 1]);
    }
    return g_string_free(text, FALSE);
}

static void add_odd_rails(const Norm *norm, const char *text, const json_t *traits, GPtrArray *found)
{
    const char *adapters = json_text(traits, TRAIT_RAIL_ADAPTERS),
               *device = norm->name + strlen(TRAIT_RAILS_ON);
    g_autofree char *seen = name_rails(text, adapters), *usual = name_rails(norm->usual, adapters);
    Finding *finding = findings_add(found, CODE_PEERS_ODD, norm->name,
                                    "has %s on %s, where %d of the %d like hosts on that switch have %s",
                                    seen, device, (int)norm->most, (int)norm->voters, usual);
    finding_set_values(finding, norm->usual, text);
    set_text(&finding->remedy,
             "Move each cable to the switch of its own rail, or enable LLDP where a rail hears none.");
}

void peers_judge(Peers *peers, const Host *host, json_t *traits, const double *figures, GPtrArray *findings)
{
    if (!peers->is_counted)
        count_all(peers);
    Alike *alike = alike_of(peers, traits);
    if (!alike->suspects)
        alike->suspects = find_suspects(peers, traits);
    const char *group = host->profile ? "profile" : "kind";
    GPtrArray *found = findings_new();
    for (guint i = 0; i < alike->suspects->len; i++) {
        const Suspect *suspect = &g_array_index(alike->suspects, Suspect, i);
        if (suspect->text && g_str_has_prefix(suspect->norm->name, TRAIT_RAILS_ON))
            add_odd_rails(suspect->norm, suspect->text, traits, found);
        else if (suspect->text)
            add_odd(suspect->norm, suspect->text, group, found);
        else
            judge_figure(suspect->norm, figures[suspect->figure], group, found);
    }
    waivers_apply(host, found);
    g_ptr_array_extend_and_steal(findings, found);
}
