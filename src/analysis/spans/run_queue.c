#include "analysis/spans/run_queue.h"

#include "pipeline/workers/stack_filter.h"

static struct name_id name_of(struct run_queue *queue, struct catalog *catalog, struct thread_id id)
{
    struct u64_entry *known = u64_table_get(&queue->names, id.index);
    if (!known->value) {
        const struct thread *thread = catalog_thread(catalog, id);
        AUTO_FREE char *name = xasprintf("%s:%d", catalog_name(catalog, thread->comm), thread->tid);
        known->value = catalog_add_name(catalog, name).index;
    }
    return (struct name_id){(uint32_t)known->value};
}

static struct stack_id stack_of(struct catalog *catalog, const struct sched_site *site)
{
    if (site->has_stack)
        return site->stack;
    struct location_id marker = catalog_add_marker(catalog, MARKER_RUNNABLE, 0);
    return catalog_add_stack(catalog, &marker, 1);
}

static void take_stretch(void *context, const struct stretch *stretch)
{
    struct run_queue *queue = context;
    struct catalog *catalog = queue->scheduler.recording->catalog;
    const struct filter *filter = queue->filter;
    const struct sched_site *site = stretch->waker ?: stretch->stack ?: &(struct sched_site){.cpu = NO_CPU};
    bool lacks_wakeup = stretch->state == ACTIVITY_BLOCKED && stretch->next == ACTIVITY_RUNNING;
    if (stretch->state != ACTIVITY_RUNNABLE && !lacks_wakeup)
        return;
    if (filter &&
        (!filter_accepts_thread(filter, catalog, catalog_thread(catalog, stretch->thread)) ||
         !filter_in_range(filter, lacks_wakeup ? queue->ranges : &(interval_list){0},
                          stretch->time.until, site->cpu)))
        return;
    struct mark end = {.time = stretch->time.until};
    if (lacks_wakeup) {
        queue->on_wait(queue->context, NULL, &end);
        return;
    }
    struct span_mark begin = {.mark = {.time = stretch->time.from, .cpu = (uint16_t)site->cpu},
                              .thread = stretch->thread,
                              .stack = stack_of(catalog, site),
                              .name = name_of(queue, catalog, stretch->thread),
                              .fields = site->fields};
    if (stack_filter_accepts(queue->stacks, begin.stack))
        queue->on_wait(queue->context, &begin, stretch->next == ACTIVITY_RUNNING ? &end : NULL);
}

static void renew_stack_filter(struct run_queue *queue)
{
    stack_filter_destroy(queue->stacks);
    queue->stacks = stack_filter_create(queue->filter, queue->scheduler.recording->catalog);
}

void run_queue_begin(struct run_queue *queue, const struct recording *recording)
{
    queue->reader = (struct change_reader){.wants_stacks = true};
    queue->scheduler =
        (struct scheduler){.on_stretch = take_stretch, .context = queue, .recording = recording};
    change_reader_bind(&queue->reader, &recording->info.events);
    renew_stack_filter(queue);
}

void run_queue_rescue(struct run_queue *queue, struct catalog_copier *copier)
{
    scheduler_rescue(&queue->scheduler, copier);
    table_clear(&queue->names);
    if (queue->stacks)
        renew_stack_filter(queue);
}

void run_queue_deinit(struct run_queue *queue)
{
    change_reader_deinit(&queue->reader);
    scheduler_deinit(&queue->scheduler);
    table_deinit(&queue->names);
    stack_filter_destroy(TAKE(queue->stacks));
}
