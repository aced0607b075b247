#include "analysis/syscalls/syscall_marks.h"

#include "base/escape.h"
#include "pipeline/stacks/frames.h"
#include "pipeline/workers/streak.h"
#include "syscall/contents.h"
#include "syscall/decode.h"
#include "tracepoint/format.h"

static OUT_OF_LINE void plan_events(struct worker *worker)
{
    const struct syscall_marker *marker = worker->context;
    struct syscall_marker_state *state = worker->state;
    const struct recording_info *info = &worker->recording->info;
    state->texts.fd = -1;
    while (state->plans.count < info->events.list.count)
        vector_push(&state->plans,
                    syscall_plan_event(marker, info->events.list.items[state->plans.count]));
}

static OUT_OF_LINE void choose_arch(struct worker *worker, const struct address_space *space)
{
    struct syscall_marker_state *state = worker->state;
    enum arch arch = worker->recording->info.arch;
    if (syscall_compat_arch(arch) && address_space_is_32_bit(space))
        arch = syscall_compat_arch(arch);
    if (!state->space_id || arch != state->arch) {
        state->execve = (int32_t)syscall_number(arch, "execve");
        state->execveat = (int32_t)syscall_number(arch, "execveat");
    }
    state->arch = arch;
    state->space_id = space ? space->id + 1 : 1;
}

static ALWAYS_INLINE void start_mark(struct syscall_mark *mark, const struct task_ref *task,
                                     unsigned role, uint64_t time, uint32_t cpu)
{
    mark->mark = (struct mark){.key = (uint32_t)task->tid,
                               .time = time,
                               .incarnation = task->incarnation,
                               .cpu = (uint16_t)cpu,
                               .role = (uint8_t)role};
    mark->thread = task->thread;
    mark->cgroup = 0;
    mark->was_found = false;
}

static ALWAYS_INLINE struct syscall_mark *add_mark(struct worker *worker,
                                                   const struct task_ref *task, unsigned role,
                                                   uint64_t time, uint32_t cpu)
{
    const struct syscall_marker *marker = worker->context;
    struct syscall_mark *mark = worker_add_mark(worker, marker->mark_size);
    start_mark(mark, task, role, time, cpu);
    return mark;
}

static ALWAYS_INLINE struct syscall_mark *add_sample_mark(struct worker *worker,
                                                          const struct task_ref *task,
                                                          unsigned role,
                                                          const struct sample *sample)
{
    const struct syscall_marker *marker = worker->context;
    struct syscall_mark *mark = add_mark(worker, task, role, sample->time, sample->cpu);
    if (UNLIKELY(marker->options->cgroups) && sample_has(sample, PERF_SAMPLE_CGROUP))
        mark->cgroup = (uint32_t)sample->cgroup;
    if (UNLIKELY(marker->lines)) {
        mark->has_stack = marker->options->stacks && event_has_stacks(sample->event);
        if (mark->has_stack)
            mark->stack = worker_stack(worker, sample);
    }
    return mark;
}

static void copy_arguments(struct syscall_mark *mark, const struct event_plan *plan,
                           struct bytes raw, struct output *contents)
{
    const struct syscall *call = syscall_find(mark->arch, mark->number);
    for (unsigned i = 0; i < SYSCALL_MOST_ARGUMENTS; i++) {
        const struct trace_field *field = plan->value ? plan->value : plan->arguments[i];
        mark->arguments[i] = field ? trace_field_integer(field, raw, plan->value ? i : 0) : 0;
        if (!plan->strings[i] || !call || i >= call->argument_count ||
            call->arguments[i].kind != SYSCALL_STRING)
            continue;
        struct bytes text = trace_field_bytes(plan->strings[i], raw);
        if (text.size && *text.data)
            contents_add(contents, (struct piece_head){.kind = PIECE_TEXT, .argument = i & 7},
                         (struct bytes){text.data, strnlen((const char *)text.data, text.size)});
    }
}

static OUT_OF_LINE void complete_line(struct worker *worker, struct syscall_mark *mark,
                                      const struct event_plan *plan, struct bytes raw)
{
    struct output *texts = &((struct syscall_marker_state *)worker->state)->texts;
    struct bytes copied = contents_decode(raw);
    mark->text = texts->size;
    output_bytes(texts, copied.data, copied.size);
    if (plan->use == USE_ENTRY)
        copy_arguments(mark, plan, raw, texts);
    mark->contents_size = (uint32_t)(texts->size - mark->text);
}

static ALWAYS_INLINE void set_number(struct syscall_mark *mark, int32_t number,
                                     const struct syscall_marker_state *state)
{
    mark->number = number;
    /* sigreturn ends with the number -1, which is ANY_TAG. */
    mark->mark.tag = (uint32_t)number;
    /* An exec may end as another architecture's. */
    if (UNLIKELY(number == state->execve || number == state->execveat) &&
        mark->mark.role == MARK_BEGIN) {
        mark->mark.flags = MARK_SURVIVES_EXEC;
        mark->mark.tag = ANY_TAG;
    }
}

static ALWAYS_INLINE void mark_call(struct worker *worker, const struct task_ref *task,
                                    const struct event_plan *plan, const struct sample *sample)
{
    struct syscall_marker_state *state = worker->state;
    if (UNLIKELY(state->space_id != (task->space ? task->space->id + 1 : 1)))
        choose_arch(worker, task->space);
    state->caller = *task;
    struct syscall_mark *mark =
        add_sample_mark(worker, task, plan->use == USE_ENTRY ? MARK_BEGIN : MARK_END, sample);
    mark->arch = (uint16_t)state->arch;
    mark->was_found = sample_was_found(sample);
    set_number(mark, (int32_t)trace_field_integer(plan->number, sample->raw, 0), state);
    if (plan->use == USE_EXIT)
        mark->value = (int64_t)trace_field_integer(plan->value, sample->raw, 0);
    if (((const struct syscall_marker *)worker->context)->lines)
        complete_line(worker, mark, plan, sample->raw);
}

static void write_place(const struct location *location, struct output *text)
{
    struct frame frame = location_function(location);
    if (frame.function) {
        escape_text(text, frame.function);
        output_printf(text, "+%#" PRIx64, location->offset - frame.start);
    } else {
        output_printf(text, "%#" PRIx64, location->offset);
    }
}

static char mapping_kind(struct worker *worker, const struct sample *sample)
{
    const struct address_space *space = worker_task(worker, sample)->space;
    const struct mapping *mapping =
        space ? address_space_find(space, sample->addr, sample->moment, &INTERVAL_ALWAYS) : NULL;
    return !mapping ? '?' : mapping->executable ? 'x' : 'd';
}

static void write_fault(struct worker *worker, const struct sample *sample, struct output *text)
{
    const struct catalog *catalog = worker->catalog;
    const struct location *code = catalog_location(catalog, worker_location(worker, sample));
    const struct location *data = catalog_location(
        catalog, worker_locate(worker, sample, PERF_RECORD_MISC_USER, sample->addr));
    output_string(text, " [");
    write_place(code, text);
    output_string(text, "] => ");
    if (data->image) {
        escape_text(text, location_object_path(data));
        output_char(text, '@');
    }
    output_printf(text, "%#" PRIx64 " (%c%c)", data->offset, mapping_kind(worker, sample),
                  location_level(code));
}

static void write_fields(const struct sample *sample, struct output *text)
{
    const struct trace_format *format = sample->event->format;
    const char *separator = "";
    output_char(text, '(');
    for (size_t i = 0; format && i < format->field_count; i++) {
        const struct trace_field *field = &format->fields[i];
        if (field->common)
            continue;
        output_string(text, separator);
        escape_text(text, field->name);
        output_string(text, ": ");
        if (field->kind == TRACE_FIELD_STRING)
            syscall_decode_string(trace_field_bytes(field, sample->raw), text);
        else
            trace_field_print(field, sample->raw, text);
        separator = ", ";
    }
    output_char(text, ')');
}

static void add_text(struct worker *worker, struct syscall_mark *mark, const struct sample *sample)
{
    struct output *texts = &((struct syscall_marker_state *)worker->state)->texts;
    const char *name = mark->mark.role == ROLE_EVENT         ? sample->event->name
                       : mark->mark.role == ROLE_MAJOR_FAULT ? "majfault"
                                                             : "minfault";
    mark->text = texts->size;
    output_bytes(texts, name, strlen(name) + 1);
    if (mark->mark.role == ROLE_EVENT)
        write_fields(sample, texts);
    else
        write_fault(worker, sample, texts);
    output_char(texts, 0);
}

static OUT_OF_LINE void mark_other(struct worker *worker, const struct task_ref *task,
                                   const struct event_plan *plan, const struct sample *sample)
{
    const struct syscall_marker *marker = worker->context;
    /* Looking up a stack or an address may move the cached task. */
    struct task_ref own = *task;
    if (!worker_in_range(worker, sample->time, sample->cpu))
        return;
    if (plan->use == USE_RUNTIME) {
        struct syscall_mark *mark = add_mark(worker, &own, ROLE_RUNTIME, sample->time, sample->cpu);
        mark->mark.key = (uint32_t)trace_field_integer(plan->number, sample->raw, 0);
        mark->value = (int64_t)trace_field_integer(plan->value, sample->raw, 0);
    } else if (plan->use == USE_MAJOR_FAULT || plan->use == USE_MINOR_FAULT) {
        struct syscall_mark *mark = add_sample_mark(
            worker, &own, plan->use == USE_MAJOR_FAULT ? ROLE_MAJOR_FAULT : ROLE_MINOR_FAULT,
            sample);
        mark->value = (int64_t)sample->period;
        if (marker->lines)
            add_text(worker, mark, sample);
    }
    if (plan->printed && marker->lines)
        add_text(worker, add_sample_mark(worker, &own, ROLE_EVENT, sample), sample);
}

static ALWAYS_INLINE bool is_wanted(const struct worker *worker, const struct task_ref *task)
{
    const int_list *ignored =
        ((const struct syscall_marker *)worker->context)->options->ignored_pids;
    return task->accepted && (LIKELY(!ignored->count) || !int_list_contains(ignored, task->pid));
}

void syscall_marks_sample(struct worker *worker, const struct sample *sample)
{
    const struct syscall_marker_state *state = worker->state;
    if (UNLIKELY(sample->event->index >= state->plans.count))
        plan_events(worker);
    const struct event_plan *plan = &state->plans.items[sample->event->index];
    if (!plan->use && !plan->printed)
        return;
    const struct task_ref *task = worker_task(worker, sample);
    if (!is_wanted(worker, task))
        return;
    bool is_call = plan->use == USE_ENTRY || plan->use == USE_EXIT;
    /* The tasks of other pid namespaces all have the id 0, so their calls cannot be paired. */
    if (LIKELY(is_call && sample->tid > 0))
        mark_call(worker, task, plan, sample);
    if (UNLIKELY(!is_call || plan->printed))
        mark_other(worker, worker_task(worker, sample), plan, sample);
}

/* Nearly every sample of a summary is a plain call by the thread that made the last one. */
void syscall_marks_streak(struct worker *worker, struct streak *shared)
{
    /* Copies, which the compiler can keep in registers while marks are written. */
    const struct syscall_marker_state state = *(struct syscall_marker_state *)worker->state;
    const struct sample *first = shared->first;
    struct streak streak = *shared;
    if (first->tid != state.caller.tid || first->pid != state.caller.pid)
        return;
    interval_narrow(&streak.times, state.caller.valid);
    struct syscall_mark model = {0};
    start_mark(&model, &state.caller, MARK_BEGIN, 0, first->cpu);
    model.arch = (uint16_t)state.arch;
    model.was_found = sample_was_found(first);
    for (struct streak_sample next; streak_peek(&streak, &next); streak_pass(&streak, &next)) {
        if (UNLIKELY(next.event->index >= state.plans.count))
            break;
        const struct event_plan *plan = &state.plans.items[next.event->index];
        if (UNLIKELY(!plan->plain_size) || UNLIKELY(next.raw.size < plan->plain_size))
            break;
        struct syscall_mark *mark = worker_add_mark(worker, BARE_MARK_SIZE);
        memcpy(mark, &model, BARE_MARK_SIZE);
        mark->mark.time = next.time;
        mark->mark.role = plan->use == USE_ENTRY ? MARK_BEGIN : MARK_END;
        mark->value = (int64_t)load_u64(next.raw.data + plan->result_at, false);
        set_number(mark, (int32_t)load_u32(next.raw.data + plan->number_at, false), &state);
    }
    shared->at = streak.at;
}

void syscall_marks_window_done(struct worker *worker)
{
    ((struct syscall_marker_state *)worker->state)->caller = (struct task_ref){0};
}

static void mark_task(struct worker *worker, const struct side_record *side, unsigned role,
                      int32_t pid, int32_t tid)
{
    const struct task_ref *task = worker_task_at(worker, pid, tid, side->moment);
    if (tid > 0 && is_wanted(worker, task))
        add_mark(worker, task, role, side->time, side->cpu);
}

static void mark_cgroup_path(struct worker *worker, const struct side_record *side)
{
    struct name_id path = catalog_add_name(worker->catalog, side->cgroup.path);
    struct syscall_mark *mark = add_mark(worker, &(struct task_ref){0}, ROLE_CGROUP_PATH, 0, 0);
    mark->cgroup = (uint32_t)side->cgroup.id;
    mark->value = path.index;
}

void syscall_marks_side_record(struct worker *worker, const struct side_record *side)
{
    const struct syscall_marker *marker = worker->context;
    uint32_t type = side->record.type;
    if (side_record_is_loss(side)) {
        add_mark(worker, &(struct task_ref){0}, MARK_LOSS, side->time, side->cpu);
    } else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == PERF_RECORD_COMM) {
        unsigned role = type == PERF_RECORD_FORK   ? ROLE_BIRTH
                        : type == PERF_RECORD_EXIT ? ROLE_DEATH
                                                   : ROLE_RENAME;
        mark_task(worker, side, role, side->subject_pid, side->subject_tid);
    } else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) {
        bool out = side->record.misc & PERF_RECORD_MISC_SWITCH_OUT;
        if (marker->options->runtime && worker_in_range(worker, side->time, side->cpu))
            mark_task(worker, side, out ? ROLE_SWITCH_OUT : ROLE_SWITCH_IN, side->pid, side->tid);
    } else if (type == PERF_RECORD_CGROUP) {
        mark_cgroup_path(worker, side);
    }
}

void syscall_marks_release(struct worker *worker)
{
    struct syscall_marker_state *state = worker->state;
    vector_deinit(&state->plans);
    output_deinit(&state->texts);
}
