#include <sys/utsname.h>

#include "base/destination.h"
#include "base/file.h"
#include "base/parse.h"
#include "cli/commands/trace_run.h"
#include "cli/process/diagnostic.h"
#include "host/threads.h"
#include "tui/screens/syscall_browser.h"

/* The view comes first, because its own functions get this as their context. */
struct job {
    struct syscall_view view;
    struct syscall_observer plain;
    struct syscall_collector collector;
};

static struct error *check(const struct trace_settings *settings,
                           const struct invocation *invocation)
{
    const struct target_options *target = &settings->target;
    const char *needs_rings = trace_flag_needing_rings(settings);
    if (settings->input.paths.count && (invocation->argc || target->user || target->cgroups))
        return error_usage("-i reads a recording; leave out the command, -u and -G");
    if (settings->input.paths.count && (settings->capture || settings->bpf == CHOICE_YES))
        return error_usage("-i reads a recording; leave out --capture and --bpf-summary");
    if (settings->input.paths.count && settings->payload)
        return error_usage("-i shows what was recorded; give --payload to 'stint trace record'");
    if (settings->bpf == CHOICE_YES ? settings->capture > CAPTURE_BPF
                                    : settings->bpf && settings->capture == CAPTURE_BPF)
        return error_usage("--capture and --bpf-summary disagree; give one of them");
    if (needs_rings && (settings->bpf == CHOICE_YES || settings->capture == CAPTURE_BPF ||
                        settings->capture == CAPTURE_PTRACE))
        return error_usage("%s needs the perf ring buffers; use --capture=rings", needs_rings);
    if (!settings->view.lines && (settings->events.others.count || trace_wants_stacks(settings) ||
                                  settings->view.most_lines))
        return error_usage("tracepoints, --call-graph and --max-events are about lines, and -s "
                           "prints none; use -S");
    if (!settings->view.lines && settings->payload)
        return error_usage("--payload is about lines, and -s prints none; use -S");
    if (settings->events.syscalls == CHOICE_NO && !needs_rings)
        return error_usage("--no-syscalls leaves nothing to trace; add -F or a tracepoint");
    return NULL;
}

static struct error *check_summary_mode(const struct trace_settings *settings)
{
    bool is_live = !settings->input.paths.count, by_path = settings->view.table.bytes;
    const char *needs_rings =
        settings->capture == CAPTURE_RINGS ? "--capture=rings" : trace_flag_needing_rings(settings);
    if (is_live && settings->collector.summary && settings->view.query.mode == SUMMARY_BY_FILE)
        return error_usage("--summary-mode=file has a table for each recording of -i; for the "
                           "program's files and sockets, use --summary-mode=path");
    if (by_path && !is_live)
        return error_usage("--summary-mode=path needs a live trace; for a recording, use 'stint "
                           "spans --syscalls --by fd'");
    if (by_path && needs_rings)
        return error_usage("--summary-mode=path needs BPF or ptrace, which rules out %s",
                           needs_rings);
    return NULL;
}

/* Children inherit the filter, and its calls fail in any that are not traced. */
static struct error *check_seccomp_filter(const struct trace_settings *settings,
                                          const struct invocation *invocation)
{
    const struct target_options *target = &settings->target;
    if (!invocation->argc || target->pids.count || target->tids.count || target->no_inherit)
        return error_usage("--seccomp-bpf filters a command and all its children; give one, "
                           "without -p, -t or --no-inherit");
    if (settings->capture != CAPTURE_PTRACE || settings->bpf == CHOICE_YES ||
        trace_flag_needing_rings(settings))
        return error_usage("--seccomp-bpf is for ptrace, and these flags need another way to "
                           "capture; leave it out");
    if (!syscall_selection_is_narrow(&settings->events.selection))
        return error_usage(
            "--seccomp-bpf speeds up the calls that are not traced; choose some with -e");
    return NULL;
}

/* Works out what the flags imply. */
static void complete(struct trace_settings *settings)
{
    struct syscall_view_options *view = &settings->view;
    struct trace_events *events = &settings->events;
    bool implied = settings->asks_for_summary || settings->display == VIEW_TERMINAL ||
                   view->table.errnos || view->table.percentiles || view->table.most_rows ||
                   settings->collector.interval_ns;
    settings->collector.summary = settings->summary_only || settings->with_summary || implied;
    if (settings->seccomp_filter && !settings->capture)
        settings->capture = CAPTURE_PTRACE;
    settings->collector.percentiles = view->table.percentiles;
    view->lines = !settings->summary_only && (settings->with_summary || !implied);
    /* Lines have no place for the time on a CPU, so --sched brings the tables with it. */
    settings->collector.summary |= events->sched;
    events->sched |= settings->collector.summary && view->query.groups == GROUPS_BY_RUNTIME;
    const struct syscall_filter *filter = &settings->collector.filter;
    settings->collector.signals =
        !settings->hides_signals && !filter->failures_only && !filter->shortest;
    view->table.bytes = settings->collector.summary && view->query.mode == SUMMARY_BY_PATH;
    view->table.runtime = events->sched;
    view->table.major_faults = events->faults & FAULTS_MAJOR;
    view->table.minor_faults = events->faults & FAULTS_MINOR;
    if (!events->syscalls &&
        (settings->collector.summary || syscall_selection_is_narrow(&events->selection) ||
         !(events->faults || events->others.count)))
        events->syscalls = CHOICE_YES;
}

/* Each line on a terminal makes the programs that carry it call the kernel, which makes a line. */
static void ignore_terminal_carriers(int_list *ignored)
{
    static const char *const carriers[] = {"sshd",      "gnome-terminal", "konsole",
                                           "xterm",     "tmux",           "screen",
                                           "alacritty", "mosh-server",    "kitty"};
    for (pid_t pid = getppid(); pid > 1;) {
        AUTO_FREE char *name = thread_name(pid);
        for (size_t i = 0; name && i < ARRAY_SIZE(carriers); i++) {
            if (after_prefix(name, carriers[i]))
                vector_push(ignored, pid);
        }
        pid = (pid_t)thread_status_number(pid, "PPid", 0);
    }
}

static void begin(void *context, const struct syscall_collector *collector,
                  const char *slow_because)
{
    const struct job *job = context;
    if (collector->capture == CAPTURE_PTRACE)
        diagnostic_print("tracing with ptrace, the slow way, and times include the tracer; %s",
                         slow_because ? slow_because : "the fast way is BPF, as root");
    job->plain.begin(context, collector, slow_because);
}

static void print_tool_stats(const struct job *job)
{
    const struct syscall_view *view = &job->view;
    AUTO_OUTPUT struct output diagnostics = OUTPUT_STDERR;
    output_printf(view->options.json ? &diagnostics : view->output,
                  "Stats:\n     capture : %s\n       lines : %" PRIu64 "\n     strings : %" PRIu64
                  "\n    fd paths : %" PRIu64 "\n",
                  syscall_capture_name(job->collector.capture), view->lines, view->strings,
                  view->descriptors);
    error_discard(output_flush(&diagnostics));
}

static const char *text_flag(const struct trace_settings *settings)
{
    return settings->view.lines                                             ? "lines, as of -S"
           : settings->view.json                                            ? "--json"
           : settings->output                                               ? "-o"
           : settings->tool_stats                                           ? "--tool_stats"
           : settings->input.paths.count && settings->collector.interval_ns ? "-I on a recording"
                                                                            : NULL;
}

static struct error *browse(const struct trace_settings *settings, struct invocation *invocation)
{
    const string_list *paths = &settings->input.paths;
    CLEANUP(view_options_deinit) struct browser_options options = view_options(invocation, paths);
    struct syscall_browser browser = {0};
    syscall_screen_init(&browser.screen, settings->view.query, settings->view.table);
    TRY(syscall_browser_open(&browser, &options, settings->collector, !paths->count));
    struct trace_display display = {.feed = &browser.feed};
    struct error *error = trace_run(settings, invocation, &browser.collector, &display);
    return error_first(error, syscall_browser_finish(&browser, !error && !display.interrupted,
                                                     invocation->status));
}

static struct error *run(void *context, struct invocation *invocation)
{
    struct trace_settings *settings = context;
    complete(settings);
    if (settings->seccomp_filter)
        TRY(check_seccomp_filter(settings, invocation));
    TRY(check(settings, invocation));
    TRY(check_summary_mode(settings));
    TRY(view_choose(&settings->display, false, text_flag(settings), invocation));
    CLEANUP(destination_deinit) struct destination destination = {0};
    TRY(destination_open(&destination, settings->output,
                         settings->view.json ? STDOUT_FILENO : STDERR_FILENO));
    settings->view.table.closing_total = isatty(destination.output.fd);
    if (settings->view.lines && settings->view.table.closing_total && !settings->input.paths.count)
        ignore_terminal_carriers(&settings->ignored_pids);
    struct utsname system;
    if (!settings->input.paths.count) {
        settings->collector.host = uname(&system) ? NULL : system.nodename;
        vector_push(&settings->ignored_pids, getpid());
        int_list_sort_unique(&settings->ignored_pids);
    }

    if (settings->display == VIEW_TERMINAL)
        return browse(settings, invocation);

    struct job job = {.view = {settings->view, &destination.output, invocation->warnings}};
    struct syscall_observer observer = job.plain = syscall_view_observer(&job.view);
    observer.begin = begin;
    settings->collector.mode = settings->view.query.mode;
    syscall_collector_init(&job.collector, &settings->collector, &observer);
    struct error *error = trace_run(settings, invocation, &job.collector,
                                    &(struct trace_display){.output = &destination.output});
    if (!error && settings->tool_stats)
        print_tool_stats(&job);
    syscall_collector_deinit(&job.collector);
    return error ?: destination_finish(&destination);
}

static void release(void *settings)
{
    trace_events_deinit(&((struct trace_settings *)settings)->events);
}

const struct command trace_command = {
    .name = "trace",
    .summary = "Count or list the system calls of a program",
    .usage =
        "[OPTIONS] [--] COMMAND [ARGUMENTS]\n[OPTIONS] -p PID | -t TID | -u USER | -G NAME | -a\n"
        "[OPTIONS] -i FILE",
    .description =
        "Prints a line for each system call or, with -s, a table of counts and times for each "
        "thread. As root it counts in the kernel with BPF, exactly and at any rate. An ordinary "
        "user gets the same counts through ptrace, more slowly. The result goes to standard error.",
    .examples =
        (const struct example[]){
            {"stint trace -s -- ./program", "Count a program's calls, thread by thread."},
            {"stint trace -s --summary-mode=total --sort calls -p 1234",
             "One table for a running process, until Ctrl-C."},
            {"stint trace -e 'open*' --failure -- ./program",
             "Show the files that it cannot open."},
            {"stint trace -s --summary-mode=path -p 1234",
             "Calls, bytes and time for each file and socket."},
            {"stint trace -a --duration 100", "Show each call on the machine that takes 100 ms."},
            {"stint trace -i perf.data -s --percentiles", "Sum up what 'trace record' saved."},
            {0},
        },
    .groups = trace_option_groups,
    .refused = trace_refused_options,
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct trace_settings),
    .run = run,
    .release = release,
};
