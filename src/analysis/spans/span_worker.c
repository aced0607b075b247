#include "analysis/spans/span_worker.h"

#include "pipeline/workers/stack_filter.h"
#include "probe/call_fields.h"
#include "tracepoint/format.h"

static ALWAYS_INLINE uint64_t key_value(struct key_part part, const struct sample *sample)
{
    if (part.source != KEY_FIELD)
        return part.source == KEY_CPU
                   ? sample->cpu
                   : (uint32_t)(part.source == KEY_THREAD ? sample->tid : sample->pid);
    if (part.field->kind == TRACE_FIELD_INTEGER || part.field->kind == TRACE_FIELD_POINTER)
        return trace_field_integer(part.field, sample->raw, 0);
    struct bytes contents = trace_field_bytes(part.field, sample->raw);
    return hash_bytes(contents.data, contents.size);
}

/* At the entry of a system call, the kernel's frames are only the way to the tracepoint. */
static struct stack_id user_part(struct worker *worker, struct stack_id id)
{
    struct span_worker *state = worker->state;
    struct u64_entry *known = u64_table_get(&state->user_parts, id.index);
    if (LIKELY(known->value))
        return (struct stack_id){(uint32_t)(known->value - 1)};
    struct stack stack = catalog_stack(worker->catalog, id);
    size_t first = 0;
    while (first < stack.depth &&
           catalog_location(worker->catalog, stack.frames[first])->mode == PERF_RECORD_MISC_KERNEL)
        first++;
    if (first && first < stack.depth &&
        !catalog_location(worker->catalog, stack.frames[first])->marker) {
        AUTO_VECTOR VECTOR(struct location_id) part = {0};
        vector_push(&part, stack.frames[first]);
        for (size_t i = first; i < stack.depth; i++)
            vector_push(&part, stack.frames[i]);
        id = catalog_add_stack(worker->catalog, part.items, part.count);
    }
    known->value = 1 + (uint64_t)id.index;
    return id;
}

/* False if the sample has no part in the binding's spans after all. */
static ALWAYS_INLINE bool fill_mark(struct worker *worker, const struct span_binding *binding,
                                    const struct sample *sample, struct span_mark *mark)
{
    struct spans *spans = worker->context;
    struct span_worker *state = worker->state;
    const struct task_ref *task = worker_task(worker, sample);
    *mark = (struct span_mark){binding->model, task->thread, .name = binding->name};
    mark->mark.time = sample->time;
    mark->mark.cpu = (uint16_t)sample->cpu;
    mark->mark.incarnation = binding->of_thread ? task->incarnation : 0;
    mark->mark.key = key_value(binding->key[0], sample);
    for (size_t i = 1; i < binding->key_size; i++)
        mark->mark.key = hash_mix(mark->mark.key, key_value(binding->key[i], sample));

    if (binding->model.role == MARK_BEGIN) {
        struct profile *profile = spans->profile;
        mark->stack = worker_stack(worker, sample);
        if (binding->is_system_call && sample_has(sample, PERF_SAMPLE_CALLCHAIN))
            mark->stack = user_part(worker, mark->stack);
        mark->silent =
            !worker_keeps(worker, sample) ||
            (worker->filter && !(worker_accepts_task(worker, sample) &&
                                 stack_filter_accepts(worker->stack_filter, mark->stack)));
        mark->was_found = sample_was_found(sample);
        if (profile->fields.count)
            mark->fields = field_reader_read(&state->fields, worker, sample, profile);
    } else if (worker->filter) {
        mark->silent = !task->accepted || !worker_in_range(worker, sample->time, sample->cpu);
    }
    if (binding->result) {
        mark->result = (int64_t)trace_field_integer(binding->result, sample->raw, 0);
        mark->failed = binding->result->is_signed && mark->result < 0;
    }
    state->namer.worker = worker;
    return !binding->refine || binding->refine(&state->namer, binding, sample, mark);
}

static ALWAYS_INLINE void add_mark(struct worker *worker, const struct span_binding *binding,
                                   const struct sample *sample)
{
    struct span_mark *mark = worker_add_mark(worker, sizeof *mark);
    if (!fill_mark(worker, binding, sample, mark))
        worker->output.size -= sizeof *mark;
}

static void add_timed_marks(struct worker *worker, const struct sample *sample)
{
    const struct span_plan *plan = &((const struct spans *)worker->context)->plan;
    const struct event_desc *event = sample->event;
    struct timed_mark hit = {.span.mark.time = sample->time, .kind = TIMED_HIT}, *last = NULL;
    call_mark_locate(&plan->call_fields.items[event->index], sample, &hit);
    hit.cost = hit.site & CALL_SITE_STEPPED ? event->cost.stepped : event->cost.plain;
    vector_for_each (binding, &plan->by_event.items[event->index]) {
        struct timed_mark mark = hit;
        mark.kind = TIMED_SPAN;
        mark.is_system_call = binding->is_system_call;
        /* A jump back to the entry begins nothing, however the entry is paired. */
        if ((hit.site & CALL_SITE_LOOP && !binding->by_frame) ||
            !fill_mark(worker, binding, sample, &mark.span))
            continue;
        if (binding->by_frame)
            call_mark_complete(&mark);
        *(last = worker_add_mark(worker, sizeof mark)) = mark;
    }
    if (!last && event->cost.plain)
        *(last = worker_add_mark(worker, sizeof hit)) = hit;
    if (last)
        last->is_last = true;
}

static void add_task_mark(struct worker *worker, const struct side_record *side)
{
    struct record record = side->record;
    struct timed_mark mark = {.span.mark.time = side->time, .pid = side->pid, .tid = side->tid};
    if (record.type == PERF_RECORD_EXIT) {
        mark.kind = TIMED_EXIT;
        mark.pid = side->subject_pid;
        mark.tid = side->subject_tid;
    } else if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE) {
        mark.kind = !(record.misc & PERF_RECORD_MISC_SWITCH_OUT)        ? TIMED_RESUMPTION
                    : record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? TIMED_PREEMPTION
                                                                        : TIMED_SLEEP;
    } else {
        return;
    }
    mark.context = (uint32_t)mark.tid;
    *(struct timed_mark *)worker_add_mark(worker, sizeof mark) = mark;
}

static void add_change(struct worker *worker, const struct sample *sample)
{
    const struct spans *spans = worker->context;
    struct span_worker *state = worker->state;
    struct profile *profile = spans->profile;
    struct state_change change;
    if (!change_from_sample(&spans->run_queue.reader, worker, sample, &change))
        return;
    if (profile->fields.count)
        change.site.fields = field_reader_read(&state->fields, worker, sample, profile);
    vector_push(&state->changes, change);
}

void span_worker_mark_sample(struct worker *worker, const struct sample *sample)
{
    const struct spans *spans = worker->context;
    if (sample->event->index >= spans->plan.by_event.count || sample->event != sample->layout)
        return;
    if (UNLIKELY(spans->plan.has_run_queue))
        add_change(worker, sample);
    if (spans->plan.is_timed) {
        add_timed_marks(worker, sample);
        return;
    }
    vector_for_each (binding, &spans->plan.by_event.items[sample->event->index])
        add_mark(worker, binding, sample);
}

void span_worker_mark_side_record(struct worker *worker, const struct side_record *side)
{
    const struct spans *spans = worker->context;
    struct span_worker *state = worker->state;
    struct state_change change;
    if (spans->plan.has_run_queue && change_from_side_record(worker, side, &change)) {
        change.site.fields = spans->no_fields;
        vector_push(&state->changes, change);
    }
    if (spans->plan.is_timed)
        add_task_mark(worker, side);
    if (spans->for_table && side->record.type == PERF_RECORD_EXIT)
        vector_push(&state->exits, (struct u64_entry){(uint32_t)side->subject_tid, {side->time}});
    if (!side_record_is_loss(side))
        return;
    const struct timed_mark loss = {
        .span.mark = {.time = side->time, .cpu = (uint16_t)side->cpu, .role = MARK_LOSS}};
    output_bytes(&worker->output, &loss, spans->pairing.options.mark_size);
}

void span_worker_release(struct worker *worker)
{
    struct span_worker *state = worker->state;
    span_namer_deinit(&state->namer);
    field_reader_deinit(&state->fields);
    vector_deinit(&state->changes);
    vector_deinit(&state->exits);
    table_deinit(&state->user_parts);
}
