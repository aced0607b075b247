#include "capture/syscalls/ptrace/stops.h"

#include <sys/wait.h>
#include <unistd.h>

#include "capture/syscalls/ptrace/audit_arch.h"
#include "capture/syscalls/ptrace/privilege.h"
#include "capture/syscalls/ptrace/seccomp_filter.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

static bool needs_call_stops(const struct syscall_tracer *tracer, const struct tracee *tracee)
{
    if (tracer->held || tracee->restart.phase != RESTART_NONE)
        return true;
    return !tracee->muted && (!tracer->filtered || tracee->phase != TRACEE_OUTSIDE);
}

static void resume(struct syscall_tracer *tracer, struct tracee *tracee, int signal)
{
    pid_t tid = tracee->thread.tid;
    bool stops_at_calls = needs_call_stops(tracer, tracee);
    if (!stops_at_calls)
        tracee->restart.began = 0;
    if (!tracee_is_leaving(tracer, tracee))
        ptrace_request(stops_at_calls ? PTRACE_SYSCALL : PTRACE_CONT, tid, (uintptr_t)signal);
    else if (!ptrace_request(PTRACE_DETACH, tid, (uintptr_t)signal))
        tracees_remove(tracer, tracee);
}

static struct __ptrace_syscall_info read_stop(pid_t tid)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    return info;
}

static enum arch arch_of(const struct __ptrace_syscall_info *info)
{
    return info->arch == AUDIT_ARCH_COMPAT ? syscall_compat_arch(ARCH_NATIVE) : ARCH_NATIVE;
}

static struct stop_place place_of(pid_t tid, const struct __ptrace_syscall_info *info)
{
    return (struct stop_place){
        .tid = tid, .arch = arch_of(info), .stack_pointer = info->stack_pointer};
}

/* The program matters more than its trace. */
static void let_go(struct syscall_tracer *tracer, struct tracee *tracee, const char *program)
{
    warnings_add(tracer->setup.warnings, "privileged",
                 "%s is not traced, nor is what it starts, because ptrace would take away its "
                 "set-uid, set-gid or file capabilities; trace it as root",
                 program);
    tracee_end(tracee, false);
    ptrace_request(PTRACE_DETACH, tracee->thread.tid, 0);
    tracees_remove(tracer, tracee);
    tracer->has_let_go = true;
    tracer->held = false;
}

static void on_entry(struct syscall_tracer *tracer, struct tracee *tracee, struct stop_place place,
                     int64_t number, const uint64_t *arguments)
{
    if (restart_on_entry(&tracee->restart, place, number, arguments)) {
        tracee_continue_call(tracee);
        if (tracee->restart.deadline)
            tracer->next_deadline = MIN(tracer->next_deadline, tracee->restart.deadline);
    }
    if (tracer->held)
        tracee_note_first_exec(tracee, place.arch, number, arguments);
    else if (tracee->phase != TRACEE_INSIDE)
        tracee_enter(tracee, place.arch, number, arguments);
    AUTO_FREE char *program = tracer->setup.options->seccomp_filter
                                  ? NULL
                                  : privilege_at_stake(place.tid, place.arch, number, arguments);
    if (program) {
        let_go(tracer, tracee, program);
    } else if (tracee_is_leaving(tracer, tracee)) {
        /* Detaching here would interrupt the call, with nobody left to restart it. */
        ptrace_request(PTRACE_INTERRUPT, place.tid, 0);
        ptrace_request(PTRACE_SYSCALL, place.tid, 0);
    } else {
        resume(tracer, tracee, 0);
    }
}

static void on_call(struct syscall_tracer *tracer, struct tracee *tracee)
{
    uint64_t now = monotonic_ns();
    struct __ptrace_syscall_info info = read_stop(tracee->thread.tid);
    struct stop_place place = place_of(tracee->thread.tid, &info);
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        on_entry(tracer, tracee, place, (int32_t)info.entry.nr, info.entry.args);
    } else if (info.op == PTRACE_SYSCALL_INFO_SECCOMP) {
        on_entry(tracer, tracee, place, (int32_t)info.seccomp.nr, info.seccomp.args);
    } else {
        if (info.op == PTRACE_SYSCALL_INFO_EXIT)
            tracee_exit(tracee, restart_on_exit(&tracee->restart, place, info.exit.rval), now);
        resume(tracer, tracee, 0);
    }
}

/* `signal` is 0 if it was we who woke it. */
static void on_wake(struct syscall_tracer *tracer, struct tracee *tracee, int signal)
{
    struct __ptrace_syscall_info info = read_stop(tracee->thread.tid);
    restart_on_wake(&tracee->restart, place_of(tracee->thread.tid, &info), signal);
    siginfo_t details;
    if (signal && tracer->setup.sink->signal &&
        !ptrace_request(PTRACE_GETSIGINFO, tracee->thread.tid, (uintptr_t)&details))
        tracee_take_signal(tracee, &details, true);
    resume(tracer, tracee, signal);
}

/* A stop by job control lasts until SIGCONT, as it would without us. */
static void on_job_stop(struct syscall_tracer *tracer, struct tracee *tracee)
{
    restart_on_job_stop(&tracee->restart, tracee->thread.tid);
    if (tracee_is_leaving(tracer, tracee))
        resume(tracer, tracee, 0);
    else
        ptrace_request(PTRACE_LISTEN, tracee->thread.tid, 0);
}

static void on_stop(struct syscall_tracer *tracer, struct tracee *tracee, int status);

static void claim(struct syscall_tracer *tracer, struct tracee *tracee)
{
    if (tracee->unclaimed) {
        tracee->unclaimed = false;
        tracer->unclaimed--;
        on_stop(tracer, tracee, tracee->first_status);
    }
}

/* Serving one may remove it from the table. */
void stops_claim_all(struct syscall_tracer *tracer)
{
    for (size_t i = tracer->tracees.count; tracer->unclaimed && i--;)
        claim(tracer, tracer->tracees.items[i].pointer);
}

/* A new task does not stop at the end of the call that made it, so its half is made up here. */
static void on_fork(struct syscall_tracer *tracer, const struct tracee *parent)
{
    unsigned long tid = 0;
    if (ptrace_request(PTRACE_GETEVENTMSG, parent->thread.tid, (uintptr_t)&tid))
        return;
    struct tracee *child = tracees_find(tracer, (pid_t)tid);
    /* One that was let go early may have ended or been detached since. */
    siginfo_t news;
    if (!child && waitid(P_PID, (id_t)tid, &news, WEXITED | WNOHANG | WNOWAIT | __WALL))
        return;
    child = child ? child : tracees_add(tracer, (pid_t)tid);
    if (parent->phase == TRACEE_INSIDE) {
        struct tracee half = {
            .setup = child->setup, .thread = child->thread, .muted = child->muted};
        tracee_assume_call(&half, parent->call.arch, parent->call.number);
        tracee_exit(&half, 0, 0);
    }
    claim(tracer, child);
}

/* A thread that execs takes its leader's tid, and the leader vanishes. */
static struct tracee *take_over_leader(struct syscall_tracer *tracer, struct tracee *leader)
{
    pid_t pid = leader->thread.tid;
    unsigned long former = 0;
    ptrace_request(PTRACE_GETEVENTMSG, pid, (uintptr_t)&former);
    struct tracee *thread = tracees_find(tracer, (pid_t)former);
    if (!thread || thread == leader)
        return leader;
    tracee_end(leader, true);
    tracees_remove(tracer, leader);
    table_remove(&tracer->tracees, &(uint64_t){former});
    thread->thread.tid = pid;
    return u64_table_get(&tracer->tracees, (uint64_t)pid)->pointer = thread;
}

/* The trace begins inside the workload's execve, as it does with perf events. */
static void on_first_exec(struct syscall_tracer *tracer, struct tracee *tracee)
{
    pid_t pid = tracee->thread.tid;
    struct __ptrace_syscall_info info = read_stop(pid);
    tracer->held = tracee->muted = false;
    tracer->filtered = seccomp_filter_count(pid) > seccomp_filter_count(getpid());
    if (tracer->filtered)
        ptrace_request(PTRACE_SETOPTIONS, pid, tracer->options | PTRACE_O_EXITKILL);
    else if (tracer->setup.options->seccomp_filter)
        warnings_add(tracer->setup.warnings, "no_filter",
                     "the kernel refused the filter of --seccomp-bpf, as it does in some "
                     "sandboxes, so every call stopped the program");
    tracee_begin(tracee);
    tracee_assume_first_exec(tracee, arch_of(&info));
}

static void on_exec(struct syscall_tracer *tracer, struct tracee *tracee)
{
    if (tracer->held)
        on_first_exec(tracer, tracee);
    AUTO_FREE char *program = privilege_denied(tracee->thread.tid, tracer->filtered);
    if (program)
        warnings_add(
            tracer->setup.warnings, "privileged",
            "%s ran without its set-uid, set-gid or file capabilities, because it was traced; %s",
            program, tracer->filtered ? "leave out --seccomp-bpf" : "trace it as root");
}

/* SIGKILL is the one signal for which no thread stops. */
static void on_end(struct syscall_tracer *tracer, struct tracee *tracee, int status)
{
    if (tracer->setup.sink->signal && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL &&
        tracee->thread.tid == tracee->thread.pid)
        tracee_take_signal(tracee, &(siginfo_t){.si_signo = SIGKILL}, false);
    tracee_end(tracee, true);
}

static void on_event(struct syscall_tracer *tracer, struct tracee *tracee, int event)
{
    if (event == PTRACE_EVENT_EXEC) {
        tracee = take_over_leader(tracer, tracee);
        on_exec(tracer, tracee);
    } else if (event == PTRACE_EVENT_EXIT) {
        unsigned long status = 0;
        ptrace_request(PTRACE_GETEVENTMSG, tracee->thread.tid, (uintptr_t)&status);
        on_end(tracer, tracee, (int)status);
    } else {
        on_fork(tracer, tracee);
    }
    resume(tracer, tracee, 0);
}

static void on_stop(struct syscall_tracer *tracer, struct tracee *tracee, int status)
{
    int signal = WSTOPSIG(status), event = status >> 16;
    if (signal == SYSCALL_STOP || event == PTRACE_EVENT_SECCOMP)
        on_call(tracer, tracee);
    else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
        on_job_stop(tracer, tracee);
    else if (!event || event == PTRACE_EVENT_STOP)
        on_wake(tracer, tracee, event ? 0 : signal);
    else
        on_event(tracer, tracee, event);
}

static void on_death(struct syscall_tracer *tracer, pid_t tid, int status)
{
    struct workload *workload = tracer->setup.workload;
    struct tracee *tracee = tracees_find(tracer, tid);
    if (tid == workload->pid)
        workload_note_end(workload, status);
    if (tracee) {
        on_end(tracer, tracee, status);
        tracees_remove(tracer, tracee);
    }
    if (WIFSIGNALED(status))
        stops_claim_all(tracer);
}

bool stops_serve_one(struct syscall_tracer *tracer, int flags)
{
    int status;
    pid_t tid = waitpid(-1, &status, __WALL | flags);
    if (tid <= 0)
        return false;
    struct tracee *tracee = tracees_find(tracer, tid);
    if (!WIFSTOPPED(status)) {
        on_death(tracer, tid, status);
    } else if (tracee) {
        on_stop(tracer, tracee, status);
    } else if (tracer->detaching || status >> 16 != PTRACE_EVENT_STOP) {
        on_stop(tracer, tracees_add(tracer, tid), status);
    } else {
        tracee = tracees_add(tracer, tid);
        tracee->unclaimed = true;
        tracee->first_status = status;
        tracer->unclaimed++;
    }
    return true;
}

static void enforce_deadlines(struct syscall_tracer *tracer, uint64_t now)
{
    tracer->next_deadline = UINT64_MAX;
    vector_for_each (entry, &tracer->tracees) {
        const struct tracee *tracee = entry->pointer;
        uint64_t due = restart_enforce_deadline(&tracee->restart, tracee->thread.tid, now);
        tracer->next_deadline = MIN(tracer->next_deadline, due);
    }
}

static bool expects_news(const struct syscall_tracer *tracer)
{
    return tracer->tracees.count || (tracer->has_let_go && !tracer->finished);
}

void stops_serve_briefly(struct syscall_tracer *tracer, uint64_t end)
{
    const struct workload *workload = tracer->setup.workload;
    bool was_reaped = workload->reaped, may_have_news = true;
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    for (uint64_t now;
         (now = monotonic_ns()) < end && workload->reaped == was_reaped && expects_news(tracer);) {
        if (now >= tracer->next_deadline)
            enforce_deadlines(tracer, now);
        if (may_have_news && stops_serve_one(tracer, WNOHANG)) {
            /* The news of several threads may come with one signal. */
            may_have_news = tracer->tracees.count > 1;
            continue;
        }
        may_have_news = true;
        uint64_t wait = MIN(end, tracer->next_deadline) - now;
        if (sigtimedwait(&child_signal, NULL, &(struct timespec){0, (long)wait}) < 0 &&
            wait > STOPS_POLL_NS / 2)
            stops_claim_all(tracer);
    }
}

void stops_serve_until_gone(struct syscall_tracer *tracer, uint64_t timeout_ns)
{
    for (uint64_t now, end = monotonic_ns() + timeout_ns;
         tracer->tracees.count && (now = monotonic_ns()) < end;)
        stops_serve_briefly(tracer, MIN(end, now + STOPS_POLL_NS));
}
