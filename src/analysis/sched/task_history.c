#include "analysis/sched/task_history.h"

#include "event/lacks.h"
#include "tracepoint/format.h"

#define MOST_CPUS 8192
#define LONGEST_COMM 63

struct history_source {
    enum history_kind kind;
    const struct trace_field *other, *other_comm, *own, *own_comm, *first, *second;
};

static const struct {
    const char *name;
    enum history_kind kind;
    const char *other, *other_comm, *first, *second;
} tracepoints[] = {
    {"sched:sched_switch", HISTORY_SWITCH, "next_pid", "next_comm", "prev_state", "prev_state"},
    {"sched:sched_waking", HISTORY_WAKE, "pid", "comm", "pid", "pid"},
    {"sched:sched_wakeup", HISTORY_WAKE, "pid", "comm", "pid", "pid"},
    {"sched:sched_wakeup_new", HISTORY_WAKE, "pid", "comm", "pid", "pid"},
    {"sched:sched_migrate_task", HISTORY_MIGRATION, "pid", "comm", "orig_cpu", "dest_cpu"},
    {"sched:sched_stat_runtime", HISTORY_RUNTIME, "pid", "comm", "runtime", "runtime"},
};

/* What a worker leaves for the commit. */
struct item {
    struct state_change change;
    struct history_event event;
    int32_t parent; /* of a fork */
};

static struct history_source recognise(const struct trace_format *format)
{
    for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++) {
        if (!trace_format_matches(format, tracepoints[i].name))
            continue;
        struct history_source source = {
            .kind = tracepoints[i].kind,
            .other = trace_format_field(format, tracepoints[i].other),
            .other_comm = trace_format_field(format, tracepoints[i].other_comm),
            .own =
                trace_format_field(format, "prev_pid") ?: trace_format_field(format, "common_pid"),
            .own_comm = trace_format_field(format, "prev_comm"),
            .first = trace_format_field(format, tracepoints[i].first),
            .second = trace_format_field(format, tracepoints[i].second)};
        if (source.other && source.other_comm && source.own && source.first && source.second)
            return source;
    }
    return (struct history_source){0};
}

static void bind(void *context, const struct recording *recording)
{
    struct task_history *history = context;
    const struct event_table *events = &recording->info.events;
    bool has_waking = recording_info_has_tracepoint(&recording->info, "sched:sched_waking");
    change_reader_bind(&history->reader, events);
    history->sources.count = 0;
    vector_for_each (event, &events->list) {
        /* The two tell of the same wake-up. */
        bool repeats = has_waking && trace_format_matches((*event)->format, "sched:sched_wakeup");
        vector_push(&history->sources, recognise(repeats ? NULL : (*event)->format));
    }
    history->by_records = recording->tally->by_type[PERF_RECORD_SWITCH];
    history->has_runtime =
        !history->by_records &&
        recording_info_has_tracepoint(&recording->info, "sched:sched_stat_runtime");
}

static struct thread_id thread_in_fields(struct worker *worker, const struct sample *sample,
                                         int32_t tid, const struct trace_field *comm)
{
    char name[LONGEST_COMM + 1] = "";
    struct bytes text = comm ? trace_field_bytes(comm, sample->raw) : (struct bytes){0};
    if (text.size)
        memcpy(name, text.data, MIN(text.size, LONGEST_COMM));
    int32_t pid = machine_task(worker->recording->machine, tid, tid, sample->moment).pid;
    return recording_thread(worker->recording, pid, tid, *name ? name : NULL);
}

/* The machine has a longer name than the fields, if its ids are the same. */
static struct thread_id other_thread(struct worker *worker, const struct sample *sample,
                                     const struct history_source *source, bool ids_agree)
{
    int32_t tid = (int32_t)trace_field_integer(source->other, sample->raw, 0);
    struct thread_id known;
    if (source->kind != HISTORY_SWITCH && ids_agree && tid == sample->tid)
        return worker_task(worker, sample)->thread;
    if (source->kind != HISTORY_SWITCH && ids_agree &&
        recording_find_thread(worker->recording, tid, sample->moment, &known))
        return known;
    return thread_in_fields(worker, sample, tid, source->other_comm);
}

static char state_letter(uint64_t prev_state)
{
    return (char)((uint8_t)prev_state ? "SDTtXZPI"[__builtin_ctzll(prev_state)] : 'R');
}

static void take_sample(struct worker *worker, const struct sample *sample)
{
    const struct task_history *history = worker->context;
    if (sample->event->index >= history->sources.count || !sample->time || !sample->raw.size)
        return;
    const struct history_source *source = &history->sources.items[sample->event->index];
    if (!source->kind)
        return;
    struct item item = {
        .change.site = {.thread = worker_task(worker, sample)->thread, .cpu = sample->cpu}};
    change_from_sample(&history->reader, worker, sample, &item.change);
    /* A task has no id once it is reaped, nor outside the recorder's pid namespace. The
     * tracepoints' own ids hold for every task. */
    int32_t own = (int32_t)trace_field_integer(source->own, sample->raw, 0);
    if (!history->by_records && own != sample->tid) {
        item.change.tid = own;
        item.change.site.thread = thread_in_fields(worker, sample, own, source->own_comm);
    }
    uint64_t first = trace_field_integer(source->first, sample->raw, 0);
    item.event = (struct history_event){
        .kind = source->kind,
        .time = sample->time,
        .site = item.change.site,
        .other = other_thread(worker, sample, source, own == sample->tid),
        .from_cpu = (uint32_t)first,
        .to_cpu = (uint32_t)trace_field_integer(source->second, sample->raw, 0),
        .state = state_letter(first),
        .run = source->kind == HISTORY_RUNTIME ? first : 0};
    output_bytes(&worker->output, &item, sizeof item);
}

static void take_side_record(struct worker *worker, const struct side_record *side)
{
    struct item item = {.parent = side->record.type == PERF_RECORD_FORK ? side->parent.tid : -1};
    if (change_from_side_record(worker, side, &item.change))
        output_bytes(&worker->output, &item, sizeof item);
}

static const struct thread *thread_of(const struct task_history *history, struct thread_id id)
{
    return catalog_thread(history->recording->catalog, id);
}

static bool is_chosen(const struct task_history *history, struct thread_id id)
{
    return filter_accepts_thread(history->filter, history->recording->catalog,
                                 thread_of(history, id));
}

static bool is_chosen_cpu(const struct task_history *history, uint32_t cpu)
{
    return !history->filter->cpus.count || int_list_contains(&history->filter->cpus, (int)cpu);
}

static struct task_totals *task_of(struct task_history *history, struct thread_id id)
{
    uint32_t tid = (uint32_t)thread_of(history, id)->tid;
    struct u64_entry *known = u64_table_get(&history->living, tid);
    if (!known->value) {
        const struct u64_entry *parent = u64_table_find(&history->parents, tid);
        vector_push(&history->tasks,
                    (struct task_totals){id, .parent = parent ? (int32_t)parent->value : -1});
        known->value = history->tasks.count;
    }
    return &history->tasks.items[known->value - 1];
}

void delays_merge(struct delays *into, const struct delays *from)
{
    if (!into->count ||
        from->longest.until - from->longest.from > into->longest.until - into->longest.from)
        into->longest = from->longest;
    into->count += from->count;
    into->total += from->total;
}

static void add_running(struct task_history *history, struct task_totals *task,
                        const struct stretch *stretch)
{
    task->run = (struct interval){task->run.from ?: stretch->time.from, stretch->time.until};
    if (!history->has_runtime && is_chosen_cpu(history, stretch->cpu) &&
        is_chosen(history, stretch->thread))
        task->runtime += time_in_ranges(history->ranges, stretch->time);
}

static void take_stretch(void *context, const struct stretch *stretch)
{
    struct task_history *history = context;
    struct task_totals *task = task_of(history, stretch->thread);
    if (stretch->state == ACTIVITY_RUNNING) {
        add_running(history, task, stretch);
        return;
    }
    task->waited += stretch->time.until - stretch->time.from;
    if (stretch->state == ACTIVITY_RUNNABLE && stretch->next == ACTIVITY_RUNNING)
        task->delay = stretch->time;
}

/* A delay belongs to the CPU that ends it, which its stretch does not tell. */
static void count_delay(struct task_history *history, struct thread_id id, uint64_t time,
                        uint32_t cpu)
{
    struct task_totals *task = task_of(history, id);
    if (task->delay.until != time || !is_chosen(history, id) ||
        !filter_in_range(history->filter, history->ranges, time, cpu))
        return;
    delays_merge(&task->delays, &(struct delays){1, time - task->delay.from, task->delay});
}

/* Cuts a run to the chosen times, and says whether anything of it is wanted. */
static bool clip_run(struct task_history *history, struct history_event *event, struct interval run)
{
    event->run = time_in_ranges(history->ranges, run);
    return is_chosen_cpu(history, event->site.cpu) && is_chosen(history, event->site.thread) &&
           (event->run ||
            filter_in_range(history->filter, history->ranges, event->time, event->site.cpu));
}

static bool leave_idle(struct task_history *history, struct history_event *event,
                       struct cpu_totals *cpu)
{
    uint64_t since = cpu->last_switch ?: event->time;
    event->state = 'I';
    event->wait = cpu->idle_left && since > cpu->idle_left ? since - cpu->idle_left : 0;
    cpu->idle_left = event->time;
    if (!clip_run(history, event, (struct interval){since, event->time}))
        return false;
    cpu->idle += event->run;
    return true;
}

static bool leave_task(struct task_history *history, struct history_event *event)
{
    struct task_totals *task = task_of(history, event->site.thread);
    task->thread = event->site.thread;
    event->wait = task->left_as ? task->waited : 0;
    event->delay = task->delay.until - task->delay.from;
    bool is_wanted = clip_run(history, event, task->run);
    if (is_wanted) {
        statistics_add(&task->runs, event->run, false);
        *(task->left_as == 'R'   ? &task->preempted
          : task->left_as == 'D' ? &task->iowait
                                 : &task->sleep) += event->wait;
    }
    task->run = task->delay = (struct interval){0};
    task->waited = 0;
    task->is_on_cpu = false;
    task->left_as = event->state;
    task->has_ended = event->state == 'X' || event->state == 'Z';
    if (task->has_ended)
        table_remove(&history->living,
                     &(uint64_t){(uint32_t)thread_of(history, task->thread)->tid});
    return is_wanted;
}

/* If the task's last switch-out is missing, what it waited for an earlier run is not this one's. */
static void enter_task(struct task_history *history, const struct history_event *event)
{
    struct task_totals *task = task_of(history, event->other);
    if (task->is_on_cpu) {
        if (task->delay.until != event->time)
            task->delay = (struct interval){0};
        task->waited = task->delay.until - task->delay.from;
    }
    task->is_on_cpu = true;
    count_delay(history, event->other, event->time, event->site.cpu);
}

static bool take_switch(struct task_history *history, struct history_event *event)
{
    struct cpu_totals unknown = {0}, *cpu = &unknown;
    if (event->site.cpu < MOST_CPUS) {
        vector_extend(&history->cpus, (size_t)event->site.cpu + 1);
        cpu = &history->cpus.items[event->site.cpu];
    }
    bool is_wanted = thread_of(history, event->site.thread)->tid ? leave_task(history, event)
                                                                 : leave_idle(history, event, cpu);
    cpu->last_switch = event->time;
    cpu->has_switched |= is_wanted;
    if (!history->by_records && thread_of(history, event->other)->tid)
        enter_task(history, event);
    history->time = (struct interval){history->time.from ?: event->time, event->time};
    return is_wanted;
}

static bool take_event(struct task_history *history, struct history_event *event)
{
    if (event->kind == HISTORY_SWITCH)
        return take_switch(history, event);
    if (!filter_in_range(history->filter, history->ranges, event->time, event->site.cpu))
        return false;
    bool is_about_chosen = is_chosen(history, event->other);
    if (is_about_chosen && event->kind == HISTORY_MIGRATION)
        task_of(history, event->other)->migrations++;
    if (event->kind != HISTORY_RUNTIME)
        return is_about_chosen || is_chosen(history, event->site.thread);
    if (is_about_chosen && history->has_runtime)
        task_of(history, event->other)->runtime += event->run;
    return false;
}

static void take_record(struct task_history *history, const struct item *item)
{
    const struct state_change *change = &item->change;
    if (item->parent >= 0)
        u64_table_get(&history->parents, (uint32_t)change->tid)->value = (uint64_t)item->parent;
    if (change->kind == CHANGE_LOSS) {
        vector_for_each (cpu, &history->cpus)
            cpu->last_switch = cpu->idle_left = 0;
    }
    if (history->by_records || change->kind == CHANGE_LOSS)
        scheduler_apply(&history->scheduler, change);
    if (history->by_records && change->kind == CHANGE_IN)
        count_delay(history, change->site.thread, change->time, change->site.cpu);
}

/* The model gives no stretch for a thread that it cannot name. */
static void introduce(struct task_history *history, const struct history_event *event)
{
    int32_t tid = thread_of(history, event->other)->tid;
    if (!history->by_records && !u64_table_find(&history->living, (uint32_t)tid))
        scheduler_apply(
            &history->scheduler,
            &(struct state_change){.kind = CHANGE_SEEN, .tid = tid, .site.thread = event->other});
}

static struct error *commit(struct worker *worker)
{
    struct task_history *history = worker->context;
    struct item *items = (struct item *)worker->output.data;
    history->ranges = worker->time_ranges;
    for (size_t i = 0; i < worker->output.size / sizeof *items; i++) {
        struct item *item = &items[i];
        if (!item->event.kind) {
            take_record(history, item);
            continue;
        }
        if (item->change.kind) {
            introduce(history, &item->event);
            scheduler_apply(&history->scheduler, &item->change);
        }
        if (take_event(history, &item->event) && history->on_event)
            history->on_event(history->context, &item->event);
    }
    return NULL;
}

static void finish(void *context, const struct recording *recording, const interval_list *ranges)
{
    struct task_history *history = context;
    history->ranges = ranges;
    scheduler_finish(&history->scheduler, recording->tally->last_time);
    scheduler_warn_of_gaps(&history->scheduler, recording->catalog->warnings);
    history->duration = time_in_ranges(ranges, history->time);
    if (!history->reader.has_wakeups)
        warnings_add(recording->catalog->warnings, "wakeups",
                     "%s has no wake-ups, so only the delays after a preemption are known; record "
                     "with 'stint sched record'",
                     recording->name);
}

struct error *task_history_read(struct task_history *history, struct recording *recording)
{
    TRY(events_require_fields(&recording->info.events, recording->name, "sched"));
    if (!recording_info_has_tracepoint(&recording->info, "sched:sched_switch"))
        return error_create("%s has no sched:sched_switch events; record with 'stint sched record'",
                            recording->name);
    history->recording = recording;
    history->reader.wants_stacks = history->wants_stacks;
    history->scheduler =
        (struct scheduler){.on_stretch = take_stretch, .context = history, .recording = recording};
    const struct consumer consumer = {.ordered = true,
                                      .context = history,
                                      .filter = history->filter,
                                      .sample = take_sample,
                                      .side_record = take_side_record,
                                      .commit = commit,
                                      .window_begins = bind,
                                      .finish = finish};
    return pipeline_run(recording, &consumer, 1);
}

void task_history_deinit(struct task_history *history)
{
    change_reader_deinit(&history->reader);
    scheduler_deinit(&history->scheduler);
    vector_deinit(&history->tasks);
    vector_deinit(&history->cpus);
    vector_deinit(&history->sources);
    table_deinit(&history->living);
    table_deinit(&history->parents);
}
