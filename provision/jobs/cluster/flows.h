/* Traffic between the hosts of a group, by ib_write_bw or iperf3. */
#pragma once

#include "provision/services/group.h"
#include "validate/cluster/endpoints.h"
#include "validate/parse/bandwidth.h"

typedef struct {
    int seconds;
    bool host_memory;  /* GPU memory is not used, even where it could be. */
    char **more_words; /* for both ends of ib_write_bw, or for the client of iperf3; may be NULL */
} FlowSettings;

typedef struct {
    const Endpoint *from, *to;
    guint stage; /* The flows of one stage run together, and the stages in turn. */
    FlowResult result;
    int tcp_port;
} Flow;

/* An array that owns its flows. */
GPtrArray *flows_new(void);
Flow *flows_add(GPtrArray *flows, const Endpoint *from, const Endpoint *to, guint stage);

/* For a test's `prepare`: the script that the calls below need. */
char *flows_load_script(const Site *site, GError **error);

/* Looks at every host. Gives an Order for each, in the group's order, whose answer endpoints.h can read. NULL
 * after an interruption. */
GPtrArray *flows_survey(Group *group, const char *script);

/* Gives each flow its result. False after an interruption. */
bool flows_run(Group *group, const char *script, const FlowSettings *settings, GPtrArray *flows);
