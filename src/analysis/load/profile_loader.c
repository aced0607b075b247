#include "analysis/load/profile_loader.h"

void profile_loader_init(struct profile_loader *loader, struct catalog *catalog,
                         const struct filter *filter, bool of_spans)
{
    *loader = (struct profile_loader){.filter = filter, .of_spans = of_spans};
    profile_init(&loader->profile, catalog);
    catalog->loads_kernel_early = true;
    spans_init(&loader->spans, &loader->profile, &loader->choice, filter);
}

void profile_loader_deinit(struct profile_loader *loader)
{
    spans_deinit(&loader->spans);
    profile_deinit(&loader->profile);
}

static void note_times(struct profile_loader *loader, const struct recording *recording)
{
    const struct tally *tally = &recording->scan.tally;
    const struct recording_info *info = &recording->info;
    if (tally->first_time > tally->last_time)
        return;
    loader->duration += tally->last_time - tally->first_time;
    uint64_t start = tally->first_time - info->clock_reference + info->wall_reference;
    if (info->wall_reference && (!loader->wall_start || start < loader->wall_start))
        loader->wall_start = start;
}

struct error *profile_loader_add(void *context, struct recording *recording)
{
    struct profile_loader *loader = context;
    if (loader->of_spans) {
        TRY(spans_begin_recording(&loader->spans, recording));
        TRY(spans_read_recording(&loader->spans));
    } else {
        TRY(profile_add_recording(&loader->profile, recording, loader->filter));
    }
    note_times(loader, recording);
    return NULL;
}

void spans_warn_of_unmatched(const struct spans *spans)
{
    if (spans->unmatched_begins || spans->unmatched_ends)
        warnings_add(spans->profile->catalog->warnings, "unmatched",
                     "%" PRIu64 " begin%s and %" PRIu64 " end%s of spans have no partner in the "
                     "recording, as when a call outlasts it, and are left out",
                     spans->unmatched_begins, plural(spans->unmatched_begins),
                     spans->unmatched_ends, plural(spans->unmatched_ends));
}
