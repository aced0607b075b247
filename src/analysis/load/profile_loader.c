#include "analysis/load/profile_loader.h"

void reading_init(struct reading *reading, struct catalog *catalog, const struct filter *filter,
                  bool of_spans)
{
    *reading = (struct reading){.filter = filter, .of_spans = of_spans};
    profile_init(&reading->profile, catalog);
    catalog->loads_kernel_early = true;
    spans_init(&reading->spans, &reading->profile, &reading->choice, filter);
}

void reading_deinit(struct reading *reading)
{
    spans_deinit(&reading->spans);
    profile_deinit(&reading->profile);
}

static void note_times(struct reading *reading, const struct recording *recording)
{
    const struct tally *tally = &recording->scan.tally;
    const struct recording_info *info = &recording->info;
    if (tally->first_time > tally->last_time)
        return;
    reading->duration += tally->last_time - tally->first_time;
    uint64_t start = tally->first_time - info->clock_reference + info->wall_reference;
    if (info->wall_reference && (!reading->wall_start || start < reading->wall_start))
        reading->wall_start = start;
}

struct error *reading_add(void *context, struct recording *recording)
{
    struct reading *reading = context;
    if (reading->of_spans) {
        TRY(spans_begin_recording(&reading->spans, recording));
        TRY(spans_read_recording(&reading->spans));
    } else {
        TRY(profile_add_recording(&reading->profile, recording, reading->filter));
    }
    note_times(reading, recording);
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
