/* One network boot of a simulated machine, from the firmware's DHCP to the end of the ramdisk.
 *
 * A thread plays the firmware, iPXE and templates/image/ramdisk-init.sh, with real DHCP, TFTP and HTTP. It
 * leaves the boot in a new state, and machine/simulated.c acts on that at its next tick:
 *
 *   NETBOOT_LOADING -> NETBOOT_GAVE_UP      no answer, or a file was missing; the firmware goes on to the
 * disks
 *                   -> NETBOOT_IN_RAMDISK   SSH is open, and ramdisk.c answers there
 *   NETBOOT_IN_RAMDISK -> NETBOOT_RESTARTING   the ramdisk has been told to restart
 *
 * A thread may outlive its boot, so it holds a reference, and changes nothing once the boot is over. */
#pragma once

#include "vm-lab/lab.h"

#include <stdio.h>

#define RAMDISK_PORT 2222

/* Where the fault `stalls` can hold a boot. Each is the part that has not yet begun. */
#define STALL_POINTS "dhcp|ipxe|kernel|ssh|image|seed|restart|erase"

typedef enum { NETBOOT_LOADING, NETBOOT_GAVE_UP, NETBOOT_IN_RAMDISK, NETBOOT_RESTARTING } NetbootState;

/* The machine's mutex guards it. */
struct Netboot {
    Machine *machine;
    Boot method;
    NetbootState state;
    gint over; /* the machine has been reset or switched off; it is also read without the mutex */
    GCond ended;
    const char *stalled_at;
    char *install_id, *address, *mac; /* from the kernel's command line */
    char *authorized_keys, *host_key;
    const char *write_state; /* NULL, "running", "done" or "failed" */
    char *write_log;
    json_t *erases; /* the files of /run/erase, by name; may be NULL */
};

/* The threads of all the network boots of a lab. */
GThreadPool *netboot_threads_new(void);

/* Call these four with the machine locked. The first two set and clear machine->netboot. */
void netboot_begin(Machine *machine, Boot method);
void netboot_end(Machine *machine);
/* Whether the ramdisk's port is plugged into a network that carries its address. */
bool netboot_is_connected(const Netboot *netboot);
/* Runs `work` on a thread, with the machine not locked. It takes `data`, which may be NULL. */
void netboot_detach(Netboot *netboot, void (*work)(Netboot *netboot, const json_t *data), json_t *data);

/* The rest is for those threads. Each is false once the boot is over. */
bool netboot_sleep(Netboot *netboot, double seconds);
/* Waits for as long as the fault `stalls` names this point. */
bool netboot_pass(Netboot *netboot, const char *point);
/* Fetches an http: or tftp: URL into the file, or to nowhere for NULL. */
bool netboot_fetch(Netboot *netboot, const char *url, FILE *to, double seconds, GError **error);
