/* What the GPU and fabric checks share about a profile and the PCI bus. */
#pragma once

#include "base/json.h"
#include "inventory/site.h"

#define NVSWITCH_DEVICES "22a3|1af1|1ac2"

bool profile_has_gpus(const Host *host);

/* The entry of expect.pcie for this id, or NULL. */
const PcieExpect *profile_pcie(const Host *host, const char *id);

typedef struct {
    int gpus, nvswitches;
    int set_aside; /* those of the GPUs that are not for NVIDIA's driver, as when a guest has them */
} NvidiaCount;

/* These take the tree that sysfs_read makes of pci.txt, or NULL. */
NvidiaCount pci_count_nvidia(json_t *tree);
/* As "10de:2330"; NULL when there is no such function. */
char *pci_id_at(json_t *tree, const char *address);

/* As sysfs spells it, from nvidia-smi's "00000000:9B:00.0" or an Xid's "0000:9b:00". */
char *pci_address_from_nvidia(const char *text);
