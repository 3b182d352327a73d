#include "base/signals.h"

#include <signal.h>

static volatile sig_atomic_t asked_to_stop;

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

static void take(int number)
{
    if (asked_to_stop) {
        signal(number, SIG_DFL);
        raise(number);
    }
    asked_to_stop = true;
}

void signals_spare_first(void)
{
    struct sigaction action = {.sa_handler = take, .sa_mask = stop_signals(), .sa_flags = SA_RESTART};
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&action.sa_mask, number) == 1)
            sigaction(number, &action, NULL);
}

bool signals_await(double seconds)
{
    sigset_t signals = stop_signals();
    time_t whole = (time_t)seconds;
    struct timespec limit = {whole, (long)((seconds - (double)whole) * 1e9)};
    if (!asked_to_stop && sigtimedwait(&signals, NULL, &limit) > 0)
        asked_to_stop = true;
    return asked_to_stop;
}
