/* Prints what a command gave on many hosts, with equal texts only once. */
#pragma once

#include "base/json.h"

/* Each distinct `stdout` goes to stdout under the range of its hosts, as `clush -b` prints it, the commonest
 * first. Each distinct `stderr`, failing `status` and `error` goes to stderr, after its range. */
void write_folded(const json_t *result);
