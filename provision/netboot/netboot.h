/* The built-in installer: dnsmasq and iPXE boot a ramdisk that only offers SSH, and rackwake drives it. */
#pragma once

#include "provision/install/consent.h"
#include "provision/netboot/boot_server.h"
#include "provision/netboot/image.h"

typedef struct {
    Installer installer;
    BootServer *offers;
    GHashTable *images; /* Image, by path */
} Netboot;

/* Inspects the hosts' images, and starts the services. */
Installer *netboot_start(const Job *job, const GPtrArray *hosts, GError **error);

/* step_write.c */
extern const Step netboot_inspect_step, netboot_write_step;
