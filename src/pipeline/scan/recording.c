#include "pipeline/scan/recording.h"

#include <time.h>

#include "base/file.h"
#include "base/parse.h"
#include "pipeline/scan/scanner.h"

#define IDENTIFYING_SIZE 65536
/* A task takes samples for a short while after its exit record. */
#define EXIT_GRACE (5 * NS_PER_SECOND)

static const struct build_id *find_build_id(void *context, const char *path)
{
    const struct recorded_build_id *entry = recording_info_build_id(context, path);
    return entry ? &entry->id : NULL;
}

static const char *find_kernel_path(void *context)
{
    const struct recording_info *info = context;
    vector_for_each (entry, &info->build_ids) {
        bool is_module = entry->path[0] == '[' ? !after_prefix(entry->path, "[kernel.")
                                               : strstr(entry->path, ".ko") != NULL;
        if (entry->in_kernel && !is_module)
            return entry->path;
    }
    return NULL;
}

static struct error *start(struct recording *recording)
{
    recording->preamble = OUTPUT_MEMORY;
    catalog_settle(recording->catalog);
    TRY(catalog_add_local_store(recording->catalog, &recording->local_images));
    recording->machine = machine_create(
        &(struct machine_options){recording->catalog->images, recording->local_images,
                                  find_build_id, find_kernel_path, &recording->info});
    struct error *error = scanner_start(recording);
    return error ? error_wrap(error, "%s", recording->file.name) : NULL;
}

static void identify(struct recording *recording)
{
    const struct stream *stream = &recording->file.streams.items[0];
    image_store_set_kernel_release(recording->catalog->images, recording->info.os_release);
    vector_for_each (event, &recording->info.events.list) {
        if (!(*event)->attr.use_clockid || (*event)->attr.clockid != CLOCK_MONOTONIC)
            image_store_doubt_jit_times(recording->local_images);
    }
    if (!stream->seekable)
        return;
    AUTO_FREE uint8_t *start = xmalloc(IDENTIFYING_SIZE);
    ssize_t size = pread_fully(stream->fd, start, IDENTIFYING_SIZE, 0);
    if (size <= 0)
        return;
    struct bytes bytes = {start, (size_t)size};
    image_store_set_recording(recording->local_images, bytes);
    image_store_allow_files_until(recording->catalog->images, recording->file.modified);
}

struct error *recording_open(struct catalog *catalog, const char *path, bool force,
                             struct recording **recording)
{
    CLEANUP(recording_destroyp) struct recording *made = NEW(struct recording);
    made->catalog = catalog;
    TRY(perf_file_open(&made->file, path, force, &made->info, catalog->warnings));
    TRY(start(made));
    identify(made);
    *recording = TAKE(made);
    return NULL;
}

struct error *recording_open_live(struct catalog *catalog, struct live_source source,
                                  struct recording **recording)
{
    CLEANUP(recording_destroyp) struct recording *made = NEW(struct recording);
    made->catalog = catalog;
    made->is_live = true;
    made->file = (struct perf_file){.name = xstrdup("the capture"), .is_pipe_format = true};
    vector_push(&made->file.streams, (struct stream){.fd = -1, .live = source, .end = UINT64_MAX});
    recording_info_init(&made->info, false);
    TRY(start(made));
    *recording = TAKE(made);
    return NULL;
}

void recording_destroy(struct recording *recording)
{
    if (recording->machine)
        machine_destroy(recording->machine);
    reader_deinit(&recording->reader);
    spool_deinit(&recording->spool);
    losses_deinit(&recording->losses);
    decompressor_deinit(&recording->decompressor);
    scan_deinit(&recording->scan);
    output_deinit(&recording->preamble);
    table_deinit(&recording->counters);
    table_deinit(&recording->deferred);
    recording_info_deinit(&recording->info);
    perf_file_deinit(&recording->file);
    free(recording);
}

static int compare_held(const void *left, const void *right)
{
    const struct held_record *a = left, *b = right;
    return a->moment != b->moment ? COMPARE(a->moment, b->moment) : COMPARE(a->order, b->order);
}

static void apply_changes(struct recording *recording)
{
    held_list *changes = &recording->scan.changes;
    vector_for_each (change, changes) {
        if (!change->order)
            change->order = ++recording->next_order;
    }
    vector_sort(changes, compare_held);
    size_t kept = 0;
    vector_for_each (change, changes) {
        if (change->moment >= recording->until) {
            changes->items[kept++] = *change;
            continue;
        }
        struct side_record side;
        const struct event_table *events = &recording->info.events;
        if (side_record_decode(&side, events, record_at(change->data, events->swap))) {
            side.moment = change->moment;
            machine_apply(recording->machine, &side);
        }
        recording->machine_changes++;
        free(change->data);
    }
    changes->count = kept;
}

struct error *recording_advance(struct recording *recording)
{
    spool_release(&recording->spool, recording->until);
    if (recording->is_live && recording->until > EXIT_GRACE)
        machine_forget(recording->machine, recording->until - EXIT_GRACE);
    struct error *error = scanner_advance(recording);
    if (error)
        return error_wrap(error, "%s", recording->file.name);
    apply_changes(recording);
    losses_update(&recording->losses, &recording->scan, recording->until);
    return NULL;
}

uint64_t recording_lost(const struct recording *recording)
{
    const struct tally *tally = &recording->scan.tally;
    /* With this format the recorder ends with each event's total, which repeats the LOST records.
     */
    if (recording->info.events.list.items[0]->attr.read_format & FORMAT_LOST)
        return MAX(tally->lost_records, tally->lost_samples);
    return tally->lost_records + tally->lost_samples;
}
