/* Traces with ptrace, which needs no privilege: each thread stops at the entry and the exit of
 * each call or, under a seccomp filter, of each chosen call. */
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/parallel.h"
#include "base/table.h"
#include "capture/syscalls/audit_arch.h"
#include "capture/syscalls/seccomp_filter.h"
#include "capture/syscalls/tracee.h"
#include "host/threads.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define POLL_NS (20 * NS_PER_MS)
#define PATIENCE_NS (3 * NS_PER_SECOND)

struct syscall_tracer {
    struct syscall_tracer_setup setup;
    u64_table tracees; /* by tid */
    uint64_t last_identity;
    size_t unclaimed;
    unsigned options;
    bool filtered; /* by seccomp: the chosen calls would fail without us, so we cannot detach */
    bool held;     /* the workload has not reached its exec */
    bool finished, detaching;
};

static long request(enum __ptrace_request what, pid_t tid, uintptr_t data)
{
    return ptrace(what, tid, NULL, (void *)data);
}

static struct tracee *find(const struct syscall_tracer *tracer, pid_t tid)
{
    const struct u64_entry *entry = u64_table_find(&tracer->tracees, (uint64_t)tid);
    return entry ? entry->pointer : NULL;
}

static struct tracee *add(struct syscall_tracer *tracer, pid_t tid)
{
    struct tracee *tracee = tracee_create(&tracer->setup, tid, ++tracer->last_identity);
    tracee->muted |= tracer->finished;
    return u64_table_get(&tracer->tracees, (uint64_t)tid)->pointer = tracee;
}

static void forget(struct syscall_tracer *tracer, struct tracee *tracee)
{
    tracer->unclaimed -= tracee->unclaimed;
    table_remove(&tracer->tracees, &(uint64_t){(uint64_t)tracee->thread.tid});
    tracee_destroy(tracee);
}

static void resume(struct syscall_tracer *tracer, struct tracee *tracee, int signal)
{
    pid_t tid = tracee->thread.tid;
    bool runs_free = tracee->muted || (tracer->filtered && tracee->phase == TRACEE_OUTSIDE);
    if (!tracer->detaching)
        request(runs_free ? PTRACE_CONT : PTRACE_SYSCALL, tid, (uintptr_t)signal);
    else if (!request(PTRACE_DETACH, tid, (uintptr_t)signal))
        forget(tracer, tracee);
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

static void on_call(struct tracee *tracee)
{
    uint64_t now = monotonic_ns();
    struct __ptrace_syscall_info info = read_stop(tracee->thread.tid);
    if (info.op == PTRACE_SYSCALL_INFO_EXIT)
        tracee_exit(tracee, info.exit.rval, now);
    else if (info.op == PTRACE_SYSCALL_INFO_ENTRY)
        tracee_enter(tracee, arch_of(&info), (int32_t)info.entry.nr, info.entry.args);
    else if (info.op == PTRACE_SYSCALL_INFO_SECCOMP && tracee->phase != TRACEE_INSIDE)
        tracee_enter(tracee, arch_of(&info), (int32_t)info.seccomp.nr, info.seccomp.args);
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

/* For when a parent may never report its child. Serving one may remove it from the table. */
static void claim_all(struct syscall_tracer *tracer)
{
    for (size_t i = tracer->tracees.count; tracer->unclaimed && i--;)
        claim(tracer, tracer->tracees.items[i].pointer);
}

/* A new task does not stop at the end of the call that made it, so its half is made up here. */
static void on_fork(struct syscall_tracer *tracer, const struct tracee *parent)
{
    unsigned long tid = 0;
    if (request(PTRACE_GETEVENTMSG, parent->thread.tid, (uintptr_t)&tid))
        return;
    struct tracee *child = find(tracer, (pid_t)tid);
    /* One that was let go early may have ended or been detached since. */
    siginfo_t news;
    if (!child && waitid(P_PID, (id_t)tid, &news, WEXITED | WNOHANG | WNOWAIT | __WALL))
        return;
    child = child ? child : add(tracer, (pid_t)tid);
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
    request(PTRACE_GETEVENTMSG, pid, (uintptr_t)&former);
    struct tracee *thread = find(tracer, (pid_t)former);
    if (!thread || thread == leader)
        return leader;
    tracee_end(leader, true);
    forget(tracer, leader);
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
        request(PTRACE_SETOPTIONS, pid, tracer->options | PTRACE_O_EXITKILL);
    tracee_begin(tracee);
    tracee_assume_call(tracee, arch_of(&info), syscall_number(arch_of(&info), "execve"));
}

static void on_stop(struct syscall_tracer *tracer, struct tracee *tracee, int status)
{
    int signal = WSTOPSIG(status), event = status >> 16;
    if (signal == SYSCALL_STOP || event == PTRACE_EVENT_SECCOMP) {
        on_call(tracee);
    } else if (event == PTRACE_EVENT_EXEC) {
        tracee = take_over_leader(tracer, tracee);
        if (tracer->held)
            on_first_exec(tracer, tracee);
    } else if (event == PTRACE_EVENT_EXIT) {
        tracee_end(tracee, true);
    } else if (event == PTRACE_EVENT_STOP) {
        /* A stop by job control lasts until SIGCONT, as it would without us. */
        if (signal != SIGTRAP && !tracer->detaching) {
            request(PTRACE_LISTEN, tracee->thread.tid, 0);
            return;
        }
    } else if (event) {
        on_fork(tracer, tracee);
    }
    resume(tracer, tracee, event || signal == SYSCALL_STOP ? 0 : signal);
}

static void on_death(struct syscall_tracer *tracer, pid_t tid, int status)
{
    struct workload *workload = tracer->setup.workload;
    struct tracee *tracee = find(tracer, tid);
    if (tid == workload->pid)
        workload_note_end(workload, status);
    if (tracee) {
        tracee_end(tracee, true);
        forget(tracer, tracee);
    }
    if (WIFSIGNALED(status))
        claim_all(tracer);
}

/* False if there was no news. */
static bool serve_one(struct syscall_tracer *tracer, int flags)
{
    int status;
    pid_t tid = waitpid(-1, &status, __WALL | flags);
    if (tid <= 0)
        return false;
    struct tracee *tracee = find(tracer, tid);
    if (!WIFSTOPPED(status)) {
        on_death(tracer, tid, status);
    } else if (tracee) {
        on_stop(tracer, tracee, status);
    } else if (tracer->detaching || status >> 16 != PTRACE_EVENT_STOP) {
        on_stop(tracer, add(tracer, tid), status);
    } else {
        tracee = add(tracer, tid);
        tracee->unclaimed = true;
        tracee->first_status = status;
        tracer->unclaimed++;
    }
    return true;
}

/* Serves stops for a short while, or until the workload or every tracee has ended. */
static void serve_briefly(struct syscall_tracer *tracer, uint64_t end)
{
    const struct workload *workload = tracer->setup.workload;
    bool was_reaped = workload->reaped, may_have_news = true;
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    for (uint64_t now;
         (now = monotonic_ns()) < end && workload->reaped == was_reaped && tracer->tracees.count;) {
        if (may_have_news && serve_one(tracer, WNOHANG)) {
            /* The news of several threads may come with one signal. */
            may_have_news = tracer->tracees.count > 1;
            continue;
        }
        may_have_news = true;
        if (sigtimedwait(&child_signal, NULL, &(struct timespec){0, (long)(end - now)}) < 0 &&
            end - now > POLL_NS / 2)
            claim_all(tracer);
    }
}

/* Serves stops until no tracee is left, or the time is up. */
static void serve_until_gone(struct syscall_tracer *tracer, uint64_t timeout_ns)
{
    for (uint64_t now, end = monotonic_ns() + timeout_ns;
         tracer->tracees.count && (now = monotonic_ns()) < end;)
        serve_briefly(tracer, MIN(end, now + POLL_NS));
}

static bool run(struct syscall_tracer *tracer, UNUSED int wake_fd, uint64_t timeout_ns)
{
    serve_briefly(tracer, monotonic_ns() + MIN(timeout_ns, POLL_NS));
    return !tracer->tracees.count;
}

static void collect(struct syscall_tracer *tracer)
{
    vector_for_each (entry, &tracer->tracees)
        tracee_refresh(entry->pointer);
}

static void detach(struct syscall_tracer *tracer)
{
    tracer->detaching = true;
    for (size_t i = tracer->tracees.count; i--;) {
        struct tracee *tracee = tracer->tracees.items[i].pointer;
        /* A leader that has exited before its threads never stops again. */
        if (request(PTRACE_INTERRUPT, tracee->thread.tid, 0) ||
            thread_has_ended(tracee->thread.tid, false))
            forget(tracer, tracee);
    }
    /* One that is in an unbreakable sleep is let go by the kernel when we exit. */
    serve_until_gone(tracer, PATIENCE_NS / 3);
    tracer->setup.workload->is_ptraced = false;
}

static void finish(struct syscall_tracer *tracer)
{
    tracer->finished = true;
    vector_for_each (entry, &tracer->tracees)
        tracee_end(entry->pointer, false);
    claim_all(tracer);
    if (!tracer->filtered)
        detach(tracer);
}

static size_t serve_dependents(struct syscall_tracer *tracer, uint64_t timeout_ns)
{
    if (!tracer->filtered)
        return 0;
    run(tracer, -1, timeout_ns);
    return tracer->tracees.count;
}

static void destroy(struct syscall_tracer *tracer)
{
    if (!tracer->finished)
        finish(tracer);
    if (tracer->filtered) {
        vector_for_each (entry, &tracer->tracees)
            kill((pid_t)entry->key, SIGKILL);
        serve_until_gone(tracer, PATIENCE_NS);
    }
    vector_for_each (entry, &tracer->tracees)
        tracee_destroy(entry->pointer);
    table_deinit(&tracer->tracees);
    free(tracer);
}

/* Sets `*added` if the thread is new to us. */
static struct error *seize(struct syscall_tracer *tracer, pid_t tid, bool *added)
{
    if (find(tracer, tid))
        return NULL;
    struct syscall_event blocked;
    bool is_blocked = !tracer->held && thread_read_blocked_call(tid, &blocked);
    if (request(PTRACE_SEIZE, tid, tracer->options)) {
        int cause = errno;
        /* A thread that a tracee has just started is ours already. */
        if (thread_has_ended(tid, false) || !request(PTRACE_INTERRUPT, tid, 0))
            return NULL;
        return error_advise(error_system(cause, "cannot trace thread %d with ptrace", tid),
                            "run as root, or check that it is your own, that nothing else traces "
                            "it, and that kernel.yama.ptrace_scope allows it");
    }
    struct tracee *tracee = add(tracer, tid);
    *added = true;
    tracee->muted |= tracer->held;
    if (tracer->held)
        return NULL;
    tracee_begin(tracee);
    if (is_blocked)
        tracee_assume_call(tracee, blocked.arch, blocked.number);
    if (tracee->phase == TRACEE_INSIDE)
        tracee->phase = TRACEE_FOUND;
    request(PTRACE_INTERRUPT, tid, 0);
    return NULL;
}

static struct error *attach(struct syscall_tracer *tracer)
{
    const struct target *target = tracer->setup.target;
    bool added = true;
    if (target->is_workload)
        return seize(tracer, tracer->setup.workload->pid, &added);
    while (added) {
        AUTO_VECTOR target_thread_list threads = {0};
        target_list_threads(target, &threads);
        added = false;
        vector_for_each (thread, &threads)
            TRY(seize(tracer, thread->tid, &added));
        added &= !target->options->no_inherit;
    }
    return NULL;
}

/* Children inherit the filter, so it cannot be used unless they are traced too. Without a count of
 * filters, which came with Linux 5.9, we could not tell whether it was installed. */
static bool wants_filter(const struct syscall_tracer_options *options,
                         const struct target_options *target)
{
    return syscall_selection_is_narrow(options->selection) && !target->no_inherit &&
           !target->pids.count && !target->tids.count && seccomp_filter_count(getpid()) >= 0;
}

static void prepare(const struct syscall_tracer_options *options,
                    const struct target_options *target, struct workload_options *workload)
{
    if (wants_filter(options, target)) {
        workload->before_exec = seccomp_filter_install;
        workload->context = seccomp_filter_create(options->selection);
    }
}

static struct error *open_tracer(const struct syscall_tracer_setup *setup,
                                 struct syscall_tracer **result)
{
    const struct target_options *options = setup->target->options;
    if (setup->target->system_wide || options->user || options->cpus.count)
        return error_create("ptrace follows only a command, -p or -t; name one of those, or run as "
                            "root");
    struct syscall_tracer *tracer = NEW(struct syscall_tracer);
    tracer->setup = *setup;
    tracer->held = setup->workload->is_ptraced = setup->target->is_workload;
    tracer->options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    if (!options->no_inherit)
        tracer->options |= PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    if (wants_filter(setup->options, options))
        tracer->options |= PTRACE_O_TRACESECCOMP;
    struct error *error = attach(tracer);
    if (error)
        destroy(tracer);
    else
        *result = tracer;
    return error;
}

static struct error *start(struct syscall_tracer *tracer)
{
    struct workload *workload = tracer->setup.workload;
    workload_let_go(workload);
    while (tracer->held && !workload->reaped && serve_one(tracer, 0))
        continue;
    return workload_release(workload);
}

const struct syscall_tracer_kind ptrace_tracer_kind = {
    .prepare = prepare,
    .open = open_tracer,
    .start = start,
    .run = run,
    .collect = collect,
    .finish = finish,
    .serve_dependents = serve_dependents,
    .destroy = destroy,
};
