/* What the site file demands of a host, check by check, so that a new demand can be told from a new fault. */
#pragma once

#include "inventory/site.h"

/* Notes in `passed` that the host has passed this check as the site file now has it. */
void demands_note_pass(const Host *host, json_t *passed, const char *check);

/* Whether a finding of this code is a mismatch with a demand that has changed since the host passed. */
bool demands_have_changed(const Host *host, const json_t *passed, const char *code);
