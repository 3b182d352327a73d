/* The one-time boot override, wherever this firmware keeps it. */
#pragma once

#include "redfish/bmc.h"

#define BOOT_TARGET_SETUP "BiosSetup"

typedef struct {
    char *places[2]; /* the URIs to write it at, the likelier first; the second may be NULL */
    char *armed;     /* the target of a one-time override, or NULL */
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

/* Arms a one-time UEFI boot, or clears it for NULL, and reads it back. */
bool override_write(Bmc *bmc, const Override *override, const char *target, GError **error);

/* The BIOS settings, as text, without which this BIOS would not boot from the port by this method. */
json_t *boot_device_settings(const json_t *attributes, const char *port_id, BootMethod method);
