#include "analysis/sched/changes.h"

#include "analysis/sched/waker_signs.h"
#include "tracepoint/format.h"

/* prev_state has a bit for each kind of sleep. Preemption sets a higher one, or none. */
#define SLEEP_BITS 0xffu
#define DEAD_BITS 0x30u

struct scheduler_event {
    enum change_kind kind;
    const struct trace_field *own, *other, *state, *flags;
};

static const struct {
    const char *name, *own, *other;
    enum change_kind kind;
} tracepoints[] = {
    {"sched_switch", "prev_pid", "next_pid", CHANGE_TRACED_SWITCH},
    {"sched_waking", "common_pid", "pid", CHANGE_TRACED_WAKER},
    {"sched_wakeup", "common_pid", "pid", CHANGE_TRACED_WAKE},
    {"sched_wakeup_new", "common_pid", "pid", CHANGE_TRACED_WAKE},
};

static struct scheduler_event recognise(const struct event_desc *recorded)
{
    const struct trace_format *format = recorded->format;
    if (recorded->attr.type == PERF_TYPE_SOFTWARE &&
        recorded->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES)
        return (struct scheduler_event){.kind = CHANGE_LEAVING};
    for (size_t i = 0; format && i < ARRAY_SIZE(tracepoints); i++) {
        if (strcmp(format->system, "sched") != 0 || strcmp(format->name, tracepoints[i].name) != 0)
            continue;
        struct scheduler_event event = {
            tracepoints[i].kind, trace_format_field(format, tracepoints[i].own),
            trace_format_field(format, tracepoints[i].other),
            trace_format_field(format, "prev_state"), trace_format_field(format, "common_flags")};
        if (event.own && event.other && (event.state || event.kind != CHANGE_TRACED_SWITCH))
            return event;
    }
    return (struct scheduler_event){0};
}

void change_reader_bind(struct change_reader *reader, const struct event_table *events)
{
    bool has_enqueues = false;
    vector_extend(&reader->events, events->list.count);
    for (size_t i = 0; i < events->list.count; i++) {
        const struct event_desc *event = events->list.items[i];
        reader->events.items[i] = recognise(event);
        reader->has_switches |=
            event->attr.context_switch || reader->events.items[i].kind == CHANGE_TRACED_SWITCH;
        has_enqueues |= reader->events.items[i].own && !strcmp(event->format->name, "sched_wakeup");
    }
    reader->has_switches &= events->timed;
    vector_for_each (event, &reader->events) {
        if (event->kind == CHANGE_TRACED_WAKER && !has_enqueues)
            event->kind = CHANGE_TRACED_WAKE;
        reader->has_wakeups |= event->kind == CHANGE_TRACED_WAKE;
    }
}

void change_reader_deinit(struct change_reader *reader)
{
    vector_deinit(&reader->events);
}

bool change_reader_traces(const struct change_reader *reader, const struct event_desc *event)
{
    return event->index < reader->events.count && reader->events.items[event->index].own;
}

static enum activity activity_after(uint64_t prev_state)
{
    if (prev_state & DEAD_BITS)
        return ACTIVITY_UNKNOWN;
    return prev_state & SLEEP_BITS ? ACTIVITY_BLOCKED : ACTIVITY_RUNNABLE;
}

bool change_from_sample(const struct change_reader *reader, struct worker *worker,
                        const struct sample *sample, struct state_change *change)
{
    if (sample->event->index >= reader->events.count || !sample->time)
        return false;
    const struct scheduler_event *event = &reader->events.items[sample->event->index];
    bool is_useful = event->own ? sample->raw.size > 0
                                : reader->wants_every_sample ||
                                      (event->kind == CHANGE_LEAVING && reader->wants_stacks);
    if (!is_useful)
        return false;
    *change = (struct state_change){
        .time = sample->time,
        .site = {.thread = worker_task(worker, sample)->thread,
                 .cpu = sample->cpu,
                 .has_stack = reader->wants_stacks && event->kind},
        .tid = sample->tid,
        .kind = event->kind
                    ?: sample_was_found(sample) ? CHANGE_LEAVING
                                                : CHANGE_RAN,
    };
    if (change->site.has_stack)
        change->site.stack = worker_stack(worker, sample);
    if (event->own) {
        change->traced_tid = (int32_t)trace_field_integer(event->own, sample->raw, 0);
        change->traced_other = (int32_t)trace_field_integer(event->other, sample->raw, 0);
        change->site.in_interrupt =
            event->flags && trace_field_integer(event->flags, sample->raw, 0) & IN_HARD_INTERRUPT;
    }
    if (event->kind == CHANGE_TRACED_SWITCH)
        change->next_activity = activity_after(trace_field_integer(event->state, sample->raw, 0));
    return true;
}

static enum change_kind kind_of_record(struct record record)
{
    switch (record.type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return record.misc & PERF_RECORD_MISC_SWITCH_OUT ? CHANGE_OUT : CHANGE_IN;
    case PERF_RECORD_COMM:
        return record.misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXEC : CHANGE_SEEN;
    case PERF_RECORD_FORK:
        return CHANGE_FORK;
    case PERF_RECORD_EXIT:
        return CHANGE_EXIT;
    case PERF_RECORD_LOST:
        return CHANGE_LOSS;
    default:
        return CHANGE_NONE;
    }
}

/* The mark of a pause. Tracepoints stop there, while records of switches go on. */
static bool hides_switches(const struct side_record *side)
{
    return side->record.type == PERF_RECORD_LOST_SAMPLES && side->time && !side->lost.count &&
           side->event && !side->event->attr.context_switch;
}

bool change_from_side_record(struct worker *worker, const struct side_record *side,
                             struct state_change *change)
{
    enum change_kind kind = hides_switches(side) ? CHANGE_LOSS : kind_of_record(side->record);
    if (kind == CHANGE_NONE)
        return false;
    bool is_switch = kind == CHANGE_IN || kind == CHANGE_OUT;
    int32_t pid = is_switch ? side->pid : side->subject_pid;
    int32_t tid = is_switch ? side->tid : side->subject_tid;
    bool preempted = side->record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    /* The records that describe tasks from before the recording have no time. */
    *change = (struct state_change){
        .time = side->time,
        .tid = tid,
        .site.cpu = side->cpu,
        .kind = side->time || kind == CHANGE_LOSS ? kind : CHANGE_FOUND,
        .next_activity = preempted ? ACTIVITY_RUNNABLE : ACTIVITY_BLOCKED,
    };
    if (kind == CHANGE_LOSS)
        return true;
    change->site.thread = worker_task_at(worker, pid, tid, side->moment)->thread;
    return tid > 0;
}
