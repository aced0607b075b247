#include "cli/commands/trace_run.h"

#include <unistd.h>

#include "cli/options/record_options.h"
#include "session/trace.h"

struct job {
    const struct trace_settings *settings;
    struct invocation *invocation;
    struct syscall_collector *collector;
    struct inputs inputs;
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
    TRY(recordings_for_each(inputs_recordings(&job->inputs), replay_file, job));
    syscall_collector_end(job->collector, job->end);
    return NULL;
}

static struct error *run_live(struct job *job, struct trace_display *display)
{
    const struct trace_settings *settings = job->settings;
    struct invocation *invocation = job->invocation;
    struct capture_options capture = {
        .target = settings->target,
        .sampling = {.call_graph = settings->call_graph,
                     .ring_bytes = settings->buffer_bytes,
                     .cgroups = wants_cgroups(settings),
                     .payload = settings->payload},
        .stacks = trace_wants_stacks(settings),
    };
    TRY(capture_settle(&capture, invocation));
    struct trace_request request = {
        .way = trace_flag_needing_rings(settings) ? CAPTURE_RINGS
               : settings->bpf == CHOICE_YES      ? CAPTURE_BPF
                                                  : settings->capture,
        .avoids_bpf = settings->bpf == CHOICE_NO,
        .target = &settings->target,
        .events = &settings->events,
        .tracer =
            {
                .selection = &settings->events.selection,
                .percentiles = settings->collector.percentiles,
                .cgroups = wants_cgroups(settings),
                .paths = settings->view.table.bytes,
                .payload = (uint16_t)settings->payload,
                .usage = settings->events.sched || settings->events.faults,
                .buffer_bytes = settings->buffer_bytes,
                .ignored_pids = &settings->ignored_pids,
                .seccomp_filter = settings->seccomp_filter,
            },
        .sampling = capture.sampling,
        .replay = replay_options(job),
        .images = settings->input.images,
        .command_line = invocation->command_line,
        .output = display->output,
        .warnings = invocation->warnings,
    };
    bool stdout_is_taken = settings->view.json && display->output->fd == STDOUT_FILENO;
    struct session_options options =
        session_options_for(invocation, &settings->target, stdout_is_taken);
    options.notify_context = display->feed;
    CLEANUP(session_destroyp) struct session *session = NULL;
    TRY(session_create(&options, &session));
    TRY(trace_live(session, &request, job->collector));
    display->interrupted = session_was_interrupted(session);
    return NULL;
}

struct error *trace_run(const struct trace_settings *settings, struct invocation *invocation,
                        struct syscall_collector *collector, struct trace_display *display)
{
    struct job job = {.settings = settings, .invocation = invocation, .collector = collector};
    struct error *error = settings->input.paths.count ? run_replay(&job) : run_live(&job, display);
    inputs_deinit(&job.inputs);
    string_list_deinit(&job.other_events);
    return error;
}
