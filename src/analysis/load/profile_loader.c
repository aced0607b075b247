#include "analysis/load/profile_loader.h"

#include "analysis/profile/sample_fields.h"

const struct span_choice known_spans;

void profile_loader_init(struct profile_loader *loader, struct catalog *catalog,
                         const struct filter *filter, const struct span_choice *spans)
{
    *loader = (struct profile_loader){.filter = filter, .of_spans = spans != NULL};
    profile_init(&loader->profile, catalog);
    spans_init(&loader->spans, &loader->profile, spans, filter);
}

void profile_loader_deinit(struct profile_loader *loader)
{
    spans_deinit(&loader->spans);
    profile_deinit(&loader->profile);
}

static void note_times(struct profile_loader *loader, const struct recording *recording)
{
    const struct recording_info *info = &recording->info;
    uint64_t from = info->whole_since ?: recording_times(recording).from;
    uint64_t until = info->whole_since ? info->end_time : recording->tally->last_time;
    if (!from || from > until)
        return;
    loader->duration += until - from;
    uint64_t start = from - info->clock_reference + info->wall_reference;
    if (info->wall_reference && (!loader->wall_start || start < loader->wall_start))
        loader->wall_start = start;
}

struct error *profile_loader_begin(struct profile_loader *loader, struct recording *recording)
{
    if (loader->of_spans && loader->filter && loader->filter->weight)
        return error_usage("--weight is for samples, and a span weighs its duration; give only one "
                           "of --weight and --spans");
    if (loader->of_spans)
        TRY(spans_begin_recording(&loader->spans, recording));
    bool is_first = !loader->is_planned;
    loader->is_planned = true;
    if (is_first && loader->plan)
        TRY(loader->plan(loader->context, recording));
    if (loader->profile.by_parallelism && loader->of_spans)
        return error_usage(
            "parallelism and latency are for samples, not for spans; leave them out");
    if (loader->profile.by_parallelism)
        TRY(parallelism_check(recording));
    return sample_fields_check(&loader->profile, recording);
}

struct consumer profile_loader_consumer(struct profile_loader *loader)
{
    return loader->of_spans ? spans_consumer(&loader->spans)
                            : profile_consumer(&loader->profile, loader->filter);
}

struct error *profile_loader_read(struct profile_loader *loader, struct recording *recording)
{
    struct consumer consumer = profile_loader_consumer(loader);
    TRY(pipeline_run(recording, &consumer, 1));
    note_times(loader, recording);
    return NULL;
}

struct error *profile_loader_add(void *context, struct recording *recording)
{
    TRY(profile_loader_begin(context, recording));
    return profile_loader_read(context, recording);
}
