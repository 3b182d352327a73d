/* Reaching SSH servers through a jump host, by running OpenSSH's client. So that hop follows the user's own
 * ~/.ssh/config, agent and known_hosts, and never prompts. */
#pragma once

#include "base/common.h"

typedef struct Jump Jump;
typedef struct Tunnel Tunnel;

/* `destination` is [user@]host[:port]. `key` is one more identity to offer, and may be NULL. Threads may
 * share it. */
Jump *jump_new(const char *destination, const char *key);
void jump_free(Jump *jump);

/* Sets *fd to a socket, the caller's, that leads to the port. It waits its turn first, since a jump host
 * drops connections when many are logging in at once; the turn lasts until tunnel_settle. */
Tunnel *tunnel_open(Jump *jump, const char *address, int port, int *fd, GError **error);

/* Call when the far server has answered, or has failed to. For a failure, it sets the error: ERR_CONNECT when
 * the jump host says that nothing is there, and ERR_SYSTEM when that is not known. */
void tunnel_settle(Tunnel *tunnel, bool answered, GError **error);
void tunnel_close(Tunnel *tunnel);
