/* Traces with ptrace, which needs no privilege: each thread stops at the entry and the exit of
 * each call or, under a seccomp filter, of each chosen call. */
#include <signal.h>
#include <unistd.h>

#include "capture/syscalls/ptrace/attach.h"
#include "capture/syscalls/ptrace/seccomp_filter.h"
#include "capture/syscalls/ptrace/stops.h"

#define PATIENCE_NS (3 * NS_PER_SECOND)

static bool run(struct syscall_tracer *tracer, UNUSED int wake_fd, uint64_t timeout_ns)
{
    stops_serve_briefly(tracer, monotonic_ns() + MIN(timeout_ns, STOPS_POLL_NS));
    return !tracer->tracees.count && !tracer->has_let_go;
}

static void collect(struct syscall_tracer *tracer)
{
    vector_for_each (entry, &tracer->tracees)
        tracee_refresh(entry->pointer);
}

static void finish(struct syscall_tracer *tracer)
{
    tracer->finished = true;
    vector_for_each (entry, &tracer->tracees)
        tracee_end(entry->pointer, false);
    stops_claim_all(tracer);
    if (!tracer->filtered)
        ptrace_detach(tracer);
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
        stops_serve_until_gone(tracer, PATIENCE_NS);
    }
    vector_for_each (entry, &tracer->tracees)
        tracee_destroy(entry->pointer);
    table_deinit(&tracer->tracees);
    free(tracer);
}

static void prepare(const struct syscall_tracer_options *options, struct workload_options *workload)
{
    if (options->seccomp_filter) {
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
    TRY(ptrace_check_kernel());
    /* Without a count of filters we could not tell whether ours was installed. */
    if (setup->options->seccomp_filter && seccomp_filter_count(getpid()) < 0)
        return error_create("--seccomp-bpf needs Linux 5.9 with seccomp filters; leave it out");
    struct syscall_tracer *tracer = NEW(struct syscall_tracer);
    tracer->setup = *setup;
    tracer->held = setup->workload->is_ptraced = setup->target->is_workload;
    tracer->options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    if (!options->no_inherit)
        tracer->options |= PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    if (setup->options->seccomp_filter)
        tracer->options |= PTRACE_O_TRACESECCOMP;
    struct error *error = ptrace_attach(tracer);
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
    while (tracer->held && !workload->reaped && stops_serve_one(tracer, 0))
        continue;
    return workload_release(workload);
}

static size_t count_threads(const struct syscall_tracer *tracer)
{
    return tracer->tracees.count;
}

const struct syscall_tracer_kind ptrace_tracer_kind = {
    .prepare = prepare,
    .open = open_tracer,
    .start = start,
    .run = run,
    .count_threads = count_threads,
    .collect = collect,
    .finish = finish,
    .serve_dependents = serve_dependents,
    .destroy = destroy,
};
