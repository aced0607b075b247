#include "web/payload.h"

#include "build_config.h"
#include "event/lacks.h"
#include "text/description.h"
#include "web/series.h"
#include "web/source_lines.h"

/* How many frames a path has in common with the one before it. */
static uint32_t shared_frames(const struct numbering *numbering, const struct page_path *path)
{
    uint32_t shared = 0;
    while (path > numbering->paths.items && shared < MIN(path->depth, path[-1].depth) &&
           path->frames[shared] == path[-1].frames[shared])
        shared++;
    return shared;
}

static void put_paths(struct column_writer *writer, const struct numbering *numbering)
{
    size_t count = numbering->paths.count, new_frames = 0;
    json_begin_object(&writer->json, "paths");
    column_begin(writer, "shared", count, false);
    vector_for_each (path, &numbering->paths)
        output_varint(writer->columns, shared_frames(numbering, path));
    column_begin(writer, "added", count, false);
    vector_for_each (path, &numbering->paths) {
        uint32_t added = path->depth - shared_frames(numbering, path);
        output_varint(writer->columns, added);
        new_frames += added;
    }
    column_begin(writer, "frames", new_frames, false);
    vector_for_each (path, &numbering->paths) {
        for (uint32_t i = shared_frames(numbering, path); i < path->depth; i++)
            output_varint(writer->columns, path->frames[i]);
    }
    /* 0 stands for the leaf. */
    column_begin(writer, "own", count, false);
    vector_for_each (path, &numbering->paths)
        output_varint(writer->columns,
                      path->own == path->frames[path->depth - 1] ? 0 : path->own + 1);
    json_end_object(&writer->json);
}

static void put_frame(struct json *json, const char *name, const char *object, char level,
                      bool inlined)
{
    json_begin_array(json, NULL);
    json_string(json, NULL, name);
    json_string(json, NULL, object);
    json_string_bytes(json, NULL, &level, 1);
    json_bool(json, NULL, inlined);
    json_end_array(json);
}

/* One that stands for another, as a line does for its function, is just that one's number. */
static void put_frames(struct json *json, const struct numbering *numbering)
{
    json_begin_array(json, "frames");
    vector_for_each (frame, &numbering->frames.frames) {
        if (frame == frame_table_get(&numbering->frames, frame->function))
            put_frame(json, frame->name, frame->object, frame->level, frame->inlined);
        else
            json_unsigned(json, NULL, frame->function.index);
    }
    vector_for_each (frame, &numbering->span_frames)
        put_frame(json, frame->name, frame->category, frame->is_idle ? 'i' : 's', false);
    json_end_array(json);
}

static void put_enclosures(struct column_writer *writer, const struct slices *data,
                           const struct numbering *numbering)
{
    size_t count = data->held.enclosures.count;
    json_begin_object(&writer->json, "enclosures");
    column_begin(writer, "inner", count, false);
    vector_for_each (enclosure, &data->held.enclosures)
        output_varint(writer->columns, enclosure->key.inner);
    column_begin(writer, "bar", count, false);
    vector_for_each (enclosure, &data->held.enclosures)
        output_varint(writer->columns, enclosure->key.bar);
    column_begin(writer, "frame", count, false);
    vector_for_each (frame, &numbering->enclosure_frames)
        output_varint(writer->columns, *frame);
    json_end_object(&writer->json);
}

static bool is_same_thread(const struct catalog *catalog, struct thread_id a, struct thread_id b)
{
    return catalog_thread(catalog, a)->pid == catalog_thread(catalog, b)->pid &&
           catalog_thread(catalog, a)->tid == catalog_thread(catalog, b)->tid;
}

static void describe_thread(struct json *json, const struct slices *data,
                            const struct thread *thread, const u64_table *tids, bool arguments)
{
    const struct profile *profile = &data->of_samples.profile;
    uint64_t start = lineage_start(&data->lineage, thread->tid);
    json_signed(json, "pid", thread->pid);
    json_signed(json, "tid", thread->tid);
    json_string(json, "name",
                catalog_name(profile->catalog, profile_last_name(profile, thread, thread->tid)));
    json_string(json, "process",
                catalog_name(profile->catalog, profile_last_name(profile, thread, thread->pid)));
    json_signed(json, "parent", lineage_parent(&data->lineage, thread, tids));
    json_unsigned(json, "start",
                  (start - MIN(start, data->grid.origin)) / grid_slice_width(&data->grid));
    if (arguments && thread->pid == thread->tid)
        json_string(json, "command", recording_command_line(data->recording, thread));
}

/* A thread's names come one after another, and only the first has the rest. */
static void put_threads(struct json *json, const struct slices *data,
                        const struct numbering *numbering, bool arguments)
{
    const struct catalog *catalog = data->recording->catalog;
    AUTO_TABLE u64_table tids = {0};
    vector_for_each (id, &numbering->threads)
        u64_table_get(&tids, (uint32_t)catalog_thread(catalog, *id)->tid);
    json_begin_array(json, "threads");
    vector_for_each (id, &numbering->threads) {
        const struct thread *thread = catalog_thread(catalog, *id);
        json_begin_object(json, NULL);
        json_string(json, "comm", catalog_name(catalog, thread->comm));
        if (id == numbering->threads.items || !is_same_thread(catalog, *id, id[-1]))
            describe_thread(json, data, thread, &tids, arguments);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_times(struct json *json, const struct grid *grid)
{
    json_bool(json, "timed", grid->origin != 0);
    /* As a number it could lose its last digits. */
    AUTO_FREE char *origin = xasprintf("%" PRIu64, grid->origin);
    json_string(json, "origin_ns", origin);
    json_unsigned(json, "slice_ns", grid_slice_width(grid));
    json_unsigned(json, "slices", MAX(grid->slices, 1));
    json_unsigned(json, "length_ns", grid->length);
    json_bool(json, "crowded", grid->crowded);
}

void payload_write(const struct slices *data, const struct numbering *numbering,
                   const struct web_page_options *options, struct output *description,
                   struct output *columns)
{
    struct warnings *warnings = data->recording->catalog->warnings;
    struct column_writer writer = {json_begin_document(description), columns};
    struct json *json = &writer.json;
    json_string(json, "stint_version", STINT_VERSION);
    json_string(json, "title", options->title);
    header_json(json, "header", data->recording);
    put_times(json, &data->grid);
    json_bool(json, "states_have_gaps", data->states_have_gaps);
    json_bool(json, "filtered", !filter_is_empty(data->filter) || data->recording->is_narrowed);
    json_bool(json, "has_arguments", options->arguments);
    json_bool(json, "has_enclosures", data->has_enclosures);
    json_unsigned(json, "lost", recording_lost(data->recording));
    unsigned lacks = events_lack(&data->recording->info.events);
    json_bool(json, "is_imported", lacks & LACKS_ADDRESSES);
    json_bool(json, "lacks_threads", lacks & LACKS_TIDS);
    json_unsigned(json, "unmatched_begins", data->of_spans.spans.unmatched_begins);
    json_unsigned(json, "unmatched_ends", data->of_spans.spans.unmatched_ends);
    json_begin_array(json, "base");
    vector_for_each (path, options->base)
        json_string(json, NULL, *path);
    json_end_array(json);
    put_threads(json, data, numbering, options->arguments);
    put_frames(json, numbering);
    if (options->sources)
        source_lines_write(json, numbering, data->recording->catalog);
    put_paths(&writer, numbering);
    put_enclosures(&writer, data, numbering);
    series_write(&writer, data);
    warnings_sort(warnings);
    json_end_document(json, warnings);
}
