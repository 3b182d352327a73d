/* A file with what several tools printed about each of a host's ports. Each output follows a line
 * "== PORT TOOL", and may end with a line "== status N". */
#pragma once

#include "base/json.h"

#define STATUS_TIMED_OUT 124
#define STATUS_NO_TOOL 127

/* Maps each port to its tools, and each tool to its `text` and `status`. A text that begins with a line
 * "begin" must end with a line "end"; `file` is for the message. */
json_t *port_outputs_parse(const char *text, const char *file, GError **error);
