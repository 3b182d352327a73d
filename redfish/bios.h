/* BIOS settings: how they differ from a profile, and staging the difference for the next boot. */
#pragma once

#include "inventory/finding.h"
#include "redfish/bmc.h"

/* Each object maps setting names to values of the BIOS's own types. */
typedef struct {
    json_t *changes;  /* the wanted value of each setting whose current value differs */
    json_t *current;  /* the current value of the same settings */
    json_t *unstaged; /* what must be sent so that the next boot ends with the wanted values */
    char *settings_uri;
    bool takes_apply_time;
} BiosDiff;

/* `wanted` maps names to text. A name or value that this BIOS cannot take is added to `findings`. */
BiosDiff *bios_compare(Bmc *bmc, const json_t *system, json_t *wanted, GPtrArray *findings, GError **error);
void bios_diff_free(BiosDiff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BiosDiff, bios_diff_free)

/* Sends `unstaged` in one request. */
bool bios_stage(Bmc *bmc, const BiosDiff *diff, GError **error);

/* A value as a profile would spell it. */
char *bios_value_text(const json_t *value);

/* "Name: old -> new, ..." for `changes`. */
char *bios_describe(const BiosDiff *diff);
