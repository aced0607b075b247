#include "session/signals.h"

#include <errno.h>
#include <sys/signalfd.h>

#include "base/file.h"
#include "base/parallel.h"
#include "host/threads.h"

/* A supervisor may signal the processes of a service one by one, and timeout(1) signals its child
 * and then the group. What comes within this time is one signal. */
#define GRACE (50 * NS_PER_MS)
#define DOUBLE_INTERRUPT NS_PER_SECOND

static bool is_ignored(int number)
{
    struct sigaction action;
    return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

static void choose_signals(sigset_t *set)
{
    static const int fatal[] = {SIGINT,  SIGTERM,   SIGQUIT, SIGUSR1, SIGUSR2,
                                SIGALRM, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR};
    sigemptyset(set);
    sigaddset(set, SIGCHLD);
    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
        sigaddset(set, fatal[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(set, number);
    /* Under nohup, a hang-up must not end the capture. */
    if (!is_ignored(SIGHUP))
        sigaddset(set, SIGHUP);
}

struct error *signals_init(struct signals *signals, bool keeps_usr2)
{
    sigset_t set;
    choose_signals(&set);
    *signals = (struct signals){.fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC),
                                .keeps_usr2 = keeps_usr2};
    if (signals->fd < 0)
        return error_system(errno, "cannot wait for signals");
    pthread_sigmask(SIG_BLOCK, &set, &signals->previous_mask);
    signals->active = true;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* While SIGCHLD is ignored the kernel throws exit statuses away. */
    signal(SIGCHLD, SIG_DFL);
    return NULL;
}

struct error *signals_expect_command(struct signals *signals)
{
    return signals->witness.pid ? NULL : witness_start(&signals->witness);
}

static bool is_held(const struct signals *signals, int number)
{
    vector_for_each (held, &signals->held) {
        if (held->number == number)
            return true;
    }
    return false;
}

static void note_arrival(struct signals *signals, int number, uint64_t now)
{
    if (number == SIGUSR2 && signals->keeps_usr2) {
        signals->switch_requested = true;
        return;
    }
    if (number == SIGCHLD || is_held(signals, number))
        return;
    vector_push(&signals->held, (struct held_signal){.number = number, .arrived = now});
    if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
        signals->ending = number;
    if (number == SIGINT) {
        signals->impatient |=
            signals->last_interrupt && now - signals->last_interrupt < DOUBLE_INTERRUPT;
        signals->last_interrupt = now;
    }
}

static void pass_on(struct signals *signals, struct held_signal held, pid_t command, uint64_t now)
{
    /* The witness's answer also covers a signal that we have yet to read. */
    uint64_t *sent_to_group = &signals->sent_to_group[held.number];
    if (witness_saw(&signals->witness, held.number))
        *sent_to_group = now;
    if (*sent_to_group + GRACE > held.arrived && getpgid(command) == getpgrp())
        return;
    kill(command, held.number);
    /* A shell starts a background job with SIGINT ignored. One sent to stint is then for stint. */
    signals->impatient |=
        held.number == SIGINT && is_ignored(SIGINT) && thread_ignores_signal(command, SIGINT);
}

uint64_t signals_take(struct signals *signals, pid_t command)
{
    struct signalfd_siginfo news;
    while (read(signals->fd, &news, sizeof news) == sizeof news)
        note_arrival(signals, (int)news.ssi_signo, monotonic_ns());
    while (command && signals->held.count) {
        struct held_signal first = signals->held.items[0];
        uint64_t now = monotonic_ns();
        if (now < first.arrived + GRACE)
            return first.arrived + GRACE;
        memmove(signals->held.items, signals->held.items + 1, --signals->held.count * sizeof first);
        pass_on(signals, first, command, now);
    }
    signals->held.count = 0;
    return UINT64_MAX;
}

void signals_deinit(struct signals *signals)
{
    if (!signals->active)
        return;
    witness_deinit(&signals->witness);
    signals_take(signals, 0);
    closep(&signals->fd);
    vector_deinit(&signals->held);
    pthread_sigmask(SIG_SETMASK, &signals->previous_mask, NULL);
    signals->active = false;
}
