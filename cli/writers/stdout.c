#include "cli/writers/stdout.h"

#include "cli/writers/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* stdio forgets why a write failed, and has no error left to give once it has dropped the buffer. */
typedef struct {
    int trouble; /* the errno of the first failure */
} Sink;

static Sink the_sink; /* there is one, as there is one stdout */

static void note_trouble(Sink *sink, int trouble)
{
    sink->trouble = trouble;
    if (trouble != EPIPE)
        say(stderr, "rackwake: cannot write the result: %s", g_strerror(trouble));
}

/* Nothing is written after a failure, so that the output has no hole in its middle. */
static ssize_t write_out(void *data, const char *bytes, size_t length)
{
    Sink *sink = data;
    for (size_t done = 0; done < length && !sink->trouble;) {
        ssize_t wrote = write(STDOUT_FILENO, bytes + done, length - done);
        if (wrote >= 0)
            done += wrote;
        else if (errno != EINTR)
            note_trouble(sink, errno);
    }
    return (ssize_t)length;
}

static void finish(int status, void *data)
{
    Sink *sink = data;
    fflush(stdout);
    /* A network filesystem may tell of a full disk only now. */
    if (close(STDOUT_FILENO) < 0 && !sink->trouble)
        note_trouble(sink, errno);
    if (status == EXIT_FINE && sink->trouble && sink->trouble != EPIPE)
        _exit(EXIT_NOT_FINE);
}

/* The next file to be opened would take a closed descriptor's number, and get what is meant for that. */
static void hold_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDERR_FILENO ? O_WRONLY : O_RDONLY);
}

void stdout_guard(void)
{
    hold_descriptors();
    Sink *sink = &the_sink;
    stdout = fopencookie(sink, "w", (cookie_io_functions_t){.write = write_out});
    setvbuf(stdout, NULL, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, BUFSIZ);
    on_exit(finish, sink);
}

void stdout_abandon(const char *reason)
{
    say(stderr, "rackwake: %s", reason);
    the_sink.trouble = ECANCELED;
}
