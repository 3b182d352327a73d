/* A turn is the name of an abstract socket, which belongs to the network namespace and is freed when its
 * process dies. Its holder listens and never accepts: connecting is enough to learn who that is, and the
 * connection breaks when the turn ends. */
#include "provision/netboot/interface_lock.h"

#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define LOOK_NANOSECONDS 200000000

typedef struct {
    const char *interface;
    struct sockaddr_un name;
    int to_holder; /* -1 while there is no connection */
    bool announced;
} Waiter;

static void append_command(GString *text, pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid), *words = NULL;
    gsize length;
    if (!g_file_get_contents(path, &words, &length, NULL) || length == 0)
        return;
    for (gsize i = 0; i + 1 < length; i++)
        if (!words[i])
            words[i] = ' ';
    g_string_append_printf(text, ", `%.200s`", words);
}

static char *describe_holder(int connection)
{
    struct ucred holder;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &holder, &(socklen_t){sizeof holder}) < 0)
        return g_strdup("");
    const struct passwd *account = getpwuid(holder.uid);
    g_autofree char *user = account ? g_strdup(account->pw_name) : g_strdup_printf("%u", holder.uid);
    g_autoptr(GString) text = g_string_new(NULL);
    if (holder.pid) {
        g_string_printf(text, " (process %d, user %s", holder.pid, user);
        append_command(text, holder.pid);
    } else {
        g_string_printf(text, " (in another PID namespace, user %s", user);
    }
    return text_printable(g_string_append_c(text, ')')->str);
}

static void hang_up(Waiter *waiter)
{
    if (waiter->to_holder >= 0)
        close(waiter->to_holder);
    waiter->to_holder = -1;
}

/* Names each holder once. */
static void announce(Waiter *waiter)
{
    if (waiter->to_holder >= 0 && poll(&(struct pollfd){.fd = waiter->to_holder}, 1, 0) == 0)
        return;
    hang_up(waiter);
    waiter->to_holder = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(waiter->to_holder, (struct sockaddr *)&waiter->name, sizeof waiter->name) < 0)
        hang_up(waiter);
    if (waiter->to_holder < 0 && waiter->announced)
        return;
    g_autofree char *who = describe_holder(waiter->to_holder);
    fprintf(stderr, "Another rackwake run is installing over %s%s. Waiting for it to end.\n",
            waiter->interface, who);
    waiter->announced = true;
}

static bool await_name(Waiter *waiter, int turn, GError **error)
{
    sigset_t stop;
    sigemptyset(&stop);
    for (const int *number = (int[]){SIGINT, SIGTERM, SIGHUP, 0}; *number; number++)
        sigaddset(&stop, *number);
    while (bind(turn, (struct sockaddr *)&waiter->name, sizeof waiter->name) < 0) {
        if (errno != EADDRINUSE)
            return fail(error, ERR_SYSTEM, "cannot install over %s: %s", waiter->interface,
                        g_strerror(errno));
        announce(waiter);
        if (sigtimedwait(&stop, NULL, &(struct timespec){.tv_nsec = LOOK_NANOSECONDS}) > 0)
            return fail(error, ERR_CANCELLED, "interrupted while waiting for %s; nothing was changed",
                        waiter->interface);
    }
    listen(turn, SOMAXCONN);
    return true;
}

int interface_lock_take(const char *interface, GError **error)
{
    Waiter waiter = {.interface = interface, .name.sun_family = AF_UNIX, .to_holder = -1};
    g_snprintf(waiter.name.sun_path + 1, sizeof waiter.name.sun_path - 1, "rackwake-netboot-%s", interface);
    int turn = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (turn < 0) {
        g_set_error(error, RW_ERROR, ERR_SYSTEM, "cannot install over %s: %s", interface, g_strerror(errno));
        return -1;
    }
    bool taken = await_name(&waiter, turn, error);
    hang_up(&waiter);
    if (!taken)
        close(turn);
    return taken ? turn : -1;
}
