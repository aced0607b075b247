#include "session/syscall_trace.h"

#include "base/parallel.h"

static void follow(const struct syscall_tracer_kind *kind, struct syscall_tracer *tracer,
                   struct syscall_collector *collector)
{
    for (bool done = false; !done && syscall_collector_idle(collector);) {
        uint64_t now = monotonic_ns();
        if (now >= collector->next_cut) {
            kind->collect(tracer);
            syscall_collector_cut(collector, now);
        }
        done = kind->run(tracer, collector->next_cut - now);
    }
    uint64_t end = monotonic_ns();
    kind->finish(tracer);
    syscall_collector_end(collector, end);

    const struct syscall_observer *observer = collector->observer;
    size_t dependents = kind->dependents ? kind->dependents(tracer) : 0;
    if (dependents && observer->linger)
        observer->linger(observer->context, dependents);
}

struct error *syscall_trace_run(enum syscall_capture capture,
                                const struct syscall_trace_request *request,
                                struct syscall_collector *collector, struct warnings *warnings,
                                struct syscall_trace_outcome *outcome)
{
    const struct syscall_tracer_kind *kind =
        capture == CAPTURE_BPF ? &bpf_tracer_kind : &ptrace_tracer_kind;
    CLEANUP(workload_deinit) struct workload workload = {0};
    CLEANUP(target_deinit) struct target target = {0};
    CLEANUP(stop_deinit) struct stop stop = {0};
    struct workload_options workload_options = {.stdout_to_stderr = request->stdout_to_stderr};
    if (request->argv && kind->prepare)
        kind->prepare(&request->tracer, request->target, &workload_options);
    UNUSED AUTO_FREE void *prepared = workload_options.context;
    if (request->argv)
        TRY(workload_prepare(&workload, request->argv, &workload_options));
    TRY(target_resolve(&target, request->target, &workload));
    TRY(stop_init(&stop, &workload, &target));

    struct syscall_tracer_setup setup = {
        &request->tracer, &collector->sink, &target, &workload, &stop, warnings};
    struct syscall_tracer *tracer = NULL;
    uint64_t start = monotonic_ns();
    TRY(kind->open(&setup, &tracer));
    outcome->attached = true;
    /* Anything but a held workload has been traced since some moment while we attached. */
    syscall_collector_begin(collector, capture, target.is_workload ? monotonic_ns() : start,
                            request->slow_because);
    struct error *error = kind->start(tracer);
    if (!error)
        follow(kind, tracer, collector);
    kind->destroy(tracer);
    outcome->status = stop_finish_workload(&stop);
    return error;
}
