#include "cli/commands/trace_events.h"

/* The kernel refuses a filter longer than a page. */
#define LONGEST_FILTER 4000

/* Numbers mean other calls in a 32-bit program, so a number passes if either meaning is chosen. */
static bool number_is_needed(const struct syscall_selection *selection, int number, bool with_exits)
{
    const enum arch arches[] = {ARCH_NATIVE, syscall_compat_arch(ARCH_NATIVE)};
    for (size_t i = 0; i < ARRAY_SIZE(arches); i++) {
        const struct syscall *call = syscall_find(arches[i], number);
        if (syscall_selection_has(selection, arches[i], number) ||
            (with_exits && call && call->result == SYSCALL_NEVER))
            return true;
    }
    return false;
}

/* NULL if the kernel should pass everything. -1 is the number with which sigreturn ends. */
static char *kernel_filter(const struct syscall_selection *selection, bool with_exits)
{
    if (!syscall_selection_is_narrow(selection))
        return NULL;
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    output_printf(&text, "id < 0 || id >= %d", SYSCALL_USUAL_NUMBERS);
    for (int number = 0; number < SYSCALL_USUAL_NUMBERS; number++) {
        int first = number;
        while (number < SYSCALL_USUAL_NUMBERS && number_is_needed(selection, number, with_exits))
            number++;
        if (number == first + 1)
            output_printf(&text, " || id == %d", first);
        else if (number > first)
            output_printf(&text, " || (id >= %d && id < %d)", first, number);
    }
    return text.size > LONGEST_FILTER ? NULL : output_take_string(&text);
}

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
                                   struct capture_options *capture)
{
    event_spec_list *specs = &capture->events.specs;
    if (events->syscalls == CHOICE_YES) {
        AUTO_FREE char *filter = kernel_filter(&events->selection, live);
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
    capture->sampling.sample_address |= events->faults != 0;
    /* Not sched_stat_runtime, which is lost when another task's wake-up causes it. */
    capture->sampling.switch_events |= events->sched;
    return NULL;
}

size_t trace_events_own_count(const struct trace_events *events)
{
    return (events->syscalls == CHOICE_YES ? 2u : 0u) + (size_t)__builtin_popcount(events->faults);
}
