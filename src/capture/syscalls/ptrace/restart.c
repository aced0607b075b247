#include "capture/syscalls/ptrace/restart.h"

#include <errno.h>
#include <sys/ptrace.h>

#include "base/parallel.h"
#include "capture/syscalls/ptrace/waiting_calls.h"

#define ERESTARTNOHAND 514
/* Another thread may take the signal that woke this one, but a call that fails time after time
 * without any has an EINTR of its own, as from a sandbox. */
#define MOST_UNEXPLAINED 64

bool restart_on_entry(struct restart *restart, struct stop_place place, int64_t number,
                      const uint64_t *arguments)
{
    bool is_again = (restart->phase == RESTART_ARRANGED || restart->phase == RESTART_RUNNING) &&
                    number == restart->call.number && place.stack_pointer == restart->stack_pointer;
    if (is_again)
        restart->phase = RESTART_RUNNING;
    else
        *restart = (struct restart){.began = monotonic_ns(), .call.arguments = {arguments[0]}};
    return is_again;
}

static void set_deadline(struct restart *restart, struct stop_place place,
                         const struct waiting_call *waiting)
{
    struct call_timeout timeout =
        waiting_call_timeout(waiting, place.tid, place.arch, restart->call.arguments);
    restart->deadline = timeout.ns ? (restart->began ?: monotonic_ns()) + timeout.ns : 0;
    restart->timeout_result = timeout.result;
}

/* False if the thread is not about to see an EINTR that can be hidden. */
static bool arrange(struct restart *restart, struct stop_place place)
{
    struct returning_call *call = &restart->call;
    if (!registers_read_call(place.tid, place.arch, call) || call->result != -EINTR)
        return false;
    const struct waiting_call *waiting = waiting_call_find(place.arch, call->number);
    if (!waiting)
        return false;
    if (restart->phase == RESTART_NONE)
        set_deadline(restart, place, waiting);
    restart->phase = RESTART_ARRANGED;
    restart->stack_pointer = place.stack_pointer;
    registers_set_result(place.tid, -ERESTARTNOHAND);
    return true;
}

static bool is_due(const struct restart *restart, uint64_t now)
{
    return restart->phase == RESTART_RUNNING && restart->deadline && restart->deadline <= now;
}

int64_t restart_on_exit(struct restart *restart, struct stop_place place, int64_t result)
{
    if (result != -EINTR) {
        *restart = (struct restart){0};
    } else if (is_due(restart, monotonic_ns())) {
        result = restart->timeout_result;
        registers_set_result(place.tid, result);
        *restart = (struct restart){0};
    } else if (restart->unexplained++ < MOST_UNEXPLAINED && arrange(restart, place)) {
        /* The kernel acts on that result only if it has a signal or a stop to handle. */
        ptrace(PTRACE_INTERRUPT, place.tid, NULL, NULL);
    } else {
        *restart = (struct restart){.phase = RESTART_DECLINED};
    }
    return result;
}

void restart_on_wake(struct restart *restart, struct stop_place place, bool by_signal)
{
    if (by_signal)
        restart->unexplained = 0;
    if (restart->phase == RESTART_NONE)
        arrange(restart, place);
}

void restart_on_job_stop(struct restart *restart, pid_t tid)
{
    if (restart->phase == RESTART_ARRANGED)
        registers_set_result(tid, -EINTR);
    *restart = (struct restart){.phase = RESTART_DECLINED};
}

uint64_t restart_enforce_deadline(const struct restart *restart, pid_t tid, uint64_t now)
{
    if (is_due(restart, now))
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    return restart->phase == RESTART_RUNNING && restart->deadline > now ? restart->deadline
                                                                        : UINT64_MAX;
}
