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

static GArray *make_groups(const Candidate *candidates, guint count, guint wanted, Drawback drawback,
                           const bool *chosen)
{
    GArray *groups = g_array_new(FALSE, TRUE, sizeof(Group));
    g_array_set_size(groups, count);
    for (guint i = 0; i < count; i++) {
        Group *group = &g_array_index(groups, Group, candidates[i].group);
        if (candidates[i].drawback != drawback || chosen[candidates[i].group])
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

static guint count_with(const Candidate *candidates, guint count, Drawback drawback)
{
    guint found = 0;
    for (guint i = 0; i < count; i++)
        found += candidates[i].drawback == drawback;
    return found;
}

/* Adds to the chosen groups as few as will let them hold `wanted` candidates with this drawback. */
static void choose_groups(const Candidate *candidates, guint count, guint wanted, Drawback drawback,
                          bool *chosen)
{
    guint missing = wanted;
    for (guint i = 0; i < count && missing; i++)
        missing -= candidates[i].drawback == drawback && chosen[candidates[i].group];
    g_autoptr(GArray) groups = make_groups(candidates, count, missing, drawback, chosen);
    while (missing) {
        Group group = take_best(groups, missing);
        chosen[group.id] = true;
        missing -= MIN(group.size, missing);
    }
}

/* Marks up to `wanted` with this drawback, and gives how many. With no `chosen`, any group will do. */
static guint mark(Candidate *candidates, guint count, guint wanted, Drawback drawback, const bool *chosen,
                  Pick as)
{
    guint marked = 0;
    for (guint i = 0; i < count && marked < wanted; i++)
        if (!candidates[i].picked && candidates[i].drawback == drawback &&
            (!chosen || chosen[candidates[i].group])) {
            candidates[i].picked = as;
            marked++;
        }
    return marked;
}

void pick_hosts(Candidate *candidates, guint count, guint wanted, guint spares)
{
    g_autofree bool *chosen = g_new0(bool, count + 1);
    for (Drawback drawback = DRAWBACK_NONE; drawback < DRAWBACK_COUNT && wanted; drawback++) {
        guint available = count_with(candidates, count, drawback);
        choose_groups(candidates, count, MIN(wanted, available), drawback, chosen);
        wanted -= mark(candidates, count, wanted, drawback, chosen, PICK_HOST);
    }
    for (Drawback drawback = DRAWBACK_NONE; drawback < DRAWBACK_COUNT; drawback++) {
        spares -= mark(candidates, count, spares, drawback, chosen, PICK_SPARE);
        spares -= mark(candidates, count, spares, drawback, NULL, PICK_SPARE);
    }
}
