#include "validate/fabric/counters.h"

#define FEW_ERRORS 2 /* allowed however close the readings are */

/* The others count congestion, or a failure elsewhere. */
static const struct {
    const char *name;
    double ceiling;  /* where it stops counting */
    double per_hour; /* the growth that is allowed */
    Wear wear;
} kinds[] = {
    {"SymbolErrorCounter", 65535, 120, WEAR_ERRORS},      {"PortRcvErrors", 65535, 120, WEAR_ERRORS},
    {"LinkErrorRecoveryCounter", 255, 120, WEAR_ERRORS},  {"LocalLinkIntegrityErrors", 15, 0, WEAR_ERRORS},
    {"ExcessiveBufferOverrunErrors", 15, 0, WEAR_ERRORS}, {"LinkDownedCounter", 255, 0, WEAR_FLAPS},
};

static char *port_key(guint64 guid, guint64 number)
{
    return g_strdup_printf("%" G_GINT64_MODIFIER "x:%" G_GUINT64_FORMAT, guid, number);
}

/* The row for a switch's port "ALL" repeats the sums. */
const char *counters_read_row(const char *line, guint64 *guid, guint64 *number)
{
    if (!g_str_has_prefix(line, "GUID "))
        return NULL;
    char *rest;
    *guid = g_ascii_strtoull(line + strlen("GUID "), &rest, 16);
    if (!g_str_has_prefix(rest, " port ") || !g_ascii_isdigit(rest[strlen(" port ")]))
        return NULL;
    *number = g_ascii_strtoull(rest + strlen(" port "), NULL, 10);
    return rest;
}

static void read_row(json_t *counters, const char *line)
{
    guint64 guid, number;
    const char *rest = counters_read_row(line, &guid, &number);
    if (!rest)
        return;
    g_autofree char *key = port_key(guid, number);
    g_autoptr(json_t) values = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *start = g_strdup_printf("[%s == ", kinds[i].name);
        const char *found = strstr(rest, start);
        if (found)
            json_object_set_new(values, kinds[i].name,
                                json_real((double)g_ascii_strtoull(found + strlen(start), NULL, 10)));
    }
    if (json_object_size(values))
        json_object_set(counters, key, values);
}

json_t *counters_parse(const char *text, GError **error)
{
    if (!strstr(text, "## Summary")) /* it exits with 0 when it could ask nobody */
        return fail_null(error, ERR_INPUT,
                         "ibqueryerrors.txt has no summary, so the tool failed or the file is cut short");
    json_t *counters = json_object();
    g_auto(GStrv) lines = g_strsplit_set(text, "\n", -1);
    for (char **line = lines; *line; line++)
        read_row(counters, g_strchug(*line));
    return counters;
}

Wear counters_judge(const IbPort *port, const json_t *now, const json_t *before, double seconds,
                    bool may_have_restarted, GString *evidence)
{
    g_autofree char *key = port_key(port->guid, (guint)port->number);
    const json_t *values = json_object_get(now, key);
    Wear worst = WEAR_NONE;
    for (size_t i = 0; values && i < G_N_ELEMENTS(kinds); i++) {
        double count = json_quantity(values, kinds[i].name),
               earlier = json_quantity(json_object_get(before, key), kinds[i].name);
        double growth = count < earlier ? count : count - earlier; /* it was cleared */
        double allowed = kinds[i].per_hour > 0 ? MAX(FEW_ERRORS, kinds[i].per_hour * seconds / 3600) : 0;
        bool drops = kinds[i].wear == WEAR_FLAPS, stuck = count == kinds[i].ceiling;
        Wear wear = stuck     ? WEAR_ERRORS
                    : !before ? (count > 0 && !drops ? WEAR_OLD : WEAR_NONE)
                    : growth > allowed && !(drops && may_have_restarted) ? kinds[i].wear
                                                                         : WEAR_NONE;
        if (wear)
            g_string_append_printf(evidence, "%s%s %s %.0f", evidence->len ? ", " : "", kinds[i].name,
                                   stuck    ? "is at its maximum of"
                                   : before ? "grew by"
                                            : "is",
                                   stuck || !before ? count : growth);
        worst = MAX(worst, wear);
    }
    return worst;
}

bool counters_show_drop(const IbPort *port, const json_t *now, const json_t *before)
{
    g_autofree char *key = port_key(port->guid, (guint)port->number);
    double count = json_quantity(json_object_get(now, key), "LinkDownedCounter");
    return count > 0 && count != json_quantity(json_object_get(before, key), "LinkDownedCounter");
}
