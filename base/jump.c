#include "base/jump.h"

#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define LOGINS_AT_ONCE 8 /* sshd's MaxStartups begins to drop them at 10 */

struct Jump {
    char *url, *key;
    GAsyncQueue *turns;
};

struct Tunnel {
    Jump *jump;
    GPid pid;
    int errors;
};

Jump *jump_new(const char *destination, const char *key)
{
    Jump *jump = g_memdup2(
        &(Jump){g_strconcat("ssh://", destination, NULL), g_strdup(key), g_async_queue_new()}, sizeof(Jump));
    for (int i = 0; i < LOGINS_AT_ONCE; i++)
        g_async_queue_push(jump->turns, jump);
    return jump;
}

void jump_free(Jump *jump)
{
    if (!jump)
        return;
    g_free(jump->url);
    g_free(jump->key);
    g_async_queue_unref(jump->turns);
    g_free(jump);
}

Tunnel *tunnel_open(Jump *jump, const char *address, int port, int *fd, GError **error)
{
    int ends[2], errors[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_null(error, ERR_SYSTEM, "cannot make a socket: %s", g_strerror(errno));
    if (pipe2(errors, O_CLOEXEC | O_NONBLOCK) < 0)
        errors[0] = errors[1] = -1;
    g_async_queue_pop(jump->turns);
    g_autofree char *target = g_strdup_printf("[%s]:%d", address, port);
    GPid pid = process_start_piped(
        WORDS("ssh", "-o", "BatchMode=yes", "-W", target, jump->url, jump->key ? "-i" : NULL, jump->key),
        ends[1], errors[1], error);
    close(ends[1]);
    close(errors[1]);
    *fd = ends[0];
    fcntl(*fd, F_SETFL, O_NONBLOCK);
    if (pid)
        return g_memdup2(&(Tunnel){jump, pid, errors[0]}, sizeof(Tunnel));
    close(errors[0]);
    g_async_queue_push(jump->turns, jump);
    return NULL;
}

void tunnel_settle(Tunnel *tunnel, bool answered, GError **error)
{
    g_async_queue_push(tunnel->jump->turns, tunnel->jump);
    if (answered)
        return;
    char said[4096] = "";
    poll(&(struct pollfd){.fd = tunnel->errors}, 1, 500); /* until it has said all */
    g_autofree char *brief =
        text_tail(read(tunnel->errors, said, sizeof said - 1) > 0 ? said : "no answer in time", 2);
    g_set_error(error, RW_ERROR, strstr(said, "open failed: connect failed") ? ERR_CONNECT : ERR_SYSTEM,
                "no SSH through the jump host %s: %s", tunnel->jump->url + strlen("ssh://"),
                g_strdelimit(brief, "\r", ' '));
}

void tunnel_close(Tunnel *tunnel)
{
    if (!tunnel)
        return;
    process_stop(tunnel->pid);
    close(tunnel->errors);
    g_free(tunnel);
}
