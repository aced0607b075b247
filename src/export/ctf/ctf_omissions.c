#include "export/ctf/ctf_omissions.h"

#include "base/parse.h"
#include "spec/timeline.h"
#include "tracepoint/format.h"

static bool serves_views(const struct recording_info *info, const char *tracepoint)
{
    const char *call = after_prefix(tracepoint, "raw_syscalls:");
    vector_for_each (event, &info->events.list) {
        if (call && (*event)->format && event_has_fields(*event) &&
            after_prefix((*event)->format->name, call))
            return true;
    }
    const struct event_desc *event = recording_info_event(info, tracepoint);
    return event && event_has_fields(event);
}

static void warn_of_empty_views(const struct recording *recording)
{
    const struct recording_info *info = &recording->info;
    struct warnings *warnings = recording->catalog->warnings;
    AUTO_OUTPUT struct output views = OUTPUT_MEMORY;
    for (const struct timeline_event *row = timeline_events; row->tracepoint; row++) {
        if (row->views && !serves_views(info, row->tracepoint))
            output_printf(&views, "%s%s (no %s)", views.size ? ", " : "", row->views,
                          row->tracepoint);
    }
    if (views.size)
        warnings_add(warnings, "empty_views",
                     "these views will stay empty: %s; record with 'stint record --timeline -a'",
                     output_as_string(&views));
    const struct event_desc *switches = recording_info_event(info, "sched:sched_switch");
    if (switches && switches->attr.enable_on_exec)
        warnings_add(warnings, "partial_views",
                     "%s follows one command, so it lacks the switches to that command and views "
                     "of CPU usage will be wrong; record with -a",
                     recording->name);
}

void ctf_warn_of_omissions(const struct recording *recording, const struct ctf_streams *streams)
{
    static const struct {
        uint64_t flags;
        bool when_present;
        const char *code, *text;
    } rows[] = {
        {PERF_SAMPLE_CPU, false, "no_cpu",
         "have no CPU, so they are put on CPU 0; record with --sample-cpu"},
        {PERF_SAMPLE_TIME, false, "no_time", "have no time, only an order; record with -T"},
        {PERF_SAMPLE_BRANCH_STACK, true, "branches",
         "have branch records, which are left out; 'stint script -F +brstack' prints them"},
    };
    struct warnings *warnings = recording->catalog->warnings;
    vector_for_each (event, &recording->info.events.list) {
        for (size_t i = 0; i < ARRAY_SIZE(rows) && !event_is_dummy(*event); i++) {
            if (!!((*event)->attr.sample_type & rows[i].flags) == rows[i].when_present)
                warnings_add(warnings, rows[i].code, "samples of %s %s", recording->name,
                             rows[i].text);
        }
    }
    if (streams->delayed)
        warnings_add(warnings, "disorder",
                     "%" PRIu64 " events are out of order, which CTF does not allow; each has the "
                     "time of the one before it",
                     streams->delayed);
    if (!streams->list.count)
        warnings_add(warnings, "empty", "the trace has no events; widen the filters");
    warn_of_empty_views(recording);
}
