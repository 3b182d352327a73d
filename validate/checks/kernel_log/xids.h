/* NVIDIA's Xids, for those who read a single line. */
#pragma once

#include "base/common.h"

/* Whether the line is an Xid or SXid that fails a host, and not one that a program can cause. */
bool xid_line_needs_repair(const char *line);
