#include "export/push/pusher.h"

#include "base/parallel.h"
#include "export/push/cgroups.h"
#include "pipeline/stacks/catalog_copy.h"

struct error *pusher_set_labels(struct pusher *pusher, const string_list *labels)
{
    if (labels->count > MOST_PUSHED_LABELS)
        return error_usage("there are more labels than the limit of %d", MOST_PUSHED_LABELS);
    for (size_t i = 0; i < labels->count; i++) {
        const char *label = labels->items[i];
        TRY(label_check(label));
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (labels_share_key(label, labels->items[earlier]))
                return error_usage("'%s' and '%s' give one label two values; keep one of them",
                                   labels->items[earlier], label);
        }
        enum own_label own = own_label_of(label);
        if (own < OWN_LABEL_COUNT)
            pusher->given[own] = label_value(label);
        else
            string_list_add(&pusher->labels, label);
    }
    string_list_sort(&pusher->labels);
    return NULL;
}

void pusher_deinit(struct pusher *pusher)
{
    string_list_deinit(&pusher->labels);
}

static void post_profile(const struct pusher *pusher, struct pushed_profile rest)
{
    for (size_t part = 0; rest.row_count; part++) {
        CLEANUP(parcel_deinit) struct parcel parcel = PARCEL_EMPTY;
        size_t taken = pusher->kind->pack(&rest, part, &parcel);
        parcel.time = rest.time.from;
        for (size_t i = 0; i < taken; i++)
            parcel.samples += rest.rows[i].count;
        courier_post(pusher->courier, &parcel);
        rest.rows += taken;
        rest.row_count -= taken;
    }
}

/* `time` is that of all samples, and `shift` turns their clock into the wall's. */
static void post_sums(const struct pusher *pusher, struct sums *sums,
                      const struct recording *recording, struct interval time, uint64_t shift)
{
    CLEANUP(named_sums_deinit) struct named_sums named = {0};
    sums_name(sums, recording, pusher->given, &named);
    const struct pushed_row *rows = named.rows.items;
    for (size_t start = 0, end = 0; start < named.rows.count; start = end) {
        while (++end < named.rows.count && rows[end].slice == rows[start].slice &&
               !strcmp(rows[end].event, rows[start].event))
            continue;
        struct interval part = time;
        if (sums->slice_ns)
            interval_narrow(&part, (struct interval){rows[start].slice * sums->slice_ns,
                                                     (rows[start].slice + 1) * sums->slice_ns});
        part.until = MAX(part.until, part.from);
        post_profile(pusher,
                     (struct pushed_profile){.service = pusher->service,
                                             .labels = &pusher->labels,
                                             .time = {part.from + shift, part.until + shift},
                                             .rows = rows + start,
                                             .row_count = end - start});
    }
}

struct error *pusher_follow(struct pusher *pusher, struct recording *recording)
{
    CLEANUP(sums_deinit) struct sums sums = {.inlines = pusher->inlines};
    struct consumer consumer = sums_consumer(&sums);
    CLEANUP(pipeline_destroyp) struct pipeline *pipeline = pipeline_create(recording, &consumer, 1);
    uint64_t start = monotonic_ns(), due = start + pusher->every_ns;
    size_t kept_cgroups = 0;
    while (!pipeline_is_done(pipeline)) {
        struct error *error = pipeline_step(pipeline);
        uint64_t now = monotonic_ns();
        if (!error && now < due && !pipeline_is_done(pipeline))
            continue;
        image_store_refresh_jit(recording->catalog->images);
        post_sums(pusher, &sums, recording, (struct interval){start, now},
                  clock_ns(CLOCK_REALTIME) - monotonic_ns());
        TRY(error);
        pipeline_drop_workers(pipeline);
        catalog_forget(recording->catalog, NULL, NULL);
        cgroups_sweep(machine_cgroups(recording->machine), &kept_cgroups);
        pusher->posted(pusher->context);
        start = now;
        due = MAX(due + pusher->every_ns, now + pusher->every_ns / 2);
    }
    return NULL;
}

/* Without a clock of its own, a recording ends when its file was last written. */
static uint64_t shift_to_wall(const struct pusher *pusher, const struct recording *recording,
                              struct interval time)
{
    const struct recording_info *info = &recording->info;
    if (!pusher->end_time && info->wall_reference && time.from)
        return info->wall_reference - info->clock_reference;
    uint64_t modified = (uint64_t)MAX(recording_file(recording)->modified, 0) * NS_PER_SECOND;
    return (pusher->end_time ?: modified ?: clock_ns(CLOCK_REALTIME)) - time.until;
}

struct error *pusher_add_recording(void *context, struct recording *recording)
{
    struct pusher *pusher = context;
    CLEANUP(sums_deinit)
    struct sums sums = {.slice_ns = pusher->every_ns, .inlines = pusher->inlines};
    struct consumer consumer = sums_consumer(&sums);
    TRY(pipeline_run(recording, &consumer, 1));
    if (!sums.rows.count) {
        warnings_add(recording->catalog->warnings, "empty", "%s has no samples to push",
                     recording->name);
        return NULL;
    }
    struct interval time = recording_times(recording);
    /* Samples without times all lie at 0. */
    if (time.from >= time.until || time.until == 1)
        time = (struct interval){0};
    uint64_t shift = shift_to_wall(pusher, recording, time);
    if (time.from + shift > time.until + shift || (time.until + shift) / NS_PER_SECOND > UINT32_MAX)
        return error_create("%s has times that no store can hold; give it a date with --at",
                            recording->name);
    post_sums(pusher, &sums, recording, time, shift);
    return NULL;
}
