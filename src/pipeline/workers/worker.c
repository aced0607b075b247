#include "pipeline/workers/worker.h"

#include <stdio.h>

#include "pipeline/workers/resolver.h"

/* A file's variables lie within a few mappings above its code. */
#define MOST_MAPPINGS_BELOW 8

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_ACCEPTED,
    VERDICT_REJECTED,
};

void worker_init(struct worker *worker, struct recording *recording, const struct filter *filter,
                 const interval_list *time_ranges)
{
    const char *host = recording->info.hostname;
    worker->output = OUTPUT_MEMORY;
    worker->recording = recording;
    worker->catalog = recording->catalog;
    worker->filter = filter;
    worker->time_ranges = time_ranges;
    worker->host = catalog_add_name(worker->catalog, host ? host : "[unknown]");
    worker->file = catalog_add_name(worker->catalog, recording->file.name);
    worker->resolver = NEW(struct stack_resolver);
}

void worker_start_window(struct worker *worker)
{
    memset(worker->tasks, 0, sizeof worker->tasks);
    if (worker->machine_changes != worker->recording->machine_changes)
        stack_resolver_forget(worker->resolver);
    worker->machine_changes = worker->recording->machine_changes;
}

void worker_deinit(struct worker *worker)
{
    output_deinit(&worker->output);
    stack_resolver_destroy(worker->resolver);
    vector_deinit(&worker->location_verdicts);
}

void worker_look_up_task(struct worker *worker, struct task_ref *task, int32_t pid, int32_t tid,
                         uint64_t moment)
{
    struct task_view view = machine_task(worker->recording->machine, pid, tid, moment);
    char nameless[16];
    if (!view.comm)
        snprintf(nameless, sizeof nameless, ":%d", tid);
    struct thread thread = {pid, tid,
                            catalog_add_name(worker->catalog, view.comm ? view.comm : nameless),
                            worker->host, worker->file};
    *task = (struct task_ref){
        .valid = view.valid,
        .pid = pid,
        .tid = tid,
        .thread = catalog_add_thread(worker->catalog, &thread),
        .incarnation = view.incarnation,
        .comm = catalog_name(worker->catalog, thread.comm),
        .space = view.space,
        .accepted =
            !worker->filter || filter_accepts_thread(worker->filter, worker->catalog, &thread),
    };
}

bool worker_in_range(const struct worker *worker, uint64_t time, uint32_t cpu)
{
    const struct filter *filter = worker->filter;
    if (filter && filter->cpus.count && !int_list_contains(&filter->cpus, (int)cpu))
        return false;
    vector_for_each (range, worker->time_ranges) {
        if (interval_holds(*range, time))
            return true;
    }
    return !worker->time_ranges->count;
}

bool worker_accepts(struct worker *worker, const struct sample *sample)
{
    const struct filter *filter = worker->filter;
    if (!filter)
        return true;
    if (!worker_in_range(worker, sample->time, sample->cpu) ||
        !worker_task(worker, sample)->accepted)
        return false;
    if (LIKELY(!filter->objects.count && !filter->symbols.count))
        return true;
    struct location_id own = worker_location(worker, sample);
    vector_extend(&worker->location_verdicts, (size_t)own.index + 1);
    uint8_t *verdict = &worker->location_verdicts.items[own.index];
    if (*verdict == VERDICT_UNKNOWN)
        *verdict = filter_accepts_location(filter, catalog_location(worker->catalog, own))
                       ? VERDICT_ACCEPTED
                       : VERDICT_REJECTED;
    return *verdict == VERDICT_ACCEPTED;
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
            !image_link_address(mapping->image, start - mapping->bias, &link_start))
            continue;
        struct symbol symbol;
        if (!image_find_variable(mapping->image, link_start + (address - start), &symbol))
            break;
        *offset = link_start + (address - start) - symbol.start;
        return symbol.name;
    }
    return NULL;
}
