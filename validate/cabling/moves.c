/* Whole devices come first, then runs of ports, then single plugs. The last takes one move for each wrong
 * cable, less one for each ring of them, which is the least that moving a plug or swapping two can do. */
#include "validate/cabling/moves.h"

#include "inventory/cabling.h"

#define LEAST_EXCHANGED 2 /* cables on each device */
#define LEAST_SHIFTED 3

typedef struct {
    Wiring *wiring;
    json_t *moves;
    GPtrArray *moving; /* the sockets that have a target */
} Mover;

/* Where the plug that belongs in this socket is now, if that is elsewhere. */
static Socket *astray(const Socket *socket)
{
    Socket *place = socket_is_judged(socket) ? socket->planned->seen : NULL;
    return place == socket ? NULL : place;
}

static void aim(Mover *mover, Socket *from, Socket *to)
{
    from->target = to;
    g_ptr_array_add(mover->moving, from);
}

static void call_off(Mover *mover, guint keep)
{
    while (mover->moving->len > keep)
        ((Socket *)g_ptr_array_steal_index(mover->moving, mover->moving->len - 1))->target = NULL;
}

static json_t *move_plugs(Mover *mover)
{
    json_t *steps = json_array();
    g_autoptr(GPtrArray) peers = g_ptr_array_new();
    FOR_EACH (const Socket, from, mover->moving) {
        g_autofree char *old = cable_end_text(&from->end), *new = cable_end_text(&from->target->end);
        json_array_append_new(steps,
                              json_pack("{so so}", "from", json_from_text(old), "to", json_from_text(new)));
        g_ptr_array_add(peers, from->seen->target ? from->seen->target : from->seen);
    }
    FOR_EACH (Socket, from, mover->moving)
        from->seen = NULL;
    FOR_EACH (const Socket, from, mover->moving) {
        from->target->seen = peers->pdata[from_i];
        from->target->seen->seen = from->target;
    }
    call_off(mover, 0);
    return steps;
}

/* Takes the text, in which %1 and %2 stand for the ends. */
static void add_move(Mover *mover, const char *kind, const Socket *one, const Socket *other, char *text)
{
    g_autofree char *wording = text, *first = socket_describe(mover->wiring, one),
                    *second = socket_describe(mover->wiring, other);
    g_autoptr(GString) said = g_string_new(NULL);
    for (const char *at = wording; *at; at++)
        if (*at == '%' && (at[1] == '1' || at[1] == '2'))
            g_string_append(said, *++at == '1' ? first : second);
        else
            g_string_append_c(said, *at);
    json_array_append_new(mover->moves,
                          json_pack("{ss ss so s[oo] so}", "kind", kind, "protocol",
                                    one->protocol == PROTOCOL_IB ? "ib" : "ethernet", "text",
                                    json_from_text(said->str), "ends", socket_to_json(mover->wiring, one),
                                    socket_to_json(mover->wiring, other), "steps", move_plugs(mover)));
}

/* How many of the device's plugs belong in the same port of the other; 0 if any is right where it is. */
static guint count_meant_for(const GPtrArray *device, const GPtrArray *other)
{
    guint count = 0;
    FOR_EACH (const Socket, socket, device) {
        const Socket *home = socket->seen ? socket->seen->planned : NULL;
        if (home == socket)
            return 0;
        count += home && home->siblings == other && same_nocase(home->end.port, socket->end.port);
    }
    return count;
}

static void aim_across(Mover *mover, const GPtrArray *device, const Socket *other)
{
    FOR_EACH (Socket, socket, device)
        if (socket->seen)
            aim(mover, socket,
                wiring_socket(mover->wiring, &(CableEnd){other->end.device, socket->end.port},
                              socket->protocol));
}

static void exchange(Mover *mover, GPtrArray *device)
{
    FOR_EACH (const Socket, socket, device) {
        const Socket *home = socket->seen ? socket->seen->planned : NULL;
        if (home == socket)
            return;
        if (!home || home->siblings == device || count_meant_for(device, home->siblings) < LEAST_EXCHANGED ||
            count_meant_for(home->siblings, device) < LEAST_EXCHANGED)
            continue;
        aim_across(mover, device, home);
        aim_across(mover, home->siblings, socket);
        add_move(mover, "exchange", socket, home,
                 g_strdup_printf("%s and %s are in each other's places. Exchange them, or all their cables "
                                 "port for port, as in %%1 and %%2.",
                                 socket->end.device, home->end.device));
        return;
    }
}

/* By the last number of their names, on one device and module; else 0. */
static int distance(const Socket *from, const Socket *to)
{
    if (!from || from->siblings != to->siblings)
        return 0;
    const char *names[] = {from->end.port, to->end.port};
    size_t stems[2];
    for (int i = 0; i < 2; i++) {
        names[i] += strcspn(names[i], "0123456789");
        for (stems[i] = strlen(names[i]); stems[i] && g_ascii_isdigit(names[i][stems[i] - 1]);)
            stems[i]--;
    }
    if (stems[0] != stems[1] || strncmp(names[0], names[1], stems[0]) != 0)
        return 0;
    return (int)(MIN(g_ascii_strtoull(names[1] + stems[1], NULL, 10), G_MAXSHORT) -
                 MIN(g_ascii_strtoull(names[0] + stems[0], NULL, 10), G_MAXSHORT));
}

/* A run of plugs, each of which belongs where the next is. One that is in the way of a long run goes to its
 * start. */
static guint aim_run(Mover *mover, Socket *start, int by, bool *wraps)
{
    guint before = mover->moving->len;
    Socket *at = start;
    for (; at->seen && at->seen->planned && astray(at->seen->planned) == at &&
           distance(at, at->seen->planned) == by;
         at = at->target)
        aim(mover, at, at->seen->planned);
    guint length = mover->moving->len - before;
    if (at->seen && (length < LEAST_SHIFTED || at->target)) {
        call_off(mover, before);
        return 0;
    }
    if (at->seen)
        aim(mover, at, start);
    *wraps |= at->seen != NULL;
    return length;
}

static void shift_by(Mover *mover, const GPtrArray *device, int by)
{
    guint count = 0;
    bool wraps = false;
    FOR_EACH (const Socket, socket, device) {
        Socket *from = astray(socket);
        if (distance(from, socket) == by && distance(astray(from), from) != by)
            count += aim_run(mover, from, by, &wraps);
    }
    if (count < LEAST_SHIFTED) {
        call_off(mover, 0);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    const Socket *first = mover->moving->pdata[0];
    g_string_printf(
        text, "%u cables on %s are %d port%s off. Move each %s by %d, as from %%1 to %%2. They are in", count,
        first->end.device, ABS(by), ABS(by) == 1 ? "" : "s", by > 0 ? "up" : "down", ABS(by));
    FOR_EACH (const Socket, from, mover->moving)
        if (distance(from, from->target) == by)
            g_string_append_printf(text, "%s %s", from_i ? "," : "", from->end.port);
    FOR_EACH (const Socket, from, wraps ? mover->moving : NULL)
        if (distance(from, from->target) != by)
            g_string_append_printf(text, "; the one in %s goes to %s", from->end.port,
                                   from->target->end.port);
    add_move(mover, "shift", first, first->target, g_strconcat(text->str, ".", NULL));
}

static void shift(Mover *mover, const GPtrArray *device)
{
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    FOR_EACH (const Socket, socket, device) {
        int by = distance(astray(socket), socket);
        if (by && g_hash_table_add(tried, GINT_TO_POINTER(by))) // NOLINT(performance-no-int-to-ptr)
            shift_by(mover, device, by);
    }
}

/* Where two cables are crossed, the pair of ends that is on one device is the easier to swap. */
static void swap(Mover *mover, Socket *one, Socket *other)
{
    if (one->siblings != other->siblings && one->seen->siblings == other->seen->siblings &&
        other->seen->planned == one) {
        one = one->seen;
        other = other->seen;
    }
    aim(mover, one, other);
    aim(mover, other, one);
    add_move(mover, "swap", one, other, g_strdup("Swap the cables in %1 and %2."));
}

/* Brings the socket its plug, then the same for the socket that this frees or fills. */
static void fill(Mover *mover, Socket *socket, bool may_swap)
{
    for (Socket *from; (from = astray(socket)) && (may_swap || !socket->seen); socket = from) {
        if (socket->seen) {
            swap(mover, from, socket);
            continue;
        }
        aim(mover, from, socket);
        add_move(mover, "move", from, socket, g_strdup("Move the cable in %1 to %2."));
    }
}

static void list_the_rest(Mover *mover)
{
    FOR_EACH (Socket, socket, mover->wiring->sockets) {
        Socket *far = socket->seen ? socket->seen : socket->planned;
        if (socket->seen && socket->seen != socket->planned) {
            add_move(
                mover, "unplanned", socket, far,
                g_strdup(
                    "The cable between %1 and %2 is not in the plan. Remove it, or add it to the plan."));
            socket->seen = far->seen = NULL;
        } else if (!socket->seen && socket_is_judged(socket)) {
            add_move(mover, "plug", socket, far,
                     g_strdup("There is no link between %1 and %2. Plug in, reseat or replace that cable."));
            socket->seen = far;
            far->seen = socket;
        }
    }
}

json_t *moves_find(Wiring *wiring)
{
    g_autoptr(GPtrArray) moving = g_ptr_array_new();
    Mover mover = {wiring, json_array(), moving};
    FOR_EACH (GPtrArray, device, wiring->devices)
        exchange(&mover, device);
    FOR_EACH (const GPtrArray, device, wiring->devices)
        shift(&mover, device);
    /* Plugs are moved at the switch where that will do, and to a free port sooner than by a swap. */
    for (int pass = 0; pass < 4; pass++)
        FOR_EACH (Socket, socket, wiring->sockets)
            if (!socket->on_host || pass >= 2)
                fill(&mover, socket, pass % 2);
    list_the_rest(&mover);
    return mover.moves;
}
