/* The ramdisk's disk write on a simulated machine, which follows `install_system` in
 * templates/netboot/ramdisk-disk.sh step by step. The image is really fetched, unpacked and summed, and
 * util-linux reads its partitions. The disk keeps only what `look` and `examine` could see of it. */
#pragma once

#include "vm-lab/netboot/netboot.h"

#define ESP_TYPE "c12a7328-f81f-11d2-ba4b-00a0c93ec93b"
#define LINUX_TYPE "0fc63daf-8483-4772-8e79-3d69d8477de4"

/* The disk that the script's variables `disk` and `disk_id` both name. Call with the machine locked. */
Drive *write_confirm_disk(const Machine *machine, const json_t *variables, GError **error);

/* For netboot_detach. It ends by setting the boot's write_state and write_log. */
void write_install(Netboot *netboot, const json_t *variables);
