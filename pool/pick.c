#include "pool/pick.h"

typedef struct {
    guint id, size;
    double rank; /* the mean, of as many of its best hosts as could be wanted */
} Group;

static int largest_first(const void *a, const void *b)
{
    const Group *one = a, *other = b;
    return one->size != other->size ? (int)other->size - (int)one->size : (int)one->id - (int)other->id;
}

static GArray *make_groups(const Candidate *candidates, guint count, guint wanted, bool with_all)
{
    GArray *groups = g_array_new(FALSE, TRUE, sizeof(Group));
    g_array_set_size(groups, count);
    for (guint i = 0; i < count; i++) {
        Group *group = &g_array_index(groups, Group, candidates[i].group);
        if (candidates[i].last_resort && !with_all)
            continue;
        group->id = candidates[i].group;
        if (++group->size <= wanted)
            group->rank += (i - group->rank) / group->size;
    }
    g_array_sort(groups, largest_first);
    while (groups->len && g_array_index(groups, Group, groups->len - 1).size == 0)
        g_array_set_size(groups, groups->len - 1);
    return groups;
}

/* The largest groups show how few will do. The last of them may give way to any better one that still leaves
 * enough. */
static Group take_best(GArray *groups, guint wanted)
{
    const Group *all = (Group *)groups->data;
    guint last = 0, before_last = 0, best = 0;
    for (; before_last + all[last].size < wanted; last++)
        before_last += all[last].size;
    for (guint i = 1; i < groups->len && (i <= last || before_last + all[i].size >= wanted); i++)
        best = all[i].rank < all[best].rank ? i : best;
    Group taken = all[best];
    g_array_remove_index(groups, best);
    return taken;
}

void pick_hosts(Candidate *candidates, guint count, guint wanted, guint spares)
{
    guint sound = 0;
    for (guint i = 0; i < count; i++)
        sound += !candidates[i].last_resort;
    g_autoptr(GArray) groups = make_groups(candidates, count, wanted, sound < wanted);
    g_autofree bool *chosen = g_new0(bool, count + 1);
    for (guint missing = wanted; missing;) {
        Group group = take_best(groups, missing);
        chosen[group.id] = true;
        missing -= MIN(group.size, missing);
    }
    for (int last_resorts = 0; last_resorts < 2; last_resorts++)
        for (guint i = 0; i < count && wanted; i++)
            if (chosen[candidates[i].group] && candidates[i].last_resort == last_resorts) {
                candidates[i].picked = PICK_HOST;
                wanted--;
            }
    for (int pass = 0; pass < 3; pass++)
        for (guint i = 0; i < count && spares; i++)
            if (!candidates[i].picked &&
                (pass == 2 || (!candidates[i].last_resort && (pass == 1 || chosen[candidates[i].group])))) {
                candidates[i].picked = PICK_SPARE;
                spares--;
            }
}
