#include "analysis/syscalls/syscall_plan.h"

#include <fnmatch.h>

#include "base/parse.h"
#include "event/lacks.h"
#include "pipeline/scan/scan_warnings.h"

/* Whether a pattern of -e names an event. */
static bool pattern_names(const char *pattern, const struct event_desc *event)
{
    return !fnmatch(pattern, event->name, 0) || trace_format_matches(event->format, pattern);
}

/* syscalls:sys_enter_X has a field for each argument, and new kernels add the strings. */
static void plan_arguments(struct event_plan *plan, const struct trace_format *format)
{
    const struct trace_field *field = plan->number + 1, *end = format->fields + format->field_count;
    for (size_t i = 0; i < SYSCALL_MOST_ARGUMENTS && field < end; i++, field++) {
        if (field->place != TRACE_FIELD_INLINE)
            break;
        AUTO_FREE char *string = xasprintf("__%s_val", field->name);
        plan->arguments[i] = field;
        plan->strings[i] = trace_format_field(format, string);
    }
}

static void plan_call(struct event_plan *plan, const struct trace_format *format, bool raw)
{
    bool is_entry = after_prefix(format->name, "sys_enter");
    plan->number = trace_format_field(format, raw ? "id" : "__syscall_nr");
    plan->number = plan->number ? plan->number : trace_format_field(format, "nr");
    plan->value = trace_format_field(format, is_entry ? "args" : "ret");
    if (!plan->number || (!plan->value && (raw || !is_entry)))
        return;
    plan->use = is_entry ? USE_ENTRY : USE_EXIT;
    if (is_entry && !raw) {
        plan->value = NULL;
        plan_arguments(plan, format);
    }
}

static void plan_plain_call(struct event_plan *plan, const struct syscall_marker *marker)
{
    const struct trace_field *number = plan->number;
    const struct trace_field *result = plan->use == USE_EXIT ? plan->value : NULL;
    if (marker->lines || plan->printed || marker->options->cgroups || number->swap ||
        __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || number->element_size < sizeof(int32_t) ||
        (result && result->element_size != sizeof(int64_t)))
        return;
    plan->number_at = number->offset;
    plan->result_at = result ? result->offset : 0;
    plan->plain_size = MAX(plan->number_at + number->element_size, plan->result_at + 8);
}

static bool is_software(const struct event_desc *event, uint64_t config)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

struct event_plan syscall_plan_event(const struct syscall_marker *marker,
                                     const struct event_desc *event)
{
    const struct syscall_replay_options *options = marker->options;
    struct event_plan plan = {0};
    vector_for_each (pattern, options->other_events)
        plan.printed |= pattern_names(*pattern, event);
    if (trace_format_matches(event->format, "raw_syscalls:sys_e*")) {
        if (options->syscalls)
            plan_call(&plan, event->format, true);
    } else if (trace_format_matches(event->format, "syscalls:sys_e*")) {
        if (options->syscalls && !marker->has_raw_calls)
            plan_call(&plan, event->format, false);
    } else if (trace_format_matches(event->format, "sched:sched_stat_runtime")) {
        plan.number = trace_format_field(event->format, "pid");
        plan.value = trace_format_field(event->format, "runtime");
        plan.use = options->runtime && plan.number && plan.value ? USE_RUNTIME : USE_NONE;
    } else if (options->major_faults && is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MAJ)) {
        plan.use = USE_MAJOR_FAULT;
    } else if (options->minor_faults && is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MIN)) {
        plan.use = USE_MINOR_FAULT;
    }
    if (plan.use == USE_ENTRY || plan.use == USE_EXIT)
        plan_plain_call(&plan, marker);
    return plan;
}

struct error *syscall_plan_check(const struct syscall_marker *marker, struct recording *recording,
                                 bool *times_by_switches)
{
    const struct syscall_replay_options *options = marker->options;
    const struct recording_info *info = &recording->info;
    const char *name = recording->name;
    TRY(events_require_fields(&info->events, name, "trace"));
    bool has[USE_MINOR_FAULT + 1] = {0}, stacks = false, cgroups = false;
    vector_for_each (each, &info->events.list) {
        struct event_plan plan = syscall_plan_event(marker, *each);
        has[plan.use] = true;
        if (plan.use == USE_ENTRY || plan.use == USE_EXIT)
            scan_warn_if_sampled(recording, *each);
        stacks |= (plan.use || plan.printed) && event_has_stacks(*each);
        cgroups |= plan.use && (*each)->attr.sample_type & PERF_SAMPLE_CGROUP;
        *times_by_switches |= options->runtime && (*each)->attr.context_switch;
        if (plan.use && !((*each)->sample.time && (*each)->sample.tid))
            return error_create("%s has no times or thread ids in the samples of %s", name,
                                (*each)->name);
    }
    const struct {
        bool lacking;
        const char *what, *flags;
    } needs[] = {
        {options->syscalls && !has[USE_ENTRY] && !has[USE_EXIT], "system calls", ""},
        {options->runtime && !has[USE_RUNTIME] && !*times_by_switches, "CPU times", " --sched"},
        {options->major_faults && !has[USE_MAJOR_FAULT], "major faults", " -F maj"},
        {options->minor_faults && !has[USE_MINOR_FAULT], "minor faults", " -F min"},
        {options->stacks && !stacks, "stacks", " -g"},
        {options->cgroups && !cgroups, "cgroups", " --all-cgroups"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
        if (needs[i].lacking)
            return error_create("%s has no %s; record it with 'stint trace record%s'", name,
                                needs[i].what, needs[i].flags);
    }
    vector_for_each (pattern, options->other_events) {
        bool found = false;
        vector_for_each (each, &info->events.list)
            found |= pattern_names(*pattern, *each);
        if (!found)
            return error_create("%s has no event '%s'; 'stint evlist' names its events", name,
                                *pattern);
    }
    if (options->syscalls && !syscall_count(info->arch))
        warnings_add(recording->catalog->warnings, "unknown-arch",
                     "%s is from an architecture whose calls have no names here", name);
    return NULL;
}
