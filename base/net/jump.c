/* One `ssh`, the master, logs in at the jump host and listens on a socket in a private directory. Each tunnel
 * is an `ssh -W` that asks the master for a channel. So a silent host holds up nobody else.
 *
 * The first tunnel starts the master, and the next tunnel after its death starts another. A login that failed
 * is tried again after a growing pause. One that was refused is not, because that could lock the user out.
 * The tunnels then borrow the user's own master if there is one, as there is where a login needs a second
 * factor.
 *
 * When the jump host refuses a channel, a tunnel learns only that. The reason is in the master's log, and
 * only at the level DEBUG1 does the log say which address it was for. Without a reason, nothing is known.
 *
 * Workers call in from many threads. The mutex guards all that changes in a Jump, and is not held while they
 * wait. A master dies with the worker that started it, and workers live as long as the process. */
#include "base/net/jump.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/regex.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Not under $TMPDIR, which may be too long for a socket's path, or hold a % that OpenSSH would expand. */
#define DIRECTORY "/tmp/rackwake-jump-XXXXXX"
#define PATIENT_LOGINS 3 /* tunnels wait for this many tries, as a busy sshd drops logins at random */
#define LONGEST_PAUSE 60
#define KEPT_LINES 2

/* The jump host has been asked to let us in, or OpenSSH does not trust it. */
#define LOGIN_IS_JUDGED "Authentications that can continue|Permission denied \\(|Host key verification failed"
#define OPEN_FAILED "channel (\\d+): open failed: (.*)"
#define CHANNEL_FREED "channel (\\d+): free: direct-tcpip: listening port \\d+ for (\\S+ port \\d+),"
/* "connect failed" alone is not enough: sshd says that also when it cannot resolve a name or has no socket.
 */
#define NOTHING_THERE                                                                                        \
    "^connect failed: .*(connection refused|no route to host|is unreachable|host is down|timed out)"

typedef enum { MASTER_NONE, MASTER_LOGGING_IN, MASTER_UP, MASTER_REFUSED, MASTER_BORROWED } MasterState;

struct Jump {
    char *destination, *url, *key, *second_key;
    GMutex mutex;
    MasterState state;
    GPid pid;
    char *directory, *socket;
    double started, next_try;
    int failures;  /* of logins in a row */
    char *trouble; /* why the last one failed */

    int log;        /* the master's stderr, a file in memory */
    off_t log_read; /* how far it has been read */
    bool login_is_judged;
    GPtrArray *last_lines;           /* of those meant for people */
    GHashTable *reasons_by_channel;  /* until the log names the channel's address */
    GHashTable *reasons_by_far_port; /* "ADDRESS port PORT" */
};

struct Tunnel {
    Jump *jump;
    char *far_port; /* "ADDRESS port PORT" */
    GPid pid;
    int errors;
};

Jump *jump_new(const char *destination, const char *key)
{
    Jump *jump = g_new(Jump, 1);
    *jump = (Jump){.destination = g_strdup(destination),
                   .url = g_strconcat("ssh://", destination, NULL),
                   .key = g_strdup(key),
                   .log = -1,
                   .last_lines = g_ptr_array_new_null_terminated(0, g_free, TRUE),
                   .reasons_by_channel = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                   .reasons_by_far_port = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    g_mutex_init(&jump->mutex);
    return jump;
}

void jump_add_key(Jump *jump, const char *key)
{
    set_text(jump->key ? &jump->second_key : &jump->key, key);
}

static void stop_master(Jump *jump)
{
    process_stop(jump->pid);
    jump->pid = 0;
    if (jump->directory) {
        unlink(jump->socket);
        rmdir(jump->directory);
    }
    g_clear_pointer(&jump->socket, g_free);
    g_clear_pointer(&jump->directory, g_free);
    if (jump->log >= 0)
        close(jump->log);
    jump->log = -1;
    jump->log_read = 0;
    jump->login_is_judged = false;
    g_ptr_array_set_size(jump->last_lines, 0);
    g_hash_table_remove_all(jump->reasons_by_channel);
    g_hash_table_remove_all(jump->reasons_by_far_port);
    jump->state = MASTER_NONE;
}

void jump_free(Jump *jump)
{
    if (!jump)
        return;
    stop_master(jump);
    g_free(jump->destination);
    g_free(jump->url);
    g_free(jump->key);
    g_free(jump->second_key);
    g_free(jump->trouble);
    g_ptr_array_unref(jump->last_lines);
    g_hash_table_unref(jump->reasons_by_channel);
    g_hash_table_unref(jump->reasons_by_far_port);
    g_mutex_clear(&jump->mutex);
    g_free(jump);
}

/* The whole match and its groups, or NULL. */
static char **match_groups(const char *pattern, const char *line)
{
    g_autoptr(GRegex) regex = regex_get(pattern, G_REGEX_RAW);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, line, 0, &match) ? g_match_info_fetch_all(match) : NULL;
}

static void read_log_line(Jump *jump, const char *line)
{
    g_auto(GStrv) failed = match_groups(OPEN_FAILED, line);
    g_auto(GStrv) freed = match_groups(CHANNEL_FREED, line);
    if (failed)
        g_hash_table_insert(jump->reasons_by_channel, g_strdup(failed[1]), g_strdup(failed[2]));
    const char *reason = freed ? g_hash_table_lookup(jump->reasons_by_channel, freed[1]) : NULL;
    if (reason) {
        g_hash_table_insert(jump->reasons_by_far_port, g_strdup(freed[2]), g_strdup(reason));
        g_hash_table_remove(jump->reasons_by_channel, freed[1]);
    }
    if (text_matches(line, LOGIN_IS_JUDGED))
        jump->login_is_judged = true;
    if (g_str_has_prefix(line, "Authenticated to "))
        jump->login_is_judged = false;
    if (*line && !g_str_has_prefix(line, "debug"))
        g_ptr_array_add(jump->last_lines, g_strdup(line));
    if (jump->last_lines->len > KEPT_LINES)
        g_ptr_array_remove_index(jump->last_lines, 0);
}

/* Takes in the whole lines that are new, and gives their memory back. */
static void read_log(Jump *jump)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char block[4096];
    ssize_t got;
    while ((got = pread(jump->log, block, sizeof block, jump->log_read + (off_t)text->len)) > 0)
        g_string_append_len(text, block, got);
    char *line = text->str;
    for (char *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        read_log_line(jump, g_strchomp(line));
    }
    jump->log_read += line - text->str;
    if (line > text->str)
        fallocate(jump->log, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, jump->log_read);
}

/* The options override those of the user's that would detach the master, share its socket or take their
 * ports. With the keep-alives, a master whose jump host has vanished ends within a minute. */
static bool start_master(Jump *jump, GError **error)
{
    g_autofree char *directory = g_strdup(DIRECTORY);
    if (!g_mkdtemp(directory))
        return fail(error, ERR_SYSTEM, "cannot make a directory in /tmp: %s", g_strerror(errno));
    jump->socket = g_build_filename(directory, "socket", NULL);
    jump->directory = g_steal_pointer(&directory);
    jump->log = memfd_create("jump", MFD_CLOEXEC);
    if (jump->log < 0 || fcntl(jump->log, F_SETFL, O_APPEND) < 0)
        return fail(error, ERR_SYSTEM, "cannot hold the log of ssh: %s", g_strerror(errno));
    jump->pid = process_start(
        WORDS("ssh", "-N", "-T", "-S", jump->socket, "-oControlMaster=yes", "-oControlPersist=no",
              "-oForkAfterAuthentication=no", "-oBatchMode=yes", "-oClearAllForwardings=yes",
              "-oLogLevel=DEBUG1", "-oServerAliveInterval=15", "-oServerAliveCountMax=3", jump->url,
              jump->key ? "-i" : NULL, jump->key, jump->second_key ? "-i" : NULL, jump->second_key),
        NULL, jump->log, error);
    jump->started = clock_now();
    jump->next_try = jump->started + 1;
    jump->state = MASTER_LOGGING_IN;
    return jump->pid != 0;
}

static bool master_has_ended(Jump *jump)
{
    if (jump->pid && waitpid(jump->pid, NULL, WNOHANG) != 0)
        jump->pid = 0;
    return !jump->pid;
}

static bool user_has_master(const Jump *jump)
{
    g_autofree char *output = NULL;
    return process_run(WORDS("ssh", "-N", "-O", "check", jump->url), &output, NULL);
}

static void note_failed_login(Jump *jump, const char *trouble)
{
    bool refused = jump->login_is_judged;
    set_text(&jump->trouble, trouble);
    stop_master(jump);
    jump->next_try = clock_now() + MIN(1 << MIN(jump->failures, 6), LONGEST_PAUSE);
    jump->failures++;
    if (refused)
        jump->state = user_has_master(jump) ? MASTER_BORROWED : MASTER_REFUSED;
}

/* OpenSSH makes the socket once it has logged in. */
static void follow_login(Jump *jump, double timeout)
{
    bool ended = master_has_ended(jump);
    read_log(jump);
    if (access(jump->socket, F_OK) == 0) {
        jump->state = MASTER_UP;
        jump->failures = 0;
    } else if (ended) {
        g_autofree char *said =
            jump->last_lines->len ? g_strjoinv("\n", (char **)jump->last_lines->pdata) : NULL;
        g_autofree char *brief = text_tail(said ? said : "ssh ended without a word", KEPT_LINES);
        note_failed_login(jump, brief);
    } else if (clock_now() > jump->started + timeout) {
        note_failed_login(jump, "no login in time");
    }
}

/* Moves the master on as far as it goes without waiting. */
static void tend_master(Jump *jump, double timeout)
{
    if (jump->state == MASTER_LOGGING_IN)
        follow_login(jump, timeout);
    if (jump->state == MASTER_UP && (master_has_ended(jump) || access(jump->socket, F_OK) < 0))
        stop_master(jump);
    g_autoptr(GError) error = NULL;
    if (jump->state == MASTER_NONE && clock_now() >= jump->next_try && !start_master(jump, &error))
        note_failed_login(jump, error->message);
    if (jump->state == MASTER_UP)
        read_log(jump);
}

static bool no_way_through(const Jump *jump, ErrorCode code, const char *why, GError **error)
{
    return fail(error, code, "no SSH through the jump host %s: %s", jump->destination, why);
}

/* Sets `socket` to the path of our master's socket, or leaves it NULL if the user's master is borrowed. */
static bool await_master(Jump *jump, double timeout, const gint *cancel, char **socket, GError **error)
{
    for (double began = clock_now();; clock_sleep(clock_backoff(clock_now() - began, 0.01, 0.2))) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&jump->mutex);
        if (cancel && g_atomic_int_get(cancel))
            return fail(error, ERR_CANCELLED, "interrupted");
        tend_master(jump, timeout);
        if (jump->state == MASTER_UP || jump->state == MASTER_BORROWED) {
            *socket = g_strdup(jump->socket);
            return true;
        }
        bool resting = jump->state == MASTER_NONE && jump->failures >= PATIENT_LOGINS;
        if (jump->state == MASTER_REFUSED || resting || clock_now() > began + timeout)
            return fail(error, ERR_SYSTEM, "%s", jump->failures ? jump->trouble : "no login in time");
    }
}

/* The command line of an `ssh` that uses the master, with these words before and after the destination. One
 * that finds no master logs in by itself, and the ProxyCommand makes that fail at once. */
static char **use_master(const Jump *jump, const char *socket, const char *const *options,
                         const char *command)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    if (socket)
        g_strv_builder_add_many(argv, "ssh", "-F", "none", "-S", socket, NULL);
    else
        g_strv_builder_add_many(argv, "ssh", "-oControlMaster=no", "-oForkAfterAuthentication=no",
                                "-oBatchMode=yes", NULL);
    g_strv_builder_addv(argv, (const char **)options);
    g_strv_builder_add_many(argv, "-oProxyCommand=false", jump->url, command, NULL);
    return g_strv_builder_end(argv);
}

char **jump_command(Jump *jump, const char *const *argv, double timeout, GError **error)
{
    g_autofree char *socket = NULL;
    g_autoptr(GError) trouble = NULL;
    if (!await_master(jump, timeout, NULL, &socket, &trouble))
        return fail_null(error, ERR_CONNECT, "no SSH to %s: %s", jump->destination, trouble->message);
    g_autoptr(GString) command = g_string_new(NULL);
    for (; *argv; argv++) {
        g_autofree char *word = g_shell_quote(*argv);
        g_string_append_printf(command, "%s ", word);
    }
    return use_master(jump, socket, WORDS("-T"), command->str);
}

Tunnel *tunnel_open(Jump *jump, const char *address, int port, double timeout, const gint *cancel, int *fd,
                    GError **error)
{
    g_autofree char *socket = NULL, *target = g_strdup_printf("[%s]:%d", address, port);
    g_autoptr(GError) trouble = NULL;
    if (!await_master(jump, timeout, cancel, &socket, &trouble)) {
        no_way_through(jump, trouble->code, trouble->message, error);
        return NULL;
    }
    int ends[2], errors[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_null(error, ERR_SYSTEM, "cannot make a socket: %s", g_strerror(errno));
    *fd = ends[0];
    fcntl(*fd, F_SETFL, O_NONBLOCK);
    if (pipe2(errors, O_CLOEXEC | O_NONBLOCK) < 0) {
        g_set_error(error, RW_ERROR, ERR_SYSTEM, "cannot make a pipe: %s", g_strerror(errno));
        close(ends[1]);
        return NULL;
    }
    g_auto(GStrv) argv = use_master(jump, socket, WORDS("-W", target), NULL);
    GPid pid = process_start_piped((const char *const *)argv, ends[1], errors[1], &trouble);
    close(ends[1]);
    close(errors[1]);
    if (!pid) {
        close(errors[0]);
        no_way_through(jump, ERR_SYSTEM, trouble->message, error);
        return NULL;
    }
    Tunnel tunnel = {.jump = jump,
                     .far_port = g_strdup_printf("%s port %d", address, port),
                     .pid = pid,
                     .errors = errors[0]};
    return g_memdup2(&tunnel, sizeof tunnel);
}

/* The tunnel's socket ends only when both the master and the tunnel's `ssh` have closed it. By then each has
 * said all that it has to say. */
void tunnel_explain(Tunnel *tunnel, GError **error)
{
    Jump *jump = tunnel->jump;
    char said[4096] = "";
    bool silent = read(tunnel->errors, said, sizeof said - 1) <= 0;
    g_autofree char *brief = text_tail(silent ? "no answer in time" : said, KEPT_LINES);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&jump->mutex);
    if (jump->state == MASTER_UP)
        read_log(jump);
    const char *reason = g_hash_table_lookup(jump->reasons_by_far_port, tunnel->far_port);
    if (reason && strstr(said, "open refused by peer"))
        no_way_through(jump, text_matches(reason, NOTHING_THERE) ? ERR_CONNECT : ERR_SYSTEM, reason, error);
    else if (jump->state != MASTER_BORROWED && master_has_ended(jump))
        no_way_through(jump, ERR_SYSTEM, "the connection to it broke", error);
    else
        no_way_through(jump, ERR_SYSTEM, g_strdelimit(brief, "\r", ' '), error);
}

void tunnel_close(Tunnel *tunnel)
{
    if (!tunnel)
        return;
    process_stop(tunnel->pid);
    close(tunnel->errors);
    g_free(tunnel->far_port);
    g_free(tunnel);
}
