#include "cli/trace_capture.h"

#include <unistd.h>

#include "analysis/syscall_replay.h"
#include "analysis/syscall_trace.h"

struct session {
    const struct trace_settings *settings;
    struct invocation *invocation;
    struct syscall_collector *collector;
    bool stdout_is_taken;
    struct inputs inputs;
    string_list other_events;
    struct filter filter;
    uint64_t end;
};

static bool wants_cgroups(const struct trace_settings *settings)
{
    return settings->collector.summary && settings->view.query.mode == SUMMARY_BY_CGROUP;
}

static struct syscall_replay_options replay_options(const struct session *session)
{
    const struct trace_settings *settings = session->settings;
    const struct trace_events *events = &settings->events;
    return (struct syscall_replay_options){
        .selection = &events->selection,
        .other_events = &session->other_events,
        .filter = &session->filter,
        .ignored_pids = &settings->ignored_pids,
        .syscalls = events->syscalls == CHOICE_YES,
        .runtime = events->sched,
        .major_faults = events->faults & FAULTS_MAJOR,
        .minor_faults = events->faults & FAULTS_MINOR,
        .cgroups = wants_cgroups(settings),
        .stacks = trace_wants_stacks(settings),
        .kernel_frames = settings->kernel_stacks,
        .most_frames = settings->max_stack ? settings->max_stack : settings->call_graph.max_stack,
        .fewest_frames = settings->min_stack,
    };
}

static struct error *replay_file(void *context, struct recording *recording)
{
    struct session *session = context;
    struct syscall_replay_options options = replay_options(session);
    if (session->collector->stopped)
        return NULL;
    return syscall_replay(recording, &options, session->collector, &session->end);
}

static struct error *run_replay(struct session *session)
{
    const struct trace_settings *settings = session->settings;
    const struct target_options *target = &settings->target;
    session->filter =
        (struct filter){.pids = target->pids, .tids = target->tids, .cpus = target->cpus};
    vector_for_each (event, &settings->events.others) {
        if (event->filter)
            return error_usage("--filter runs in the kernel; give it to 'stint trace record'");
        string_list_add(&session->other_events, event->text);
    }
    TRY(inputs_open(&session->inputs, &settings->input, session->invocation));
    if (settings->collector.interval_ns && session->inputs.paths.count > 1)
        return error_usage("-I cuts one recording into intervals; give one -i");
    if (settings->view.lines || settings->collector.interval_ns)
        inputs_hide_progress(&session->inputs);
    TRY(inputs_for_each(&session->inputs, replay_file, session));
    syscall_collector_end(session->collector, session->end);
    return NULL;
}

static struct error *run_tracer(struct session *session, enum syscall_capture capture,
                                const char *slow_because, bool *attached)
{
    const struct trace_settings *settings = session->settings;
    struct invocation *invocation = session->invocation;
    struct syscall_trace_request request = {
        .tracer =
            {
                .selection = &settings->events.selection,
                .percentiles = settings->collector.percentiles,
                .cgroups = wants_cgroups(settings),
                .usage = settings->events.sched || settings->events.faults,
                .buffer_bytes = settings->buffer_bytes,
                .ignored_pids = &settings->ignored_pids,
            },
        .target = &settings->target,
        .argv = invocation->argc ? invocation->argv : NULL,
        .stdout_to_stderr = session->stdout_is_taken,
        .slow_because = slow_because,
    };
    struct syscall_trace_outcome outcome = {0};
    struct error *error =
        syscall_trace_run(capture, &request, session->collector, invocation->warnings, &outcome);
    *attached = outcome.attached;
    invocation->status = outcome.status;
    return error;
}

static struct error *run_rings(UNUSED struct session *session, bool *attached)
{
    *attached = false;
    return error_create("the ring buffers are not available");
}

static bool is_final(const struct error *error, bool attached)
{
    return !error || attached || error->kind == ERROR_USAGE;
}

/* Takes the first way that can attach: BPF, the ring buffers, ptrace. */
static struct error *run_live(struct session *session)
{
    const struct trace_settings *settings = session->settings;
    bool attached = false;
    if (settings->capture == CAPTURE_RINGS || trace_flag_needing_rings(settings))
        return run_rings(session, &attached);
    if (settings->capture || settings->bpf == CHOICE_YES)
        return run_tracer(session, settings->capture ? settings->capture : CAPTURE_BPF, NULL,
                          &attached);
    CLEANUP(error_destroyp) struct error *bpf_error = NULL;
    if (settings->bpf != CHOICE_NO) {
        bpf_error = run_tracer(session, CAPTURE_BPF, NULL, &attached);
        if (is_final(bpf_error, attached))
            return TAKE(bpf_error);
    }
    CLEANUP(error_destroyp) struct error *ring_error = run_rings(session, &attached);
    if (is_final(ring_error, attached))
        return TAKE(ring_error);
    const char *reason = geteuid() ? "for the fast way, run as root or with CAP_BPF and CAP_PERFMON"
                                   : (bpf_error ? bpf_error : ring_error)->message;
    struct error *error = run_tracer(session, CAPTURE_PTRACE, reason, &attached);
    /* Root has no use for the advice to be root. */
    if (!is_final(error, attached) && !geteuid() && error_discard(error))
        return bpf_error ? TAKE(bpf_error) : TAKE(ring_error);
    return error;
}

struct error *trace_capture(const struct trace_settings *settings, struct invocation *invocation,
                            struct syscall_collector *collector, bool stdout_is_taken)
{
    struct session session = {settings, invocation, collector, stdout_is_taken};
    struct error *error = settings->input.paths.count ? run_replay(&session) : run_live(&session);
    inputs_deinit(&session.inputs);
    string_list_deinit(&session.other_events);
    return error;
}
