/* The settings of trace, and the -e that it shares with trace record. */
#pragma once

#include "cli/options/input.h"
#include "cli/options/target_options.h"
#include "cli/options/view_options.h"
#include "session/trace_events.h"
#include "text/syscalls/syscall_view.h"

extern const struct option trace_event_rows[];

struct trace_settings {
    struct target_options target;
    struct trace_events events;
    struct input_options input;
    const char *output;
    int_list ignored_pids;
    struct syscall_collector_options collector;
    struct syscall_view_options view;
    enum view_choice display;
    bool summary_only, with_summary, asks_for_summary;
    bool tool_stats, kernel_stacks, seccomp_filter, hides_signals;
    enum choice bpf;
    enum syscall_capture capture;
    uint64_t buffer_bytes, payload, max_stack, min_stack;
    struct call_graph_spec call_graph;
};

bool trace_wants_stacks(const struct trace_settings *settings);
/* The flag whose lines only perf events can give, or NULL. */
const char *trace_flag_needing_rings(const struct trace_settings *settings);

extern const struct option_group trace_option_groups[];
extern const struct refused_option trace_refused_options[];
