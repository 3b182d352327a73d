/* The error counters that `ibqueryerrors` prints, and what their growth means. */
#pragma once

#include "base/json.h"
#include "validate/fabric/topology.h"

/* The counters in a line about one port, which are lent; NULL for any other line. */
const char *counters_read_row(const char *line, guint64 *guid, guint64 *number);

/* The counters that speak of a link itself, by "GUID:PORT" and name. Those at zero are absent. */
json_t *counters_parse(const char *text, GError **error);

typedef enum { WEAR_NONE, WEAR_OLD, WEAR_FLAPS, WEAR_ERRORS } Wear;

/* `before` is NULL when there is no earlier reading of this link. Appends the evidence, if it finds any. */
Wear counters_judge(const IbPort *port, const json_t *now, const json_t *before, double seconds,
                    bool may_have_restarted, GString *evidence);

/* Whether the port's count of drops has changed. */
bool counters_show_drop(const IbPort *port, const json_t *now, const json_t *before);
