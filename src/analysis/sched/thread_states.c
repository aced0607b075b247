#include "analysis/sched/thread_states.h"

#include "tracepoint/format.h"

/* prev_state has a bit for each kind of sleep. Preemption sets a higher one, or none. */
#define SLEEP_BITS 0xffu
#define DEAD_BITS 0x30u
#define NOTABLE_GAP_PERCENT 5

enum change_kind {
    CHANGE_NONE,
    CHANGE_TRACED_SWITCH,
    CHANGE_TRACED_WAKE,
    CHANGE_IN,
    CHANGE_OUT,
    CHANGE_SEEN,
    CHANGE_EXEC,
    CHANGE_FORK,
    CHANGE_EXIT,
    CHANGE_LOSS,
};

/* A recording may have each switch twice: as a tracepoint and as a record. */
enum witness {
    BY_TRACEPOINT = 1,
    BY_RECORD = 2,
};

struct scheduler_event {
    enum change_kind kind;
    const struct trace_field *own, *other, *state;
};

struct followed_thread {
    uint64_t key;
    struct thread_id thread;
    enum activity activity;
    uint32_t cpu;
    uint64_t since, losses;
    unsigned witnesses; /* of its last switch */
    bool named;
    bool steady; /* its last switch followed from the one before */
};

static const struct {
    const char *name, *own, *other;
    enum change_kind kind;
} tracepoints[] = {
    {"sched_switch", "prev_pid", "next_pid", CHANGE_TRACED_SWITCH},
    {"sched_waking", "common_pid", "pid", CHANGE_TRACED_WAKE},
    {"sched_wakeup", "common_pid", "pid", CHANGE_TRACED_WAKE},
    {"sched_wakeup_new", "common_pid", "pid", CHANGE_TRACED_WAKE},
};

const char *activity_name(enum activity activity)
{
    static const char *const names[] = {"unknown", "running", "runnable", "blocked"};
    return names[activity];
}

static struct scheduler_event recognise(const struct trace_format *format)
{
    for (size_t i = 0; format && i < ARRAY_SIZE(tracepoints); i++) {
        if (strcmp(format->system, "sched") != 0 || strcmp(format->name, tracepoints[i].name) != 0)
            continue;
        struct scheduler_event event = {tracepoints[i].kind,
                                        trace_format_field(format, tracepoints[i].own),
                                        trace_format_field(format, tracepoints[i].other),
                                        trace_format_field(format, "prev_state")};
        if (event.own && event.other && (event.state || event.kind != CHANGE_TRACED_SWITCH))
            return event;
    }
    return (struct scheduler_event){0};
}

bool thread_states_bind(struct thread_states *states, const struct event_table *events)
{
    bool has_switches = false;
    vector_extend(&states->events, events->list.count);
    for (size_t i = 0; i < events->list.count; i++) {
        const struct event_desc *event = events->list.items[i];
        states->events.items[i] = recognise(event->format);
        has_switches |=
            event->attr.context_switch || states->events.items[i].kind == CHANGE_TRACED_SWITCH;
    }
    return has_switches && events->timed;
}

void thread_states_deinit(struct thread_states *states)
{
    vector_deinit(&states->events);
    table_deinit(&states->threads);
    table_deinit(&states->tids);
}

static enum activity activity_after(uint64_t prev_state)
{
    if (prev_state & DEAD_BITS)
        return ACTIVITY_UNKNOWN;
    return prev_state & SLEEP_BITS ? ACTIVITY_BLOCKED : ACTIVITY_RUNNABLE;
}

bool state_change_from_sample(const struct thread_states *states, struct worker *worker,
                              const struct sample *sample, struct state_change *change)
{
    if (sample->event->index >= states->events.count)
        return false;
    const struct scheduler_event *event = &states->events.items[sample->event->index];
    if (event->kind == CHANGE_NONE || !sample->raw.size || !sample->time)
        return false;
    *change = (struct state_change){
        .time = sample->time,
        .thread = worker_task(worker, sample)->thread,
        .tid = sample->tid,
        .traced_tid = (int32_t)trace_field_integer(event->own, sample->raw, 0),
        .traced_other = (int32_t)trace_field_integer(event->other, sample->raw, 0),
        .cpu = sample->cpu,
        .kind = event->kind,
    };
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

bool state_change_from_side_record(struct worker *worker, const struct side_record *side,
                                   struct state_change *change)
{
    enum change_kind kind = kind_of_record(side->record);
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
        .cpu = side->cpu,
        .kind = side->time || kind == CHANGE_LOSS ? kind : CHANGE_SEEN,
        .next_activity = preempted ? ACTIVITY_RUNNABLE : ACTIVITY_BLOCKED,
    };
    if (kind == CHANGE_LOSS)
        return true;
    change->thread = worker_task_at(worker, pid, tid, side->moment)->thread;
    return tid > 0;
}

/* NULL for the idle task and for one without an id. */
static struct followed_thread *follow(struct thread_states *states, int32_t tid)
{
    if (tid <= 0)
        return NULL;
    struct followed_thread *thread = table_get(&states->threads, &(uint64_t){(uint64_t)tid});
    if (thread->losses != states->losses) {
        thread->losses = states->losses;
        thread->activity = ACTIVITY_UNKNOWN;
        thread->witnesses = 0;
        thread->steady = false;
    }
    return thread;
}

static struct followed_thread *follow_traced(struct thread_states *states, int32_t traced_tid)
{
    const struct u64_entry *known = u64_table_find(&states->tids, (uint32_t)traced_tid);
    if (known)
        return follow(states, (int32_t)known->value);
    return states->in_namespace ? NULL : follow(states, traced_tid);
}

static struct followed_thread *follow_subject(struct thread_states *states,
                                              const struct state_change *change)
{
    if (change->tid > 0 && change->traced_tid > 0 && change->tid != change->traced_tid) {
        states->in_namespace = true;
        u64_table_get(&states->tids, (uint32_t)change->traced_tid)->value = (uint64_t)change->tid;
    }
    struct followed_thread *thread = follow(states, change->tid);
    if (thread) {
        thread->thread = change->thread;
        thread->named = true;
    }
    return thread;
}

static void end_stretch(struct thread_states *states, const struct followed_thread *thread)
{
    if (!thread->named || thread->activity == ACTIVITY_UNKNOWN || thread->since >= states->latest)
        return;
    struct stretch stretch = {thread->thread,
                              thread->activity,
                              thread->activity == ACTIVITY_RUNNING ? thread->cpu : NO_CPU,
                              {thread->since, states->latest}};
    states->on_stretch(states->context, &stretch);
}

static void begin_stretch(const struct thread_states *states, struct followed_thread *thread,
                          enum activity activity)
{
    thread->activity = activity;
    thread->since = states->latest;
}

static bool runs_on(const struct followed_thread *thread, uint32_t cpu)
{
    return thread->activity == ACTIVITY_RUNNING &&
           (thread->cpu == cpu || thread->cpu == NO_CPU || cpu == NO_CPU);
}

static void switch_to(struct thread_states *states, struct followed_thread *thread,
                      enum activity activity, uint32_t cpu, enum witness witness)
{
    if (!thread)
        return;
    bool comes_in = activity == ACTIVITY_RUNNING, was_in = thread->activity == ACTIVITY_RUNNING;
    bool is_repeat = comes_in ? runs_on(thread, cpu) : !was_in;
    if (is_repeat && thread->witnesses && !(thread->witnesses & witness)) {
        thread->witnesses |= witness;
        return;
    }
    thread->steady =
        comes_in ? !was_in && thread->activity != ACTIVITY_UNKNOWN : runs_on(thread, cpu);
    states->departures += !comes_in;
    states->unmatched_departures +=
        !comes_in && !thread->steady && thread->activity != ACTIVITY_UNKNOWN;
    if (thread->steady)
        end_stretch(states, thread);
    begin_stretch(states, thread, activity);
    thread->cpu = cpu;
    thread->witnesses = witness;
}

static void wake(struct thread_states *states, struct followed_thread *thread)
{
    if (!thread || thread->activity == ACTIVITY_RUNNING || thread->activity == ACTIVITY_RUNNABLE)
        return;
    end_stretch(states, thread);
    begin_stretch(states, thread, ACTIVITY_RUNNABLE);
}

/* Between a birth and a death, whatever was known of the tid is of another task. */
static void restart(struct thread_states *states, struct followed_thread *thread,
                    enum activity activity, uint32_t cpu)
{
    begin_stretch(states, thread, activity);
    thread->cpu = cpu;
    thread->witnesses = 0;
    thread->steady = false;
}

static void apply_to_subject(struct thread_states *states, struct followed_thread *thread,
                             const struct state_change *change)
{
    switch (change->kind) {
    case CHANGE_TRACED_SWITCH:
        switch_to(states, thread, change->next_activity, change->cpu, BY_TRACEPOINT);
        break;
    case CHANGE_IN:
        switch_to(states, thread, ACTIVITY_RUNNING, change->cpu, BY_RECORD);
        break;
    case CHANGE_OUT:
        switch_to(states, thread, change->next_activity, change->cpu, BY_RECORD);
        break;
    case CHANGE_EXEC:
        if (thread->activity != ACTIVITY_RUNNING)
            restart(states, thread, ACTIVITY_RUNNING, change->cpu);
        break;
    case CHANGE_FORK:
        restart(states, thread, ACTIVITY_RUNNABLE, NO_CPU);
        break;
    case CHANGE_EXIT:
        if (runs_on(thread, change->cpu))
            end_stretch(states, thread);
        restart(states, thread, ACTIVITY_UNKNOWN, NO_CPU);
        break;
    default:
        break;
    }
}

void thread_states_apply(struct thread_states *states, const struct state_change *change)
{
    states->latest = MAX(states->latest, change->time);
    if (change->kind == CHANGE_LOSS) {
        states->losses++;
        return;
    }
    struct followed_thread *thread = follow_subject(states, change);
    /* A task's last switch comes after it has given up its id. */
    if (!thread && change->kind == CHANGE_TRACED_SWITCH)
        thread = follow_traced(states, change->traced_tid);
    if (thread)
        apply_to_subject(states, thread, change);
    if (change->kind == CHANGE_TRACED_SWITCH)
        switch_to(states, follow_traced(states, change->traced_other), ACTIVITY_RUNNING,
                  change->cpu, BY_TRACEPOINT);
    else if (change->kind == CHANGE_TRACED_WAKE)
        wake(states, follow_traced(states, change->traced_other));
}

void thread_states_finish(struct thread_states *states, uint64_t time)
{
    states->latest = MAX(states->latest, time);
    vector_for_each (thread, &states->threads) {
        if (thread->steady && thread->losses == states->losses)
            end_stretch(states, thread);
    }
    table_clear(&states->threads);
}

bool thread_states_warn_of_gaps(const struct thread_states *states, struct warnings *warnings)
{
    if (states->unmatched_departures * 100 <= states->departures * NOTABLE_GAP_PERCENT)
        return false;
    warnings_add(warnings, "thread_states",
                 "%" PRIu64 " of the %" PRIu64 " times that a thread left a CPU, it had not been "
                 "seen to start running, so the timeline has gaps; record with --timeline",
                 states->unmatched_departures, states->departures);
    return true;
}
