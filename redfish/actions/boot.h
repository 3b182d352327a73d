/* The one-time boot override, wherever this firmware keeps it. */
#pragma once

#include "redfish/client/bmc.h"

#define BOOT_TARGET_SETUP "BiosSetup"

typedef struct {
    char *places[2]; /* the URIs to write it at, the likelier first; the second may be NULL */
    char *armed;     /* the target of an override, one-time or standing; or NULL */
    int armed_at;    /* the place that shows it */
    char **targets;  /* those that the firmware offers; empty when it does not say */
    bool legacy;
} Override;

/* The Redfish target for a way of booting. */
const char *boot_target(BootMethod method);

Override *override_read(Bmc *bmc, const json_t *system, GError **error);
void override_free(Override *override);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Override, override_free)

bool override_offers(const Override *override, const char *target);

/* Whether what is armed is a boot that rackwake asks for: from the network, or into BIOS setup. */
bool override_is_ours(const Override *override);

/* Asks for a one-time UEFI boot. Only reading it back shows what came of that. */
bool override_set(Bmc *bmc, const Override *override, const char *target, GError **error);

/* Asks to clear it, in one of the ways that BMCs take: from 0, the usual one, to below OVERRIDE_CLEARINGS. */
#define OVERRIDE_CLEARINGS 4
bool override_unset(Bmc *bmc, const Override *override, int way, GError **error);

/* The BIOS settings, as text, without which this BIOS would not boot from the port by this method. */
json_t *boot_device_settings(const json_t *attributes, const char *port_id, BootMethod method);

/* The setting that must be on before this one can be written, for g_free; or NULL. */
char *boot_device_switch(const char *name);
