#include "provision/jobs/fabric/ports.h"

#include "base/clock.h"
#include "base/signals.h"
#include "base/text.h"
#include "provision/jobs/fabric.h"
#include "validate/fabric/disabled.h"
#include "validate/parse/lines.h"

#define SWITCH_SECONDS 5.0 /* in which a switch shows a change; UFM takes until its next sweep */

static char *id_of(const Port *port)
{
    return disabled_port_id(guid_parse(json_text(port->end, "guid")), (int)json_int(port->end, "number"));
}

/* Gives the first PhysLinkState that it prints. A query goes on to the port's peer, and fails if that does
 * not answer, as behind a port that has just been disabled. The script gets only numbers and our own words.
 */
static char *run_ibportstate(const Port *port, const char *operation, GError **error)
{
    g_autofree char *guid =
        g_strdup_printf("0x%016" G_GINT64_MODIFIER "x", guid_parse(json_text(port->end, "guid")));
    g_autofree char *line = g_strdup_printf(
        "section ibportstate.txt diagnose 20 ibportstate %s %s %d %s\n", port->needs_route ? "-D" : "-G",
        port->needs_route ? port->route : guid, (int)json_int(port->end, "number"), operation);
    g_autoptr(Snapshot) snapshot = fabric_run(port->site, port->ledger, port->on, READS_NOTHING, line, error);
    if (!snapshot)
        return NULL;
    char *state =
        lines_find(snapshot_output(snapshot, "ibportstate.txt", &(int){0}), "^PhysLinkState:\\.*(\\S+)");
    if (state && same(operation, "query"))
        return state;
    g_autofree char *before = state;
    if (!snapshot_read(snapshot, "ibportstate.txt", error))
        return NULL;
    return before ? g_steal_pointer(&before)
                  : fail_null(error, ERR_INPUT, "ibportstate printed no PhysLinkState");
}

static PortState state_from(const char *words)
{
    if (!words)
        return PORT_UNREAD;
    if (text_matches(words, "disabled"))
        return PORT_OFF;
    return text_matches(words, "link ?up") ? PORT_UP : PORT_DARK;
}

static PortState query(Port *port, GError **error)
{
    bool has_other_way = port->route && !port->needs_route;
    g_autofree char *state = run_ibportstate(port, "query", has_other_way ? NULL : error);
    if (!state && has_other_way) {
        port->needs_route = true;
        state = run_ibportstate(port, "query", error);
    }
    return state_from(state);
}

PortState port_read(Port *port, GError **error)
{
    if (same(port->way, WAY_IBPORTSTATE))
        return query(port, error);
    g_autofree char *id = id_of(port);
    if (same(port->way, WAY_ISOLATION)) {
        g_autoptr(json_t) unhealthy = ufm_read_unhealthy(port->ufm, error);
        if (!unhealthy)
            return PORT_UNREAD;
        if (json_is_true(json_object_get(unhealthy, id)))
            return PORT_OFF;
    }
    g_autofree char *state = ufm_read_port(port->ufm, id, error);
    return state_from(state);
}

static bool ask_for_change(const Port *port, bool off, GError **error)
{
    g_autofree char *id = id_of(port);
    if (same(port->way, WAY_ISOLATION))
        return ufm_isolate(port->ufm, id, off, error);
    if (same(port->way, WAY_UFM))
        return ufm_act(port->ufm, id, off ? "disable" : "enable", error);
    g_autofree char *text = run_ibportstate(port, off ? "disable" : "enable", error);
    return text;
}

static bool pause_within(double began, double seconds)
{
    return clock_now() - began < seconds && !signals_await(clock_backoff(clock_now() - began, 0.25, 3));
}

/* UFM's word for a disabled port is not documented, so once its job has succeeded any port without a link is
 * taken as off. */
static bool is_as_wanted(const Port *port, PortState state, bool off, bool was_accepted)
{
    if (!off)
        return state == PORT_DARK || state == PORT_UP;
    return state == PORT_OFF || (state == PORT_DARK && was_accepted && same(port->way, WAY_UFM));
}

/* A reply may be lost although the change was made, so the port is read back in any case. */
PortState port_set(Port *port, bool off, GError **error)
{
    g_autoptr(GError) refusal = NULL, trouble = NULL;
    bool was_accepted = ask_for_change(port, off, &refusal), is_direct = same(port->way, WAY_IBPORTSTATE);
    double began = clock_now(), patience = is_direct ? SWITCH_SECONDS : port->site->timeouts.request;
    if (refusal && refusal->code == ERR_LOGIN) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return off ? PORT_UP : PORT_OFF;
    }
    PortState state;
    do {
        g_clear_error(&trouble);
        state = port_read(port, &trouble);
        if (is_as_wanted(port, state, off, was_accepted))
            return off ? PORT_OFF : state;
    } while (was_accepted && !g_error_matches(trouble, RW_ERROR, ERR_LOGIN) && pause_within(began, patience));
    bool is_settled = refusal && (is_direct || refusal->code == ERR_REFUSED || refusal->code == ERR_MISSING);
    if (refusal || trouble)
        g_propagate_error(error, refusal ? g_steal_pointer(&refusal) : g_steal_pointer(&trouble));
    else
        g_set_error(error, RW_ERROR, ERR_REFUSED, "the change was accepted, but the port is still %s",
                    off ? "on" : "off");
    return is_settled ? state : PORT_UNREAD;
}

PortState port_await_link(Port *port, double seconds)
{
    double began = clock_now();
    PortState state = port_read(port, NULL);
    while (state == PORT_DARK && pause_within(began, seconds))
        state = port_read(port, NULL);
    return state;
}
