/* The flags that `test pairs` and `test fabric` share. */
#pragma once

#include "provision/jobs/cluster/flows.h"

#define FLOW_OPTIONS(host_memory, words)                                                                     \
    {"host-memory", 0, 0, G_OPTION_ARG_NONE, host_memory, "Use no GPU memory", NULL},                        \
    {                                                                                                        \
        "args", 0, 0, G_OPTION_ARG_FILENAME, words, "More arguments for the tool, such as '-q 4'", "TEXT"    \
    }

/* Reads --args, which may be NULL. */
bool flow_flags_read_words(const char *text, FlowSettings *settings, GError **error);

/* Reads --duration, as whole seconds within the bounds. */
bool flow_flags_read_duration(const char *text, int least, int most, int *seconds, GError **error);
