#include "cli/commands/trace_capture.h"

#include <unistd.h>

#include "analysis/syscalls/syscall_replay.h"
#include "base/parallel.h"
#include "capture/syscalls/thread_probe.h"
#include "cli/commands/record_run.h"
#include "cli/commands/trace_events.h"
#include "host/threads.h"
#include "session/live_session.h"
#include "session/syscall_trace.h"

struct job {
    const struct trace_settings *settings;
    struct invocation *invocation;
    struct syscall_collector *collector;
    bool stdout_is_taken;
    struct inputs inputs;
    struct capture_options capture;
    string_list other_events;
    struct filter filter;
    uint64_t end;
};

static bool wants_cgroups(const struct trace_settings *settings)
{
    return settings->collector.summary && settings->view.query.mode == SUMMARY_BY_CGROUP;
}

static struct syscall_replay_options replay_options(const struct job *job)
{
    const struct trace_settings *settings = job->settings;
    const struct trace_events *events = &settings->events;
    return (struct syscall_replay_options){
        .selection = &events->selection,
        .other_events = &job->other_events,
        .filter = &job->filter,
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
    struct job *job = context;
    struct syscall_replay_options options = replay_options(job);
    if (job->collector->stopped)
        return NULL;
    return syscall_replay(recording, &options, job->collector, &job->end);
}

static struct error *run_replay(struct job *job)
{
    const struct trace_settings *settings = job->settings;
    const struct target_options *target = &settings->target;
    job->filter = (struct filter){.pids = target->pids, .tids = target->tids, .cpus = target->cpus};
    vector_for_each (event, &settings->events.others) {
        if (event->filter)
            return error_usage("--filter runs in the kernel; give it to 'stint trace record'");
        string_list_add(&job->other_events, event->text);
    }
    TRY(inputs_open(&job->inputs, &settings->input, job->invocation));
    if (settings->collector.interval_ns && job->inputs.paths.count > 1)
        return error_usage("-I cuts one recording into intervals; give one -i");
    if (settings->view.lines || settings->collector.interval_ns)
        inputs_hide_progress(&job->inputs);
    TRY(inputs_for_each(&job->inputs, replay_file, job));
    syscall_collector_end(job->collector, job->end);
    return NULL;
}

static struct error *run_tracer(struct job *job, enum syscall_capture capture,
                                const char *slow_because, bool *attached)
{
    const struct trace_settings *settings = job->settings;
    struct invocation *invocation = job->invocation;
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
        .stdout_to_stderr = job->stdout_is_taken,
        .slow_because = slow_because,
    };
    struct syscall_trace_outcome outcome = {0};
    struct error *error =
        syscall_trace_run(capture, &request, job->collector, invocation->warnings, &outcome);
    *attached = outcome.attached;
    invocation->status = outcome.status;
    return error;
}

static void add_sleeper(const struct job *job, pid_t pid, pid_t tid, sleeper_list *sleepers)
{
    const struct trace_settings *settings = job->settings;
    struct syscall_event call;
    if (!int_list_contains(&settings->ignored_pids, pid) && thread_read_blocked_call(tid, &call) &&
        syscall_selection_has(&settings->events.selection, call.arch, call.number))
        vector_push(sleepers, (struct sleeper){pid, tid, call.arch, call.number, thread_name(tid)});
}

/* The rings say nothing of a thread that never wakes, so /proc is asked. */
static void find_sleepers(const struct job *job, const struct target *target,
                          sleeper_list *sleepers)
{
    if (target->is_workload || target->options->cpus.count || target->options->cgroups ||
        job->settings->events.syscalls != CHOICE_YES)
        return;
    vector_for_each (thread, &target->threads)
        add_sleeper(job, thread->pid, thread->tid, sleepers);
    AUTO_VECTOR int_list pids = {0};
    if (target->system_wide)
        threads_list_processes(&pids);
    vector_for_each (pid, &pids) {
        AUTO_VECTOR int_list tids = {0};
        threads_list(*pid, &tids);
        vector_for_each (tid, &tids)
            add_sleeper(job, *pid, *tid, sleepers);
    }
}

static struct error *read_rings(struct job *job, struct recorder *recorder,
                                const sleeper_list *sleepers)
{
    struct syscall_replay_options options = replay_options(job);
    options.sleepers = sleepers;
    CLEANUP(session_deinit) struct session session = {0};
    TRY(session_open(&session, recorder, &job->settings->input.images, job->invocation->warnings));
    struct error *error = syscall_replay(session.recording, &options, job->collector, &job->end);
    TRY(error_first(error, session_close(&session)));
    syscall_collector_end(job->collector, MAX(job->end, recorder->ended));
    return NULL;
}

static struct error *follow_rings(struct job *job, struct recorder *recorder)
{
    CLEANUP(sleeper_list_deinit) sleeper_list sleepers = {0};
    find_sleepers(job, &recorder->target, &sleepers);
    syscall_collector_begin(job->collector, CAPTURE_RINGS, monotonic_ns(), NULL);
    struct error *error = recorder_start(recorder);
    if (!error)
        error = read_rings(job, recorder, &sleepers);
    job->invocation->status = recorder_finish(recorder);
    return error;
}

static struct error *run_rings(struct job *job, bool *attached)
{
    const struct trace_settings *settings = job->settings;
    struct capture_options *capture = &job->capture;
    CLEANUP(recorder_destroyp) struct recorder *recorder = NULL;
    *attached = false;
    *capture = (struct capture_options){
        .target = settings->target,
        .sampling = {settings->call_graph, .ring_bytes = settings->buffer_bytes,
                     .cgroups = wants_cgroups(settings)},
        .stacks = trace_wants_stacks(settings),
    };
    TRY(trace_events_prepare(&settings->events, true, capture));
    const event_spec_list *specs = &capture->events.specs;
    size_t end = specs->count, first_other = trace_events_own_count(&settings->events);
    TRY(capture_open(capture, &(struct workload_options){job->stdout_is_taken}, job->invocation,
                     &recorder));
    *attached = recorder->binaries.never_cached = true;
    for (size_t i = first_other; i < end; i++)
        string_list_add(&job->other_events, specs->items[i].name);
    return follow_rings(job, recorder);
}

static bool is_final(const struct error *error, bool attached)
{
    return !error || attached || error->kind == ERROR_USAGE;
}

/* Takes the first way that can attach: BPF, the ring buffers, ptrace. */
static struct error *run_live(struct job *job)
{
    const struct trace_settings *settings = job->settings;
    bool attached = false;
    if (settings->capture == CAPTURE_RINGS || trace_flag_needing_rings(settings))
        return run_rings(job, &attached);
    if (settings->capture || settings->bpf == CHOICE_YES)
        return run_tracer(job, settings->capture ? settings->capture : CAPTURE_BPF, NULL,
                          &attached);
    CLEANUP(error_destroyp) struct error *bpf_error = NULL;
    if (settings->bpf != CHOICE_NO) {
        bpf_error = run_tracer(job, CAPTURE_BPF, NULL, &attached);
        if (is_final(bpf_error, attached))
            return TAKE(bpf_error);
    }
    CLEANUP(error_destroyp) struct error *ring_error = run_rings(job, &attached);
    if (is_final(ring_error, attached))
        return TAKE(ring_error);
    const char *reason = geteuid() ? "for the fast way, run as root or with CAP_BPF and CAP_PERFMON"
                                   : (bpf_error ? bpf_error : ring_error)->message;
    struct error *error = run_tracer(job, CAPTURE_PTRACE, reason, &attached);
    /* Root has no use for the advice to be root. */
    if (!is_final(error, attached) && !geteuid() && error_discard(error))
        return bpf_error ? TAKE(bpf_error) : TAKE(ring_error);
    return error;
}

struct error *trace_capture(const struct trace_settings *settings, struct invocation *invocation,
                            struct syscall_collector *collector, bool stdout_is_taken)
{
    struct job job = {settings, invocation, collector, stdout_is_taken};
    struct error *error = settings->input.paths.count ? run_replay(&job) : run_live(&job);
    inputs_deinit(&job.inputs);
    event_options_release(&job.capture.events);
    string_list_deinit(&job.other_events);
    return error;
}
