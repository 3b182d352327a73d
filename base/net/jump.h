/* Reaching SSH servers through a jump host, by running OpenSSH's client. So that hop follows the user's own
 * ~/.ssh/config, agent and known_hosts, and never prompts. All tunnels share one login there. */
#pragma once

#include "base/common.h"

#define JUMP_DESTINATION_FORM "^[A-Za-z0-9_\\[][][A-Za-z0-9_.@:-]*\\z"

typedef struct Jump Jump;
typedef struct Tunnel Tunnel;

/* `destination` is [user@]host[:port]. `key` is one more identity to offer, and may be NULL. Threads may
 * share it. The login waits for the first tunnel, and lasts until jump_free. */
Jump *jump_new(const char *destination, const char *key);
/* A second key to offer. Call it before the first tunnel. */
void jump_add_key(Jump *jump, const char *key);
void jump_free(Jump *jump);

/* A command line that runs a program on the jump host itself, within the shared login, for g_strfreev. It
 * waits up to `timeout` for that login. */
char **jump_command(Jump *jump, const char *const *argv, double timeout, GError **error);

/* Sets *fd to a socket, the caller's, that leads to the port. It waits up to `timeout` for the login at the
 * jump host, and not for the far server. `cancel` may be NULL. The error is never ERR_CONNECT. */
Tunnel *tunnel_open(Jump *jump, const char *address, int port, double timeout, const gint *cancel, int *fd,
                    GError **error);

/* Call when the far server has not answered. The error is ERR_CONNECT when the jump host says that nothing is
 * there, and ERR_SYSTEM when that is not known. */
void tunnel_explain(Tunnel *tunnel, GError **error);
void tunnel_close(Tunnel *tunnel);
