/* The DHCP client of a simulated machine's firmware and of its iPXE (RFC 2131 and RFC 4578). It sends real
 * frames, with the machine's MAC, through one cable that all the simulated machines of a bridge share. */
#pragma once

#include "base/common.h"

typedef enum { CLIENT_PXE, CLIENT_HTTP_BOOT, CLIENT_IPXE } DhcpClient;

/* Adds the commands of `ip -batch` that plug that cable into a bridge. */
void dhcp_add_cable(GString *batch, const char *bridge);

/* Makes one attempt, from DISCOVER to ACK, and waits up to `seconds` for each answer. Gives the URL of the
 * boot file, or NULL. An offer without an address or a boot file is passed over, so proxy DHCP boots nothing.
 */
char *dhcp_ask(const char *bridge, const char *mac, DhcpClient client, double seconds);
