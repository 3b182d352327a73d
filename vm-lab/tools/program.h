/* A program that flows.sh launches on a simulated host, and one run of it. Call with the fabric locked. */
#pragma once

#include "vm-lab/fabric/traffic.h"

#include <getopt.h>

#define STATUS_TIMED_OUT 124

typedef struct Program Program;

typedef struct {
    char *name; /* that it was launched under */
    const Program *program;
    Host *host;
    guint pid;
    double seconds, deadline; /* its limit, and when that is reached by the clock */
    json_t *options;          /* texts, by their long names */
    char *server;             /* the address that a client was given; NULL in a server */
    int port;
    Device *adapter;
    bool is_listening, has_ended;
    Flow *flow; /* while it has one */
    GString *out, *err;
    int status;
} Process;

struct Program {
    const char *name;
    bool (*is_installed)(const Host *host);
    /* Reads the command line. It ends the process, or sets its port, its adapter and, in a client, `server`.
     */
    void (*start)(Process *process, char **argv);
    /* Ends a server whose port is taken. */
    void (*cannot_listen)(Process *server);
    /* Ends a client, for ECONNREFUSED or EHOSTUNREACH. */
    void (*cannot_connect)(Process *client, int reason);
    /* Fills in the order, or else ends the client and is false. */
    bool (*connect)(Process *client, Process *server, FlowOrder *order);
    /* Prints the result of a flow that was carried or broke. A process that it does not end goes on
     * listening. */
    void (*finish)(Process *process);
};

extern const Program perftest_program, iperf3_program;

/* Whether a host's perftest was built with CUDA. */
bool perftest_has_cuda(const Host *host);

/* Ends it, with this on its standard error. */
void process_end(Process *process, int status, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Sets `options` as getopt_long reads them, and gives the first word that is no option, if there is one.
 * False for an option that is not in the table, after getopt's own complaint. */
bool process_read_options(Process *process, char **argv, const struct option *table, const char **operand);

bool process_has(const Process *process, const char *option);

/* The option's whole number, `usual` when it was not given, or -1 for any other text. */
gint64 process_number(const Process *process, const char *option, gint64 usual);
