#include "cli/options/trace_options.h"

#include <unistd.h>

#include "base/parse.h"
#include "cli/options/record_options.h"

#define EVENTS(field) offsetof(struct trace_events, field)
#define AT(field) offsetof(struct trace_settings, field)

/* A comma between slashes or braces belongs to the event. A probe's path has slashes too. */
static size_t word_length(const char *text)
{
    size_t length = strcspn(text, ",/{");
    bool is_path = length && text[length - 1] == ':';
    if (!text[length] || text[length] == ',' || is_path)
        return strcspn(text, ",");
    const char *end = strchrnul(text + length + 1, text[length] == '{' ? '}' : '/');
    return (size_t)(end - text) + strcspn(end, ",");
}

static bool is_generic_event(const char *word)
{
    CLEANUP(event_specs_deinit) event_spec_list specs = {0};
    return !strpbrk(word, "*?[") && !error_discard(event_specs_parse(word, &specs));
}

static struct error *add_word(struct trace_events *events, const char *word, bool exclude)
{
    if (!strpbrk(word, ":/{")) {
        struct error *error = syscall_selection_add(&events->selection, word, exclude);
        if (!error || exclude || !is_generic_event(word))
            return error;
        error_destroy(error);
    }
    if (exclude)
        return error_usage("'!' leaves out system calls only; give '%s' an -e of its own", word);
    vector_push(&events->others, (struct other_event){xstrdup(word)});
    return NULL;
}

static struct error *parse_events(void *field, const char *value)
{
    struct trace_events *events = field;
    bool exclude = false;
    events->latest = events->others.count;
    for (const char *at = value;; at++) {
        exclude |= *at == '!';
        at += *at == '!';
        AUTO_FREE char *word = xstrndup(at, word_length(at));
        TRY(add_word(events, word, exclude));
        at += strlen(word);
        if (!*at)
            return NULL;
    }
}

static struct error *parse_filter(void *field, const char *value)
{
    struct trace_events *events = field;
    if (events->latest == events->others.count)
        return error_usage("it must follow an -e that names a tracepoint");
    for (size_t i = events->latest; i < events->others.count; i++)
        events->others.items[i].filter = value;
    return NULL;
}

static struct error *parse_faults(void *field, const char *value)
{
    unsigned kinds = !strcmp(value, "maj")   ? FAULTS_MAJOR
                     : !strcmp(value, "min") ? FAULTS_MINOR
                     : !strcmp(value, "all") ? FAULTS_MAJOR | FAULTS_MINOR
                                             : 0;
    *(unsigned *)field |= kinds;
    return kinds ? NULL : error_usage("'%s' is no kind of page fault; give maj, min or all", value);
}

const struct option trace_event_rows[] = {
    {OPTION_CALLBACK, 'e', "event", "EVENT", 0,
     "System calls (names or globs) and tracepoints, with commas. Calls after a ! are left out.",
     parse_events},
    {OPTION_CALLBACK, 0, "expr", "EVENT", 0, NULL, parse_events},
    {OPTION_CALLBACK, 0, "filter", "FILTER", 0,
     "Keep what matches, for the tracepoints of the -e before it.", parse_filter},
    {OPTION_CALLBACK, 'F', "pf", "maj|min|all", EVENTS(faults),
     "Page faults: a line for each, or their number in each heading.", parse_faults,
     .implied = "maj", .takes_next_word = true},
    {OPTION_FLAG, 0, "sched", NULL, EVENTS(sched), "Add the time on a CPU to each heading."},
    {OPTION_SWITCH, 0, "syscalls", NULL, EVENTS(syscalls),
     "Trace system calls even though only other events are named."},
    {0},
};

static struct error *parse_milliseconds(void *field, const char *value)
{
    if (!parse_duration(value, NS_PER_MS, field))
        return error_usage("'%s' is no duration; give milliseconds, such as 0.5 or 100", value);
    return NULL;
}

static struct error *parse_interval(void *field, const char *value)
{
    TRY(parse_milliseconds(field, value));
    return *(uint64_t *)field < NS_PER_MS ? error_usage("an interval is at least 1 ms") : NULL;
}

static struct error *parse_pages(void *field, const char *value)
{
    uint64_t pages, *bytes = field;
    if (parse_unsigned(value, &pages))
        *bytes = MIN(pages, UINT32_MAX) * (uint64_t)getpagesize();
    else if (!parse_size(value, bytes))
        *bytes = 0;
    return *bytes ? NULL : error_usage("'%s' is no size; give pages, or bytes such as 64M", value);
}

static struct error *parse_payload(void *field, const char *value)
{
    uint64_t *bytes = field;
    if (!parse_size(value, bytes) || *bytes > COPY_LONGEST_PAYLOAD)
        return error_usage("give a number of bytes, at most %d", COPY_LONGEST_PAYLOAD);
    return NULL;
}

static struct error *parse_call_graph(void *field, const char *value)
{
    return call_graph_parse(value, field);
}

static struct error *choose_total(void *field, UNUSED const char *value)
{
    struct trace_settings *settings = field;
    settings->view.query.mode = SUMMARY_TOTAL;
    settings->asks_for_summary = true;
    return NULL;
}

static const struct option summary_rows[] = {
    {OPTION_FLAG, 's', "summary", NULL, AT(summary_only), "Print tables, and no lines."},
    {OPTION_FLAG, 'S', "with-summary", NULL, AT(with_summary), "Print lines, and then tables."},
    {OPTION_ENUM, 0, "summary-mode", "MODE", AT(view.query.mode),
     "What gets a table; with path, each file and socket gets a row.",
     .choices = summary_mode_names, .config = "trace.summary-mode"},
    {OPTION_CALLBACK, 0, "summary-total", NULL, 0, "The same as --summary-mode=total.",
     choose_total},
    {OPTION_CALLBACK, 0, "system-summary", NULL, 0, NULL, choose_total},
    {OPTION_ENUM, 0, "sort", "KEY", AT(view.query.rows), "The order of calls in a table.",
     .choices = CHOICES("total", "calls", "errors", "avg", "max", "name"),
     .values = (const int[]){FIGURE_TOTAL, FIGURE_COUNT, FIGURE_ERRORS, FIGURE_AVERAGE, FIGURE_MAX,
                             FIGURE_NAME},
     .config = "trace.sort"},
    {OPTION_ENUM, 0, "sort-threads", "KEY", AT(view.query.groups),
     "The order of tables; the largest comes last.", .choices = group_order_names,
     .config = "trace.sort-threads"},
    {OPTION_UNSIGNED, 0, "max-summary", "N", AT(view.table.most_rows),
     "Show only the first N calls of each table."},
    {OPTION_FLAG, 0, "percentiles", NULL, AT(view.table.percentiles), "Add p50, p90 and p99."},
    {OPTION_FLAG, 0, "errno-summary", NULL, AT(view.table.errnos),
     "Count each errno under its call."},
    {OPTION_CALLBACK, 'I', "interval", "MS", AT(collector.interval_ns),
     "Also print tables for each interval of this length.", parse_interval},
    {0},
};

static const struct option line_rows[] = {
    {OPTION_FLAG, 0, "failure", NULL, AT(collector.filter.failures_only),
     "Show only calls that failed."},
    {OPTION_CALLBACK, 0, "duration", "MS", AT(collector.filter.shortest),
     "Show only calls that took at least this long.", parse_milliseconds},
    {OPTION_UNSIGNED, 0, "max-events", "N", AT(view.most_lines), "Stop after N lines."},
    {OPTION_CALLBACK, 0, "payload", "N", AT(payload),
     "Show the first N bytes (default: 32) that each call reads or writes, and those that "
     "tracepoints copy.",
     parse_payload, .implied = "32", .takes_next_number = true},
    {OPTION_FLAG, 0, "no-signals", NULL, AT(hides_signals), "Print no lines for signals."},
    {OPTION_FLAG, 'T', "time", NULL, AT(view.absolute_times),
     "Show the clock's times, and not those since the start."},
    {OPTION_FLAG, 0, "no-comm", NULL, AT(view.hide_names), "Show thread ids without names."},
    {OPTION_CALLBACK, 0, "call-graph", "MODE", AT(call_graph),
     "Show the stack under each line: fp, dwarf[,SIZE] or auto.", parse_call_graph},
    {OPTION_UNSIGNED, 0, "max-stack", "N", AT(max_stack), "Show at most N frames of a stack."},
    {OPTION_UNSIGNED, 0, "min-stack", "N", AT(min_stack),
     "Show only lines whose stack has at least N frames."},
    {OPTION_FLAG, 0, "kernel-syscall-graph", NULL, AT(kernel_stacks),
     "Keep the kernel's frames in the stack of a system call."},
    {0},
};

static const struct option general_rows[] = {
    {OPTION_LIST, 'i', "input", "FILE", AT(input.paths),
     "Read a recording. Several, or a folder of them, are merged."},
    {OPTION_FLAG, 'f', "force", NULL, AT(input.force), "Read a recording that another user owns."},
    {OPTION_STRING, 'o', "output", "FILE", AT(output),
     "Write here, and not to standard error; - is standard output."},
    {OPTION_FLAG, 0, "json", NULL, AT(view.json),
     "Write JSON, one document a line, to standard output or -o."},
    {OPTION_FLAG, 0, "tool_stats", NULL, AT(tool_stats), "Say how the trace was taken."},
    {OPTION_ENUM, 0, "capture", "WAY", AT(capture), "How to capture (default: the fastest).",
     .choices = (const char *const[]){"auto", "bpf", "rings", "ptrace", NULL}},
    {OPTION_SWITCH, 0, "bpf-summary", NULL, AT(bpf), "Insist on BPF; --no-bpf-summary avoids it."},
    {OPTION_FLAG, 0, "seccomp-bpf", NULL, AT(seccomp_filter),
     "Use ptrace with a seccomp filter, so that calls not in -e run at full speed. The chosen "
     "calls then fail in untraced children, those that a sandbox refuses are not shown, set-uid "
     "programs lose their privilege, and the command is killed if stint is."},
    {OPTION_CALLBACK, 'm', "mmap-pages", "PAGES", AT(buffer_bytes),
     "The size of each buffer, in pages or as 64M.", parse_pages},
    {OPTION_CALLBACK, 'D', "delay", "MS", AT(collector.delay_ns),
     "Leave out what ends in the first MS milliseconds.", parse_milliseconds},
    {OPTION_FLAG, 0, "no-inherit", NULL, AT(target.no_inherit),
     "Do not follow new threads and processes."},
    {OPTION_RANGES, 0, "filter-pids", "PID", AT(ignored_pids), "Leave out these processes."},
    {0},
};

bool trace_wants_stacks(const struct trace_settings *settings)
{
    enum call_graph_mode mode = settings->call_graph.mode;
    return mode == CALL_GRAPH_UNSET
               ? settings->max_stack || settings->min_stack || settings->kernel_stacks
               : mode != CALL_GRAPH_NO;
}

const char *trace_flag_needing_rings(const struct trace_settings *settings)
{
    if (!settings->view.lines)
        return NULL;
    if (settings->events.others.count)
        return "a tracepoint in -e";
    if (settings->events.faults)
        return "-F without -s";
    return trace_wants_stacks(settings) ? "--call-graph" : NULL;
}

const struct option_group trace_option_groups[] = {
    {"Target", target_option_rows, AT(target)},
    {"Events", trace_event_rows, AT(events)},
    {"Summary", summary_rows, 0},
    {"View of the summary", view_option_rows, AT(display)},
    {"Lines", line_rows, 0},
    {"Capture and output", general_rows, 0},
    {"Symbols, for stacks and page faults", symbol_option_rows, AT(input)},
    {0},
};

const struct refused_option trace_refused_options[] = {
    {'c', NULL, "-s counts the calls", "strace"},
    {'y', NULL, "descriptors always show their paths and addresses", "strace"},
    {0, "bitmask-list"},
    {0, "force-btf"},
    {0, "libtraceevent_print", "'stint script' prints tracepoints by their formats"},
    {0, "map-dump", "use bpftool"},
    {0, "print-sample", "use 'stint trace record' and 'stint script'"},
    {0, "proc-map-timeout"},
    {0, "show-cpu", "use 'stint trace record' and 'stint script'"},
    {0, "show-on-off-events"},
    {0, "sort-events", "lines always come in the order in which calls end"},
    {0, "switch-off", "use --max-events"},
    {0, "switch-on", "use --delay"},
    {'v', "verbose", "use --tool_stats"},
    {0},
};
