/* The built-in installer: dnsmasq and iPXE boot a ramdisk that only offers SSH, and rackwake drives it. */
#pragma once

#include "provision/install/install.h"
#include "provision/netboot/boot_server.h"
#include "provision/system/image.h"

typedef struct {
    Installer installer;
    Run *run;
    BootServer *server; /* NULL unless this run installs */
    GHashTable *images; /* Image, by path */
} Netboot;

Installer *netboot_new(Run *run);

/* write.c */
extern const Step netboot_inspect_step, netboot_write_step;
