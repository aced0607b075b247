#include "session/trace_events.h"

#include "capture/syscalls/kernel_filter.h"

static struct error *add_events(event_spec_list *specs, const char *text, const char *filter)
{
    size_t first = specs->count;
    TRY(event_specs_parse(text, specs));
    for (size_t i = first; i < specs->count; i++) {
        struct event_spec *spec = &specs->items[i];
        if (!spec->period && !spec->frequency && spec->attr.type == PERF_TYPE_SOFTWARE &&
            !event_is_clock(&spec->attr))
            spec->period = 1;
    }
    return filter ? event_specs_set_filter(specs, first, filter) : NULL;
}

struct error *trace_events_prepare(const struct trace_events *events, bool live,
                                   event_spec_list *specs, struct sampling_options *sampling)
{
    if (events->syscalls == CHOICE_YES) {
        AUTO_FREE char *filter = kernel_filter_compile(&events->selection, live);
        sampling->syscalls = &events->selection;
        TRY(add_events(specs, "raw_syscalls:sys_enter", filter));
        TRY(add_events(specs, "raw_syscalls:sys_exit", filter));
        vector_last(specs)->call_graph.mode = CALL_GRAPH_NO;
    }
    if (events->faults & FAULTS_MAJOR)
        TRY(add_events(specs, "major-faults", NULL));
    if (events->faults & FAULTS_MINOR)
        TRY(add_events(specs, "minor-faults", NULL));
    vector_for_each (event, &events->others)
        TRY(add_events(specs, event->text, event->filter));
    sampling->sample_address |= events->faults != 0;
    /* Not sched_stat_runtime, which is lost when another task's wake-up causes it. */
    sampling->switch_events |= events->sched;
    return NULL;
}

size_t trace_events_own_count(const struct trace_events *events)
{
    return (events->syscalls == CHOICE_YES ? 2u : 0u) + (size_t)__builtin_popcount(events->faults);
}

void trace_events_deinit(struct trace_events *events)
{
    syscall_selection_deinit(&events->selection);
    vector_for_each (event, &events->others)
        free(event->text);
    vector_deinit(&events->others);
}
