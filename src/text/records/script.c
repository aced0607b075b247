#include "text/records/script.h"

#include "analysis/profile/field_set.h"
#include "base/digits.h"
#include "base/escape.h"
#include "base/file.h"
#include "pipeline/stacks/frames.h"
#include "text/records/script_hardware.h"
#include "text/records/side_line.h"

#define TASK_FIELDS (SHOW_COMM | SHOW_PID | SHOW_TID)
#define LOCATION_FIELDS (SHOW_IP | SHOW_SYM | SHOW_SYMOFF | SHOW_DSO | SHOW_SRCLINE)
/* Copies go in steps of this many bytes, so the pool and the output both have that much to spare.
 */
#define COPY_STEP 32

struct script {
    const struct script_style *style;
    struct output *output;
    uint64_t base_time; /* what relative times count from; 0 before the first */
};

/* A place in a batch's text for a time that depends on the batches before it. */
struct late_time {
    size_t at;
    uint64_t time;
};

/* Text that is printed again and again is formatted once, into the worker's pool. */
struct snippet {
    uint32_t start, size;
};

typedef VECTOR(struct snippet) snippet_list;

struct event_plan {
    bool known, with_chains;
    unsigned fields;
    struct snippet name;
    size_t location_set; /* events that print locations alike share their snippets */
};

struct location_set {
    unsigned fields;
    bool in_chain;
    snippet_list snippets; /* by location; a size of 0 is not yet formatted */
};

struct task_snippet {
    uint64_t key;
    struct snippet text;
};

/* What the latest line of a CPU had before the fraction of its time. The next mostly has the same.
 */
struct line_start {
    uint64_t task_key, second;
    uint32_t cpu;
    uint32_t size; /* 0 if nothing is kept */
    char text[2 * COPY_STEP];
};

struct printer {
    struct output pool;
    VECTOR(struct event_plan) plans;
    VECTOR(struct location_set) location_sets;
    TABLE(struct task_snippet) tasks;
    struct line_start starts[64]; /* by the low bits of the CPU */
    VECTOR(struct late_time) late_times;
    size_t name_width, names_measured; /* of the events */
};

static struct snippet end_snippet(struct printer *printer, size_t start)
{
    output_reserve(&printer->pool, COPY_STEP);
    if (printer->pool.size > UINT32_MAX)
        memory_exhausted(printer->pool.size);
    return (struct snippet){(uint32_t)start, (uint32_t)(printer->pool.size - start)};
}

static ALWAYS_INLINE void put_snippet(struct output *output, const struct printer *printer,
                                      struct snippet snippet)
{
    char *into = output_reserve(output, snippet.size + COPY_STEP);
    const char *from = printer->pool.data + snippet.start;
    for (size_t at = 0; at < snippet.size; at += COPY_STEP)
        memcpy(into + at, from + at, COPY_STEP);
    output->size += snippet.size;
}

static size_t find_location_set(struct printer *printer, unsigned fields, bool in_chain)
{
    vector_for_each (set, &printer->location_sets) {
        if (set->fields == fields && set->in_chain == in_chain)
            return (size_t)(set - printer->location_sets.items);
    }
    vector_push(&printer->location_sets, (struct location_set){fields, in_chain});
    return printer->location_sets.count - 1;
}

static void make_plan(struct worker *worker, const struct event_desc *event,
                      const struct event_desc *layout, struct event_plan *plan)
{
    const struct script_style *style = ((const struct script *)worker->context)->style;
    struct printer *printer = worker->state;
    bool with_chains = event_has_stacks(layout) && !style->hide_chains;
    unsigned fields = script_fields_for(&style->fields, event, with_chains);
    with_chains &= (fields & LOCATION_FIELDS) != 0;
    size_t start = printer->pool.size;
    printer->pool.fd = -1;
    const struct event_table *events = &worker->recording->info.events;
    for (; printer->names_measured < events->list.count; printer->names_measured++)
        printer->name_width =
            MAX(printer->name_width, strlen(events->list.items[printer->names_measured]->name));
    if (fields & SHOW_EVENT) {
        escape_text_padded(&printer->pool, event->name, (int)printer->name_width);
        output_string(&printer->pool, ": ");
    }
    *plan = (struct event_plan){true, with_chains, fields, end_snippet(printer, start),
                                find_location_set(printer, fields & LOCATION_FIELDS, with_chains)};
}

static ALWAYS_INLINE const struct event_plan *
plan_for(struct worker *worker, const struct event_desc *event, const struct event_desc *layout)
{
    struct printer *printer = worker->state;
    vector_extend(&printer->plans, (size_t)event->index + 1);
    struct event_plan *plan = &printer->plans.items[event->index];
    if (UNLIKELY(!plan->known))
        make_plan(worker, event, layout, plan);
    return plan;
}

static struct snippet format_task(struct printer *printer, const struct task_ref *task,
                                  const struct event_plan *plan)
{
    struct output *pool = &printer->pool;
    size_t start = pool->size;
    if (plan->fields & SHOW_COMM) {
        escape_text_padded(pool, task->comm, plan->with_chains ? 0 : 16);
        output_char(pool, ' ');
    }
    if (plan->fields & SHOW_PID && plan->fields & SHOW_TID)
        output_printf(pool, "%5d/%-5d ", task->pid, task->tid);
    else if (plan->fields & (SHOW_PID | SHOW_TID))
        output_printf(pool, "%5d ", plan->fields & SHOW_PID ? task->pid : task->tid);
    return end_snippet(printer, start);
}

static ALWAYS_INLINE void print_fraction(struct output *output, uint64_t time, bool nanoseconds)
{
    uint32_t fraction = (uint32_t)(time % NS_PER_SECOND);
    char *start = output_reserve(output, sizeof ".000000" + DIGITS_ROOM), *at = start;
    *at++ = '.';
    at = put_last_digits(at, fraction / 1000, 6);
    if (nanoseconds)
        at = put_last_digits(at, fraction, 3);
    *at++ = ':';
    *at++ = ' ';
    output->size += (size_t)(at - start);
}

static void print_time(struct output *output, uint64_t time, bool nanoseconds)
{
    output_unsigned(output, time / NS_PER_SECOND, 5);
    print_fraction(output, time, nanoseconds);
}

static ALWAYS_INLINE uint64_t task_key(const struct task_ref *task, const struct event_plan *plan)
{
    return (uint64_t)task->thread.index << 32 | (plan->fields & (TASK_FIELDS | SHOW_CPU)) << 1 |
           plan->with_chains;
}

static void print_task_and_cpu(struct worker *worker, const struct event_plan *plan,
                               const struct task_ref *task, uint32_t cpu)
{
    struct printer *printer = worker->state;
    struct output *output = &worker->output;
    uint64_t key = task_key(task, plan);
    struct task_snippet *known = table_get(&printer->tasks, &key);
    if (UNLIKELY(!known->text.size))
        known->text = format_task(printer, task, plan);
    put_snippet(output, printer, known->text);
    if (plan->fields & SHOW_CPU) {
        output_string(output, cpu == NO_CPU ? "[-01" : "[");
        if (cpu != NO_CPU)
            output_zero_padded(output, cpu, 3);
        output_string(output, "] ");
    }
}

static ALWAYS_INLINE void print_up_to_second(struct worker *worker, const struct event_plan *plan,
                                             const struct task_ref *task, uint32_t cpu,
                                             uint64_t second)
{
    struct printer *printer = worker->state;
    struct output *output = &worker->output;
    struct line_start *last = &printer->starts[cpu % ARRAY_SIZE(printer->starts)];
    uint64_t key = task_key(task, plan);
    if (LIKELY(last->size && last->task_key == key && last->cpu == cpu && last->second == second)) {
        memcpy(output_reserve(output, sizeof last->text), last->text, sizeof last->text);
        output->size += last->size;
        return;
    }
    size_t start = output->size;
    print_task_and_cpu(worker, plan, task, cpu);
    output_unsigned(output, second, 5);
    size_t size = output->size - start;
    *last = (struct line_start){key, second, cpu, size <= sizeof last->text ? (uint32_t)size : 0};
    memcpy(last->text, output->data + start, last->size);
}

static ALWAYS_INLINE void print_start(struct worker *worker, const struct event_plan *plan,
                                      const struct task_ref *task, uint32_t cpu, uint64_t time)
{
    struct printer *printer = worker->state;
    const struct script_style *style = ((const struct script *)worker->context)->style;
    if (LIKELY(plan->fields & SHOW_TIME && !style->since_first && !style->since_previous)) {
        print_up_to_second(worker, plan, task, cpu, time / NS_PER_SECOND);
        print_fraction(&worker->output, time, style->nanoseconds);
        return;
    }
    print_task_and_cpu(worker, plan, task, cpu);
    if (plan->fields & SHOW_TIME)
        vector_push(&printer->late_times, (struct late_time){worker->output.size, time});
}

/* False for a marker, and for a frame that is only a name. */
static bool has_address(const struct location *location)
{
    return !location->marker &&
           !(location->image && image_key_of(location->image)->kind == IMAGE_NAMED);
}

static void format_function(struct output *pool, const struct location *location,
                            const struct frame *frame, bool with_offset)
{
    const char *name = frame->function ?: "[unknown]";
    /* The return to a trampoline is stepped back to the byte before it. */
    uint64_t offset = MAX(location->offset + location->stepped_back, frame->start) - frame->start;
    with_offset &= frame->function && has_address(location);
    /* A name that is made of an offset already takes this one in. */
    uint64_t start;
    if (with_offset && frame->made_up &&
        image_link_address(location->image, frame->start, &start)) {
        name = location_object_name(location);
        offset += start;
    }
    escape_text(pool, name);
    if (with_offset) {
        output_string(pool, "+0x");
        output_hex(pool, offset, 0);
    }
}

static void format_frame(struct output *pool, const struct script_style *style, unsigned fields,
                         const struct location *location, const struct frame *frame)
{
    uint64_t address = has_address(location) ? location->offset + location->stepped_back : 0;
    if (fields & SHOW_SYM) {
        output_char(pool, ' ');
        format_function(pool, location, frame, fields & SHOW_SYMOFF);
    }
    if (fields & SHOW_DSO && !frame->inlined) {
        output_string(pool, " (");
        escape_text(pool, location_object_path(location));
        output_char(pool, ')');
    }
    if (fields & SHOW_SRCLINE && frame->file) {
        output_string(pool, "\n  ");
        escape_text(pool, style->full_source_paths ? frame->file : path_base_name(frame->file));
        output_printf(pool, ":%u", frame->line);
    } else if (fields & SHOW_SRCLINE && location->image) {
        output_string(pool, "\n  ");
        escape_text(pool, location_object_name(location));
        output_printf(pool, "[%" PRIx64 "]", address);
    }
    output_string(pool, frame->inlined ? " (inlined)" : "");
}

static struct snippet format_location(struct worker *worker, const struct location_set *set,
                                      struct location_id id)
{
    const struct script_style *style = ((const struct script *)worker->context)->style;
    struct printer *printer = worker->state;
    struct output *pool = &printer->pool;
    const struct location *location = catalog_location(worker->catalog, id);
    unsigned detail =
        (set->in_chain && !style->no_inline && set->fields & SHOW_SYM ? FRAMES_INLINED : 0) |
        (set->fields & SHOW_SRCLINE ? FRAMES_LINES : 0);
    struct frame frames[MOST_INLINED_FRAMES];
    frames[0] = (struct frame){0};
    size_t count =
        set->fields & (SHOW_SYM | SHOW_SRCLINE) ? location_frames(location, detail, frames) : 1;
    size_t start = pool->size;
    for (size_t i = 0; i < count; i++) {
        output_string(pool, set->in_chain ? "\t" : "");
        if (set->in_chain && set->fields & SHOW_IP)
            output_hex(pool, has_address(location) ? location->offset + location->stepped_back : 0,
                       16);
        format_frame(pool, style, set->fields, location, &frames[i]);
        output_string(pool, set->in_chain ? "\n" : "");
    }
    return end_snippet(printer, start);
}

static ALWAYS_INLINE void print_location(struct worker *worker, struct location_set *set,
                                         struct location_id id)
{
    vector_extend(&set->snippets, (size_t)id.index + 1);
    struct snippet *snippet = &set->snippets.items[id.index];
    if (UNLIKELY(!snippet->size))
        *snippet = format_location(worker, set, id);
    put_snippet(&worker->output, worker->state, *snippet);
}

static void print_code(struct worker *worker, const struct event_plan *plan,
                       const struct sample *sample)
{
    struct printer *printer = worker->state;
    struct location_set *set = &printer->location_sets.items[plan->location_set];
    if (!plan->with_chains) {
        if (plan->fields & SHOW_IP) {
            output_char(&worker->output, ' ');
            output_hex(&worker->output, sample->event->lacks ? 0 : sample->ip, 16);
        }
        if (set->fields != SHOW_IP)
            print_location(worker, set, worker_location(worker, sample));
        return;
    }
    uint64_t most = ((const struct script *)worker->context)->style->max_stack;
    struct stack stack = catalog_stack(worker->catalog, worker_stack(worker, sample));
    output_char(&worker->output, '\n');
    for (size_t i = 0; i < stack.depth && (!most || i < most); i++)
        print_location(worker, set, stack.frames[i]);
}

static void print_cgroup(struct worker *worker, const struct sample *sample)
{
    output_char(&worker->output, ' ');
    escape_text(&worker->output,
                machine_cgroup_path(worker->recording->machine, sample->cgroup) ?: "[unknown]");
}

static void print_sample(struct worker *worker, const struct sample *sample)
{
    const struct event_plan *plan = plan_for(worker, sample->event, sample->layout);
    if (!plan->fields || !worker_accepts(worker, sample))
        return;
    struct output *output = &worker->output;
    print_start(worker, plan, worker_task(worker, sample), sample->cpu, sample->time);
    if (plan->fields & SHOW_PERIOD) {
        output_unsigned(output, sample->period, 10);
        output_char(output, ' ');
    }
    put_snippet(output, worker->state, plan->name);
    if (plan->fields & SHOW_TRACE)
        worker_print_trace(worker, sample, output);
    if (plan->fields & ACCESS_FIELDS)
        script_print_access(worker, sample, plan->fields);
    if (plan->fields & SHOW_CGROUP && sample_has(sample, PERF_SAMPLE_CGROUP))
        print_cgroup(worker, sample);
    if (plan->fields & LOCATION_FIELDS)
        print_code(worker, plan, sample);
    if (plan->fields & BRANCH_FIELDS)
        script_print_branches(worker, sample, plan->fields);
    if (plan->fields & SHOW_PHYS_ADDR && sample_has(sample, PERF_SAMPLE_PHYS_ADDR))
        output_hex(output, sample->physical_address, 16);
    output_char(output, '\n');
}

static bool is_shown(const struct script_style *style, uint32_t type)
{
    switch (type) {
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return style->show_tasks;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return style->show_mmaps;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        return style->show_lost;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return style->show_switches;
    case PERF_RECORD_CGROUP:
        return style->show_cgroups;
    default:
        return false;
    }
}

static void print_side_record(struct worker *worker, const struct side_record *side)
{
    const struct script *script = worker->context;
    if (!is_shown(script->style, side->record.type))
        return;
    const struct event_desc *event =
        side->event ? side->event : worker->recording->info.events.list.items[0];
    /* A record that a tool made up has no running task, so it is shown as its subject's. */
    bool made_up = !side->time && side->subject_pid > 0;
    const struct task_ref *task =
        worker_task_at(worker, made_up ? side->subject_pid : side->pid,
                       made_up ? side->subject_tid : side->tid, side->moment);
    if (!task->accepted || (side->time && !worker_in_range(worker, side->time, side->cpu)))
        return;
    print_start(worker, plan_for(worker, event, event), task, side->cpu, side->time);
    side_record_print(&worker->output, side);
}

static struct error *write_batch(struct worker *worker)
{
    struct script *script = worker->context;
    struct printer *printer = worker->state;
    size_t done = 0;
    vector_for_each (late, &printer->late_times) {
        output_bytes(script->output, worker->output.data + done, late->at - done);
        done = late->at;
        uint64_t base = script->base_time ?: late->time;
        print_time(script->output, late->time - MIN(base, late->time), script->style->nanoseconds);
        script->base_time = script->style->since_previous ? MAX(base, late->time) : base;
    }
    printer->late_times.count = 0;
    if (done < worker->output.size)
        output_bytes(script->output, worker->output.data + done, worker->output.size - done);
    return output_flush(script->output);
}

static void release(struct worker *worker)
{
    struct printer *printer = worker->state;
    output_deinit(&printer->pool);
    vector_deinit(&printer->plans);
    vector_for_each (set, &printer->location_sets)
        vector_deinit(&set->snippets);
    vector_deinit(&printer->location_sets);
    table_deinit(&printer->tasks);
    vector_deinit(&printer->late_times);
}

struct error *script_print(struct recording *recording, const struct filter *filter,
                           const struct script_style *style, struct output *output)
{
    TRY(script_fields_check(&style->fields, &recording->info.events));
    struct script script = {style, output};
    return pipeline_run(recording,
                        &(struct consumer){.ordered = true,
                                           .context = &script,
                                           .state_size = sizeof(struct printer),
                                           .filter = filter,
                                           .sample = print_sample,
                                           .takes_parts = true,
                                           .side_record = print_side_record,
                                           .commit = write_batch,
                                           .release = release},
                        1);
}
