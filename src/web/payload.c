#include "web/payload.h"

#include "build_config.h"
#include "text/description.h"

struct writer {
    struct json json;
    struct output *columns;
    const struct page_data *data;
    const struct numbering *numbering;
};

/* A weight is split by its count: the quotient is the same for all samples of a clock, and the
 * other three are 0 for a single span, so they deflate to nearly nothing. */
enum cell_column {
    COLUMN_THREAD,
    COLUMN_SLICE,
    COLUMN_MEAN,
    COLUMN_PATH,
    COLUMN_COUNT,
    COLUMN_REMAINDER,
    COLUMN_ERRORS,
    COLUMN_BELOW_MEAN,
    COLUMN_ABOVE_MEAN,
};

static const struct {
    const char *name;
    bool in_steps;
} cell_columns[] = {
    {"thread", true}, {"slice", true}, {"mean", true}, {"path", true}, {"count"},
    {"remainder"},    {"errors"},      {"below_mean"}, {"above_mean"},
};

static const enum cell_column last_columns[] = {
    [CELL_SAMPLES] = COLUMN_REMAINDER,
    [CELL_SPANS] = COLUMN_ABOVE_MEAN,
    [CELL_ACTIVITY] = COLUMN_MEAN,
};

static uint64_t cell_value(const struct grid_cell *cell, enum cell_column column)
{
    uint64_t count = MAX(cell->count, 1), mean = cell->weight / count;
    const uint64_t values[] = {cell->key.thread, cell->key.slice,    mean,
                               cell->key.stack,  cell->count,        cell->weight % count,
                               cell->errors,     mean - cell->least, cell->most - mean};
    return values[column];
}

/* The caller then puts its numbers. */
static void begin_column(struct writer *writer, const char *name, size_t count, bool in_steps)
{
    json_begin_object(&writer->json, name);
    json_unsigned(&writer->json, "at", writer->columns->size);
    json_unsigned(&writer->json, "count", count);
    json_bool(&writer->json, "steps", in_steps);
    json_end_object(&writer->json);
}

static void put_cells(struct writer *writer, const struct grid_cell *cells, size_t count)
{
    json_begin_object(&writer->json, "cells");
    for (enum cell_column column = 0; column <= last_columns[cells->key.kind]; column++) {
        bool in_steps = cell_columns[column].in_steps;
        begin_column(writer, cell_columns[column].name, count, in_steps);
        uint64_t last = 0;
        for (size_t i = 0; i < count; i++) {
            uint64_t value = cell_value(&cells[i], column);
            uint64_t step = value >= last ? 2 * (value - last) : 2 * (last - value) - 1;
            output_varint(writer->columns, in_steps ? step : value);
            last = value;
        }
    }
    json_end_object(&writer->json);
}

static void put_event(struct json *json, const struct profile_event *event)
{
    json_string(json, "name", event->name);
    json_bool(json, "has_stacks", event->has_stacks);
    json_bool(json, "weighs_time", event->weighs_time);
}

static void put_series(struct writer *writer, const struct grid_cell *cells, size_t count)
{
    static const char *const kinds[] = {"samples", "spans", "activity"};
    const struct page_data *data = writer->data;
    struct json *json = &writer->json;
    struct cell_key key = cells->key;
    json_begin_object(json, NULL);
    json_string(json, "kind", kinds[key.kind]);
    if (key.kind == CELL_SAMPLES) {
        put_event(json, &data->of_samples.profile.events.items[key.detail]);
    } else if (key.kind == CELL_SPANS) {
        put_event(json, &data->of_spans.profile.events.items[data->of_spans.spans.event]);
    } else {
        json_string(json, "name",
                    key.detail == ACTIVITY_SAMPLED ? "sampled" : activity_name(key.detail));
    }
    put_cells(writer, cells, count);
    json_end_object(json);
}

/* Spans come out by duration, which lets the page find any percentile in one scan. */
static int compare_cells(const void *left, const void *right)
{
    const struct cell_key *a = left, *b = right;
    if (a->kind != b->kind || a->detail != b->detail)
        return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->detail, b->detail);
    if (a->stack != b->stack)
        return COMPARE(a->stack, b->stack);
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->slice, b->slice);
}

static bool in_one_series(const struct grid_cell *a, const struct grid_cell *b)
{
    return a->key.kind == b->key.kind &&
           (a->key.kind == CELL_SPANS || a->key.detail == b->key.detail);
}

static void put_all_series(struct writer *writer)
{
    const struct grid_cell *cells = writer->data->grid.cells.items;
    size_t count = writer->data->grid.cells.count;
    json_begin_array(&writer->json, "series");
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && in_one_series(&cells[start], &cells[end]))
            end++;
        put_series(writer, cells + start, end - start);
    }
    json_end_array(&writer->json);
}

/* How many frames a path has in common with the one before it. */
static uint32_t shared_frames(const struct numbering *numbering, const struct page_path *path)
{
    uint32_t shared = 0;
    while (path > numbering->paths.items && shared < MIN(path->depth, path[-1].depth) &&
           path->frames[shared] == path[-1].frames[shared])
        shared++;
    return shared;
}

static void put_paths(struct writer *writer)
{
    const struct numbering *numbering = writer->numbering;
    size_t count = numbering->paths.count, new_frames = 0;
    json_begin_object(&writer->json, "paths");
    begin_column(writer, "shared", count, false);
    vector_for_each (path, &numbering->paths)
        output_varint(writer->columns, shared_frames(numbering, path));
    begin_column(writer, "added", count, false);
    vector_for_each (path, &numbering->paths) {
        uint32_t added = path->depth - shared_frames(numbering, path);
        output_varint(writer->columns, added);
        new_frames += added;
    }
    begin_column(writer, "frames", new_frames, false);
    vector_for_each (path, &numbering->paths) {
        for (uint32_t i = shared_frames(numbering, path); i < path->depth; i++)
            output_varint(writer->columns, path->frames[i]);
    }
    /* 0 stands for the leaf. */
    begin_column(writer, "own", count, false);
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

static void put_frames(struct writer *writer)
{
    json_begin_array(&writer->json, "frames");
    vector_for_each (frame, &writer->numbering->frames.frames)
        put_frame(&writer->json, frame->name, frame->object, frame->level, frame->inlined);
    vector_for_each (frame, &writer->numbering->span_frames)
        put_frame(&writer->json, frame->name, frame->category, 's', false);
    json_end_array(&writer->json);
}

static void put_threads(struct writer *writer)
{
    const struct profile *profile = &writer->data->of_samples.profile;
    const struct catalog *catalog = profile->catalog;
    struct json *json = &writer->json;
    json_begin_array(json, "threads");
    vector_for_each (id, &writer->numbering->threads) {
        const struct thread *thread = catalog_thread(catalog, *id);
        json_begin_object(json, NULL);
        json_signed(json, "pid", thread->pid);
        json_signed(json, "tid", thread->tid);
        json_string(json, "comm", catalog_name(catalog, thread->comm));
        json_string(json, "name",
                    catalog_name(catalog, profile_last_name(profile, thread, thread->tid)));
        json_string(json, "process",
                    catalog_name(catalog, profile_last_name(profile, thread, thread->pid)));
        json_end_object(json);
    }
    json_end_array(json);
}

void payload_write(struct page_data *data, const struct numbering *numbering, const char *title,
                   struct output *description, struct output *columns)
{
    struct grid *grid = &data->grid;
    struct warnings *warnings = data->recording->catalog->warnings;
    struct writer writer = {json_begin_document(description), columns, data, numbering};
    struct json *json = &writer.json;
    vector_sort(&grid->cells, compare_cells);
    json_string(json, "stint_version", STINT_VERSION);
    json_string(json, "title", title);
    header_json(json, "header", data->recording);
    json_bool(json, "timed", grid->origin != 0);
    /* As a number it could lose its last digits. */
    AUTO_FREE char *origin = xasprintf("%" PRIu64, grid->origin);
    json_string(json, "origin_ns", origin);
    json_unsigned(json, "slice_ns", grid_slice_width(grid));
    json_unsigned(json, "slices", MAX(grid->slices, 1));
    json_unsigned(json, "length_ns", grid->length);
    json_bool(json, "crowded", grid->crowded);
    json_bool(json, "states_have_gaps", data->states_have_gaps);
    json_bool(json, "filtered", !filter_is_empty(data->filter));
    json_unsigned(json, "lost", recording_lost(data->recording));
    json_unsigned(json, "unmatched_begins", data->of_spans.spans.unmatched_begins);
    json_unsigned(json, "unmatched_ends", data->of_spans.spans.unmatched_ends);
    put_threads(&writer);
    put_frames(&writer);
    put_paths(&writer);
    put_all_series(&writer);
    warnings_sort(warnings);
    json_end_document(json, warnings);
}
