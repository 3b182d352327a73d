/* The dnsmasq child that answers DHCP and TFTP. Its files and log are in a directory beside the ledger. */
#pragma once

#include "inventory/site.h"

#define IPXE_PROGRAM "/usr/lib/ipxe/snponly.efi"

typedef struct Dnsmasq Dnsmasq;

/* Gets each line of the log, on a thread of its own; then NULL, when dnsmasq has ended. */
typedef void (*DnsmasqListener)(const char *line, void *data);

/* It answers nobody until dnsmasq_set_hosts, and dies with the calling thread. */
Dnsmasq *dnsmasq_start(const Site *site, const char *directory, const char *server_url,
                       DnsmasqListener listener, void *data, GError **error);
void dnsmasq_stop(Dnsmasq *dnsmasq);

/* Replaces the MACs that get an answer: lines of "MAC,ADDRESS". */
bool dnsmasq_set_hosts(Dnsmasq *dnsmasq, const char *lines, GError **error);
