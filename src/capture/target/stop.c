#include "capture/target/stop.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/signalfd.h>
#include <time.h>

#include "base/file.h"
#include "base/parallel.h"

/* No signal tells of the end of a process that is not our child. */
#define TARGET_CHECK_NS (20 * NS_PER_MS)
#define WORKLOAD_PATIENCE_NS (3 * NS_PER_SECOND)

static atomic_bool signal_came;

bool stop_signal_came(void)
{
    return signal_came;
}

void stop_watch(struct stop *stop, struct workload *workload, const struct target *target)
{
    stop->workload = workload && workload->pid ? workload : NULL;
    stop->target = target;
    stop->done = false;
}

struct error *stop_init(struct stop *stop, struct workload *workload, const struct target *target)
{
    *stop = (struct stop){0};
    stop_watch(stop, workload, target);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGUSR2);
    /* Under nohup, a hang-up must not end the capture. */
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) || hang_up.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    stop->fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (stop->fd < 0)
        return error_system(errno, "cannot wait for signals");
    pthread_sigmask(SIG_BLOCK, &signals, &stop->previous_mask);
    stop->active = true;
    return NULL;
}

static void take_signals(struct stop *stop)
{
    struct signalfd_siginfo news;
    while (read(stop->fd, &news, sizeof news) == sizeof news) {
        if (news.ssi_signo == SIGUSR2) {
            stop->requested = true;
        } else if (news.ssi_signo != SIGCHLD && !stop->signal_count++) {
            stop->signal = (int)news.ssi_signo;
            signal_came = true;
            /* The kernel sends a hang-up to the session's leader alone. */
            stop->from_terminal = news.ssi_code == SI_KERNEL && news.ssi_signo == SIGINT;
        }
    }
}

bool stop_check(struct stop *stop)
{
    take_signals(stop);
    if (stop->signal || (stop->workload && workload_reap(stop->workload, false)) ||
        (stop->target && target_has_ended(stop->target)))
        stop->done = true;
    return stop->done;
}

static void wait_for_signal(const struct stop *stop, uint64_t timeout_ns)
{
    struct timespec timeout = {.tv_sec = (time_t)(timeout_ns / NS_PER_SECOND),
                               .tv_nsec = (long)(timeout_ns % NS_PER_SECOND)};
    ppoll(&(struct pollfd){.fd = stop->fd, .events = POLLIN}, 1, &timeout, NULL);
}

bool stop_wait(struct stop *stop, uint64_t timeout_ns)
{
    const struct target *target = stop->target;
    bool attached = target && !target->system_wide && !target->is_workload;
    uint64_t start = monotonic_ns();
    bool was_requested = stop->requested;
    while (!stop_check(stop) && stop->requested == was_requested) {
        uint64_t passed = monotonic_ns() - start;
        if (passed >= timeout_ns)
            break;
        wait_for_signal(stop, MIN(timeout_ns - passed, attached ? TARGET_CHECK_NS : timeout_ns));
    }
    return stop->done;
}

int stop_finish_workload(struct stop *stop)
{
    struct workload *workload = stop->workload;
    if (!workload || !workload->released)
        return 0;
    if (workload_reap(workload, false))
        return workload->status;
    int signal = stop->signal ? stop->signal : SIGTERM;
    if (!stop->from_terminal || getpgid(workload->pid) != getpgrp())
        kill(workload->pid, signal);

    take_signals(stop);
    unsigned signals_before = stop->signal_count;
    uint64_t start = monotonic_ns();
    while (!workload_reap(workload, false)) {
        uint64_t passed = monotonic_ns() - start;
        if (passed >= WORKLOAD_PATIENCE_NS || stop->signal_count > signals_before)
            return 128 + signal;
        wait_for_signal(stop, WORKLOAD_PATIENCE_NS - passed);
        take_signals(stop);
    }
    /* A workload that only set the duration, and outlived the target, has not failed. */
    bool ended_by_us = !stop->signal && workload->status == 128 + SIGTERM;
    return ended_by_us ? 0 : workload->status;
}

void stop_deinit(struct stop *stop)
{
    if (!stop->active)
        return;
    take_signals(stop);
    closep(&stop->fd);
    pthread_sigmask(SIG_SETMASK, &stop->previous_mask, NULL);
    stop->active = false;
}
