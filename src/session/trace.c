#include "session/trace.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/parallel.h"
#include "capture/target/task_log.h"
#include "host/capabilities.h"
#include "session/capture.h"

struct job {
    struct session *session;
    const struct trace_request *request;
    struct syscall_collector *collector;
    bool attached; /* if not, nothing has run, and another way may be tried */
    const struct syscall_tracer_kind *kind;
    struct syscall_tracer *tracer;
};

/* Ends the session if the view wants no more. */
static struct error *obey_view(struct job *job)
{
    struct output *output = job->request->output;
    if (!job->collector->stopped)
        return NULL;
    if (output && output->failure)
        return output_flush(output);
    session_stop(job->session, output ? END_MAX_EVENTS : END_VIEW_CLOSED);
    return NULL;
}

static struct error *release(void *untyped)
{
    struct job *job = untyped;
    return job->kind->start(job->tracer);
}

static struct error *work(void *untyped, int wake_fd, uint64_t timeout_ns, bool *gone)
{
    struct job *job = untyped;
    struct syscall_collector *collector = job->collector;
    if (!syscall_collector_idle(collector))
        return obey_view(job);
    uint64_t now = monotonic_ns();
    if (now >= collector->next_cut) {
        job->kind->collect(job->tracer);
        syscall_collector_cut(collector, now);
    }
    *gone = job->kind->run(job->tracer, wake_fd, MIN(timeout_ns, collector->next_cut - now));
    return NULL;
}

static struct error *finish(void *untyped)
{
    struct job *job = untyped;
    uint64_t end = monotonic_ns();
    const struct workload *workload = session_workload(job->session);
    size_t threads = job->kind->count_threads(job->tracer);
    if (threads && workload->reaped && session_target(job->session)->is_workload) {
        AUTO_FREE char *survivors = xasprintf("%zu thread%s", threads, plural(threads));
        warn_of_survivors(job->request->warnings, workload, survivors);
    }
    job->kind->finish(job->tracer);
    if (job->collector->has_further_paths)
        warnings_add(
            job->request->warnings, "limit",
            "there were too many files and sockets, so the later ones share the row " FURTHER_PATHS
            "; trace for less long, or narrow the trace with -e or --duration");
    syscall_collector_end(job->collector, end);
    return NULL;
}

static size_t serve_dependents(void *untyped, uint64_t timeout_ns)
{
    struct job *job = untyped;
    return job->kind->serve_dependents ? job->kind->serve_dependents(job->tracer, timeout_ns) : 0;
}

static struct error *run_tracer(struct job *job, enum syscall_capture way, const char *slow_because)
{
    static const struct engine_kind engine = {
        .release = release, .work = work, .finish = finish, .serve_dependents = serve_dependents};
    const struct trace_request *request = job->request;
    struct session *session = job->session;
    job->kind = way == CAPTURE_BPF ? &bpf_tracer_kind : &ptrace_tracer_kind;
    struct workload_options workload = {0};
    if (job->kind->prepare)
        job->kind->prepare(&request->tracer, &workload);
    UNUSED AUTO_FREE void *prepared = workload.context;
    TRY(session_prepare(session, &workload));

    struct syscall_tracer_setup setup = {.options = &request->tracer,
                                         .sink = &job->collector->sink,
                                         .target = session_target(session),
                                         .workload = session_workload(session),
                                         .warnings = request->warnings};
    uint64_t start = monotonic_ns();
    TRY(job->kind->open(&setup, &job->tracer));
    job->attached = true;
    /* Anything but a held workload has been traced since some moment while we attached. */
    syscall_collector_begin(job->collector, way, setup.target->is_workload ? monotonic_ns() : start,
                            slow_because);
    struct error *error = session_start(session, (struct engine){.kind = &engine, .object = job});
    if (!error)
        error = session_wait(session, session_run(session));
    job->kind->destroy(job->tracer);
    return error;
}

static struct error *read_rings(struct job *job, struct capture *capture,
                                const string_list *other_events)
{
    const struct trace_request *request = job->request;
    struct syscall_replay_options options = request->replay;
    options.other_events = other_events;
    TRY(capture_open_recording(capture, request->images, request->warnings));
    syscall_collector_begin(job->collector, CAPTURE_RINGS, monotonic_ns(), NULL);
    TRY(capture_start(capture));
    uint64_t end = 0;
    struct error *error = syscall_replay(capture->recording, &options, job->collector, &end);
    error = capture_finish(capture, error ?: obey_view(job));
    if (!error)
        syscall_collector_end(job->collector, MAX(end, recorder_totals(capture->recorder)->ended));
    return session_wait(job->session, error);
}

static struct error *run_rings(struct job *job)
{
    const struct trace_request *request = job->request;
    CLEANUP(event_specs_deinit) event_spec_list specs = {0};
    struct recorder_options options = {.specs = &specs,
                                       .sampling = request->sampling,
                                       .command_line = request->command_line,
                                       .warnings = request->warnings};
    TRY(trace_events_prepare(request->events, true, &specs, &options.sampling));
    options.sampling.syscall_contents = job->collector->sink.line != NULL;
    options.sampling.copies = (struct copy_options){
        .descriptors = true, .memory = true, .payload = request->tracer.payload};
    size_t end = specs.count;
    CLEANUP(capture_deinit) struct capture capture = {0};
    TRY(capture_open(&capture, job->session, options));
    job->attached = true;
    CLEANUP(string_list_deinit) string_list other_events = {0};
    for (size_t i = trace_events_own_count(request->events); i < end; i++)
        string_list_add(&other_events, specs.items[i].name);
    return read_rings(job, &capture, &other_events);
}

static bool is_final(const struct job *job, const struct error *error)
{
    return !error || job->attached || error->kind == ERROR_USAGE;
}

static struct error *run_first_that_attaches(struct job *job)
{
    CLEANUP(error_destroyp) struct error *bpf_error = NULL;
    if (!job->request->avoids_bpf) {
        bpf_error = run_tracer(job, CAPTURE_BPF, NULL);
        if (is_final(job, bpf_error))
            return TAKE(bpf_error);
    }
    CLEANUP(error_destroyp)
    struct error *ring_error = job->request->tracer.paths
                                   ? error_create("--summary-mode=path needs BPF or ptrace")
                                   : run_rings(job);
    if (is_final(job, ring_error))
        return TAKE(ring_error);
    bool is_privileged = !geteuid() || (may_monitor_performance() && capability_is_global(CAP_BPF));
    const char *reason = !is_privileged
                             ? "for the fast way, run as root or with CAP_BPF and CAP_PERFMON"
                             : (bpf_error ? bpf_error : ring_error)->message;
    struct error *error = run_tracer(job, CAPTURE_PTRACE, reason);
    /* Root has no use for the advice to be root. */
    if (!is_final(job, error) && !geteuid() && error_discard(error))
        return bpf_error ? TAKE(bpf_error) : TAKE(ring_error);
    return error;
}

struct error *trace_live(struct session *session, const struct trace_request *request,
                         struct syscall_collector *collector)
{
    struct job job = {.session = session, .request = request, .collector = collector};
    if (request->way == CAPTURE_AUTO)
        return run_first_that_attaches(&job);
    return request->way == CAPTURE_RINGS ? run_rings(&job) : run_tracer(&job, request->way, NULL);
}
