/* A signal that a process ignores is sent all the same while its leader is traced, and may wake a
 * thread that is not. So leaders are attached last and detached first. */
#include "capture/syscalls/ptrace/attach.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/syscalls/ptrace/stops.h"
#include "host/threads.h"

#define DETACH_PATIENCE_NS NS_PER_SECOND

/* The signal does nothing but stop a traced thread, so the child exits even if we have died. */
static _Noreturn void stop_for_parent(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGURG);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    if (!ptrace_request(PTRACE_TRACEME, 0, 0))
        raise(SIGURG);
    _exit(EXIT_SUCCESS);
}

/* Where the child cannot be traced at all, attaching to the target will say why. */
struct error *ptrace_check_kernel(void)
{
    pid_t child = fork();
    if (!child)
        stop_for_parent();
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFSTOPPED(status))
        return NULL;
    struct __ptrace_syscall_info info;
    bool is_missing = ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof info, &info) < 0;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return is_missing ? error_create("this kernel's ptrace does not describe system calls "
                                     "(PTRACE_GET_SYSCALL_INFO); use Linux 5.3 or later, or run as "
                                     "root with --capture=rings")
                      : NULL;
}

/* Sets `*added` if the thread is new to us. */
static struct error *seize(struct syscall_tracer *tracer, pid_t tid, bool *added)
{
    if (tracees_find(tracer, tid))
        return NULL;
    struct syscall_event blocked;
    bool is_blocked = !tracer->held && thread_read_blocked_call(tid, &blocked);
    if (ptrace_request(PTRACE_SEIZE, tid, tracer->options)) {
        int cause = errno;
        /* A thread that a tracee has just started is ours already. */
        if (thread_has_ended(tid, false) || !ptrace_request(PTRACE_INTERRUPT, tid, 0))
            return NULL;
        return error_advise(error_system(cause, "cannot trace thread %d with ptrace", tid),
                            "run as root, or check that it is your own, that nothing else traces "
                            "it, and that kernel.yama.ptrace_scope allows it");
    }
    struct tracee *tracee = tracees_add(tracer, tid);
    *added = true;
    tracee->muted |= tracer->held;
    if (!tracer->held)
        tracee_begin(tracee);
    if (is_blocked)
        tracee_find_in_call(tracee, &blocked);
    if (tracee->phase == TRACEE_INSIDE)
        tracee->phase = TRACEE_FOUND;
    ptrace_request(PTRACE_INTERRUPT, tid, 0);
    return NULL;
}

struct error *ptrace_attach(struct syscall_tracer *tracer)
{
    const struct target *target = tracer->setup.target;
    bool added = true;
    if (target->is_workload)
        return seize(tracer, tracer->setup.workload->pid, &added);
    while (added) {
        AUTO_VECTOR target_thread_list threads = {0};
        target_list_threads(target, &threads);
        added = false;
        for (size_t i = threads.count; i--;)
            TRY(seize(tracer, threads.items[i].tid, &added));
        added &= !target->options->no_inherit;
    }
    return NULL;
}

static bool any_is_leaving(const struct syscall_tracer *tracer)
{
    vector_for_each (entry, &tracer->tracees) {
        if (tracee_is_leaving(tracer, entry->pointer))
            return true;
    }
    return false;
}

static void detach_some(struct syscall_tracer *tracer, enum detaching which)
{
    tracer->detaching = which;
    for (size_t i = tracer->tracees.count; i--;) {
        struct tracee *tracee = tracer->tracees.items[i].pointer;
        /* A leader that has exited before its threads never stops again. */
        if (tracee_is_leaving(tracer, tracee) &&
            (ptrace_request(PTRACE_INTERRUPT, tracee->thread.tid, 0) ||
             thread_has_ended(tracee->thread.tid, false)))
            tracees_remove(tracer, tracee);
    }
    /* One that is in an unbreakable sleep is let go by the kernel when we exit. */
    for (uint64_t now, end = monotonic_ns() + DETACH_PATIENCE_NS;
         any_is_leaving(tracer) && (now = monotonic_ns()) < end;)
        stops_serve_briefly(tracer, now + NS_PER_MS);
}

void ptrace_detach(struct syscall_tracer *tracer)
{
    detach_some(tracer, DETACHING_LEADERS);
    detach_some(tracer, DETACHING_ALL);
    tracer->setup.workload->is_ptraced = false;
}
