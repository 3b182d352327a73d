#include "base/signals.h"

#include <signal.h>

static sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    return signals;
}

void signals_hold(bool hold)
{
    sigset_t signals = stop_signals();
    pthread_sigmask(hold ? SIG_BLOCK : SIG_UNBLOCK, &signals, NULL);
}

bool signals_await(double seconds)
{
    sigset_t signals = stop_signals();
    time_t whole = (time_t)seconds;
    return sigtimedwait(&signals, NULL, &(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}) >
           0;
}
