#include "pipeline/workers/worker.h"

#include "pipeline/scan/scanner.h"
#include "pipeline/workers/resolver.h"
#include "pipeline/workers/stack_filter.h"
#include "pipeline/workers/weigher.h"

/* A file's variables lie within a few mappings above its code. */
#define MOST_MAPPINGS_BELOW 8

void worker_init(struct worker *worker, struct recording *recording, const struct filter *filter,
                 const interval_list *time_ranges)
{
    worker->output = OUTPUT_MEMORY;
    worker->recording = recording;
    worker->catalog = recording->catalog;
    worker->filter = filter;
    worker->time_ranges = time_ranges;
    worker->stack_filter = stack_filter_create(filter, worker->catalog);
    worker->weigher = filter && filter->weight ? weigher_create(filter->weight, recording) : NULL;
}

void worker_start_window(struct worker *worker)
{
    memset(worker->tasks, 0, sizeof worker->tasks);
    if (worker->machine_changes != worker->recording->scanner->machine_changes)
        stack_resolver_forget(worker->resolver);
    worker->machine_changes = worker->recording->scanner->machine_changes;
}

void worker_deinit(struct worker *worker)
{
    output_deinit(&worker->output);
    stack_filter_destroy(worker->stack_filter);
    if (worker->weigher)
        weigher_destroy(worker->weigher);
}

static void fill_task(struct worker *worker, struct task_ref *task, int32_t pid, int32_t tid,
                      struct task_view view)
{
    struct thread_id id = recording_thread(worker->recording, pid, tid, view.comm);
    const struct thread *thread = catalog_thread(worker->catalog, id);
    *task = (struct task_ref){
        .valid = view.valid,
        .pid = pid,
        .tid = tid,
        .thread = id,
        .incarnation = view.incarnation,
        .comm = catalog_name(worker->catalog, thread->comm),
        .space = view.space,
        .accepted =
            !worker->filter || filter_accepts_thread(worker->filter, worker->catalog, thread),
    };
}

void worker_look_up_task(struct worker *worker, struct task_ref *task, int32_t pid, int32_t tid,
                         uint64_t moment)
{
    fill_task(worker, task, pid, tid, machine_task(worker->recording->machine, pid, tid, moment));
}

/* Such a task is valid at no moment, so no other question is answered with it. */
const struct task_ref *worker_stated_task(struct worker *worker, const struct sample *sample)
{
    struct task_ref *task = &worker->tasks[(uint32_t)sample->tid % TASK_CACHE_SIZE];
    struct bytes name = sample->aux;
    const char *comm = name.size && !name.data[name.size - 1] ? (const char *)name.data : "";
    if (task->tid != sample->tid || task->pid != sample->pid || !task->comm ||
        strcmp(task->comm, comm) != 0)
        fill_task(worker, task, sample->pid, sample->tid, (struct task_view){.comm = comm});
    return task;
}

bool worker_in_range(const struct worker *worker, uint64_t time, uint32_t cpu)
{
    return !worker->filter || filter_in_range(worker->filter, worker->time_ranges, time, cpu);
}

void recording_clip(const struct recording *recording, const interval_list *ranges, int32_t tid,
                    struct interval time, interval_taker *take, void *context)
{
    const interval_list whole = {.items = &time, .count = 1};
    interval_list kept =
        recording->is_narrowed ? thread_times_within(&recording->kept, tid, time) : whole;
    vector_for_each (stretch, &kept) {
        vector_for_each (range, ranges->count ? ranges : &whole) {
            struct interval part = time;
            interval_narrow(&part, *stretch);
            interval_narrow(&part, *range);
            if (part.from < part.until)
                take(context, part);
        }
    }
}

bool worker_keeps(const struct worker *worker, const struct sample *sample)
{
    const struct recording *recording = worker->recording;
    return LIKELY(!recording->is_narrowed) ||
           thread_times_within(&recording->kept, sample->tid,
                               (struct interval){sample->time, sample->time + 1})
               .count;
}

bool worker_accepts_task(struct worker *worker, const struct sample *sample)
{
    const struct filter *filter = worker->filter;
    return !filter ||
           ((!filter->cpus.count || int_list_contains(&filter->cpus, (int)sample->cpu)) &&
            worker_task(worker, sample)->accepted);
}

bool worker_accepts(struct worker *worker, const struct sample *sample)
{
    if (!worker_in_range(worker, sample->time, sample->cpu) || !worker_accepts_task(worker, sample))
        return false;
    if (LIKELY(!worker->stack_filter))
        return true;
    return filter_needs_chains(worker->filter)
               ? stack_filter_accepts(worker->stack_filter, worker_stack(worker, sample))
               : stack_filter_accepts_own(worker->stack_filter, worker_location(worker, sample));
}

const char *worker_variable(struct worker *worker, const struct sample *sample, uint64_t address,
                            uint64_t *offset)
{
    const struct address_space *space = worker_task(worker, sample)->space;
    uint64_t below = address;
    for (int tries = 0; space && tries < MOST_MAPPINGS_BELOW; tries++) {
        const struct mapping *mapping = address_space_find_below(space, &below);
        if (!mapping)
            break;
        uint64_t start = below + 1, link_start;
        if (!mapping->unwind ||
            !image_mapping_link_address(mapping->image, start - mapping->bias, &link_start))
            continue;
        struct symbol symbol;
        if (!image_find_variable(mapping->image, link_start + (address - start), &symbol))
            break;
        *offset = link_start + (address - start) - symbol.start;
        return symbol.name;
    }
    return NULL;
}
