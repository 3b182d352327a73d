/* The links that carry a simulated machine's traffic: RDMA adapters, switches and the cables between them.
 *
 * Whatever the lab file does not cable hangs on an ideal switch, which has any number of ports. There is one
 * each for InfiniBand, for RoCE and for the hosts' Ethernet ports.
 *
 * One mutex guards all of it. A machine's mutex may be held while it is taken, but never the other way round,
 * so the fabric keeps a copy of what it needs to know of each machine. */
#pragma once

#include "vm-lab/lab.h"

#define ETHERNET_DEVICE "ethernet"
#define MOST_ERRORS 65535 /* where a port's counters stop */
#define MOST_DROPS 255

typedef struct Fabric Fabric;
typedef struct Device Device;
typedef struct FabricLink FabricLink;
typedef struct End End;

typedef enum { MEDIUM_INFINIBAND, MEDIUM_ROCE, MEDIUM_ETHERNET, MEDIA } Medium;

/* A port with a cable in it. */
struct End {
    Device *device;
    int port;
    FabricLink *link;
    End *peer;
    double sent;           /* the bytes of the flows that left here */
    double errors, drops;  /* symbol errors in what arrived here; losses of the link */
    double started, ended; /* the sums of what flows have offered here, in Gb/s, by their starts and ends */
};

struct FabricLink {
    End ends[2]; /* an adapter's end comes first */
    guint number;
    double rate; /* in Gb/s */
    bool is_pulled, is_up;
    GArray *faults;             /* of LinkFault, or NULL */
    guint64 management_packets; /* each way */
};

typedef struct {
    const Machine *machine; /* only for what never changes */
    GPtrArray *adapters;    /* its RDMA ones */
    Device *ethernet;
    bool is_running;      /* its installed system */
    char *address;        /* NULL while it cannot be reached */
    int mtu;              /* of its Ethernet port */
    guint gpus;           /* as of its latest command */
    bool has_peermem;     /* likewise */
    GPtrArray *processes; /* what tools/flows.c launched since it started, or NULL */
} Host;

/* A switch, or a host's adapter with one port. */
struct Device {
    char *name;
    Host *host;   /* NULL for a switch */
    guint number; /* among the switches, or among all hosts' adapters */
    guint64 guid;
    int lid;
    Medium medium;    /* of an adapter */
    GPtrArray *ports; /* an End for each from port 1, or NULL where there is no cable */
    bool is_down, is_narrow, is_erring, is_busy; /* the machine's faults ib-down and so on */
};

struct Fabric {
    GMutex mutex;
    bool is_adaptive, has_factory_names;
    guint seed;
    double flow_seconds; /* the real time that any flow takes */
    GPtrArray *hosts, *switches, *adapters, *links;
    GHashTable *by_address; /* the hosts that can be reached */
    struct Routes *routes;  /* NULL until a flow needs them */
    GQueue flows;           /* those that run, oldest first */
    GHashTable *meetings;   /* how many flows each pair of adapters has had */
};

/* With the machines' adapters, and no cables yet. */
Fabric *fabric_new(const Lab *lab);
void fabric_free(Fabric *fabric);

Device *fabric_add_switch(Fabric *fabric, const char *name);
FabricLink *fabric_add_link(Fabric *fabric, Device *a, int a_port, Device *z, int z_port, double rate);

/* Puts each adapter of this kind that has no cable on an ideal switch. */
void fabric_add_ideal_switch(Fabric *fabric, Medium medium);

/* Locks the fabric, and brings its flows up to the present. */
GMutexLocker *fabric_lock(Fabric *fabric);

Host *fabric_host(const Machine *machine);

/* Call these with the machine locked, after its faults have changed, and after its system has started,
 * stopped, or become reachable or not. */
void fabric_notice_faults(const Machine *machine);
void fabric_notice_system(const Machine *machine, bool running, bool reachable);

/* The rest need the fabric locked, once the lab runs. */

Device *host_find_adapter(const Host *host, const char *name);

/* NULL where there is no cable. */
End *device_port(const Device *device, int port);
bool adapter_is_up(const Device *adapter);

char *end_name(const End *end);
void link_pull(Fabric *fabric, FabricLink *link, bool pulled);
bool link_is_narrow(const FabricLink *link);

/* What the port's hardware counts. Data is in words of four bytes. */
typedef struct {
    guint64 xmit_data, rcv_data, xmit_packets, rcv_packets, symbol_errors, rcv_errors, link_downed;
} Counters;

Counters device_counters(const Device *device, int port);
