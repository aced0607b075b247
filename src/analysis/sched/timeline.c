#include "analysis/sched/timeline.h"

struct stretch_parts {
    const struct timeline *timeline;
    struct stretch part;
};

static void take_part(void *context, struct interval time)
{
    struct stretch_parts *parts = context;
    parts->part.time = time;
    parts->timeline->on_stretch(parts->timeline->context, &parts->part);
}

/* The model needs every change, so the filter applies to the stretches instead. */
static void take_stretch(void *context, const struct stretch *stretch)
{
    const struct timeline *timeline = context;
    const struct filter *filter = timeline->filter;
    const struct catalog *catalog = timeline->scheduler.recording->catalog;
    if (filter &&
        (!filter_accepts_thread(filter, catalog, catalog_thread(catalog, stretch->thread)) ||
         (filter->cpus.count && !int_list_contains(&filter->cpus, (int)stretch->cpu))))
        return;
    recording_clip(timeline->scheduler.recording, timeline->ranges,
                   catalog_thread(catalog, stretch->thread)->tid, stretch->time, take_part,
                   &(struct stretch_parts){timeline, *stretch});
}

static void bind(void *context, const struct recording *recording)
{
    struct timeline *timeline = context;
    timeline->scheduler.recording = recording;
    change_reader_bind(&timeline->reader, &recording->info.events);
}

static void take_sample(struct worker *worker, const struct sample *sample)
{
    const struct timeline *timeline = worker->context;
    struct state_change change;
    if (timeline->reader.has_switches &&
        change_from_sample(&timeline->reader, worker, sample, &change))
        output_bytes(&worker->output, &change, sizeof change);
}

static void take_side_record(struct worker *worker, const struct side_record *side)
{
    const struct timeline *timeline = worker->context;
    struct state_change change;
    if (timeline->reader.has_switches && change_from_side_record(worker, side, &change))
        output_bytes(&worker->output, &change, sizeof change);
}

static struct error *commit(struct worker *worker)
{
    struct timeline *timeline = worker->context;
    const struct state_change *changes = (const struct state_change *)worker->output.data;
    timeline->ranges = worker->time_ranges;
    for (size_t i = 0; i < worker->output.size / sizeof *changes; i++)
        scheduler_apply(&timeline->scheduler, &changes[i]);
    return NULL;
}

static void finish(void *context, const struct recording *recording, const interval_list *ranges)
{
    struct timeline *timeline = context;
    timeline->ranges = ranges;
    scheduler_finish(&timeline->scheduler, recording->tally->last_time);
}

struct consumer timeline_consumer(struct timeline *timeline)
{
    timeline->scheduler.on_stretch = take_stretch;
    timeline->scheduler.context = timeline;
    return (struct consumer){.ordered = true,
                             .context = timeline,
                             .filter = timeline->filter,
                             .sample = take_sample,
                             .side_record = take_side_record,
                             .commit = commit,
                             .window_begins = bind,
                             .finish = finish};
}

void timeline_deinit(struct timeline *timeline)
{
    change_reader_deinit(&timeline->reader);
    scheduler_deinit(&timeline->scheduler);
}
