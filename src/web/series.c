#include "web/series.h"

typedef const struct grid_cell *cell_pointer;

static uint64_t zigzag(uint64_t value, uint64_t from)
{
    return value >= from ? 2 * (value - from) : 2 * (from - value) - 1;
}

/* The columns are chosen so that most of their numbers are 0 or repeat, and deflate to nearly
 * nothing. So a weight is split by its count: the quotient is the same for all samples of a clock.
 * An index is stored plus 1, with 0 for none. */
#define CELL_COLUMNS(COLUMN)                                                                       \
    COLUMN(thread, true, (uint32_t)(cell->key.thread + 1))                                         \
    COLUMN(slice, true, cell->key.slice)                                                           \
    COLUMN(mean, true, mean_of(cell))                                                              \
    COLUMN(path, true, (uint32_t)(cell->key.stack + 1))                                            \
    COLUMN(count, false, cell->count)                                                              \
    COLUMN(remainder, false, cell->weight % MAX(cell->count, 1))                                   \
    COLUMN(errors, false, has_durations(cell) ? cell->errors : 0)                                  \
    COLUMN(least, false, has_durations(cell) ? zigzag(cell->least, mean_of(cell)) : 0)             \
    COLUMN(most, false, has_durations(cell) ? zigzag(cell->most, mean_of(cell)) : 0)               \
    /* Of a cell that crosses an edge: the time before that, and its length beside its weight. */  \
    COLUMN(lead, false, crosses(cell) ? (cell->key.slice + 1) * width - cell->time.from : 0)       \
    COLUMN(length, false,                                                                          \
           crosses(cell) ? zigzag(cell->time.until - cell->time.from, cell->weight) : 0)           \
    COLUMN(state, false, cell->key.state)                                                          \
    COLUMN(woken_by, false, cell->key.woken_by)                                                    \
    COLUMN(waker, true, (uint32_t)(cell->key.waker + 1))                                           \
    COLUMN(waker_path, true, (uint32_t)(cell->key.waker_stack + 1))                                \
    COLUMN(enclosure, false, cell->key.enclosure)                                                  \
    COLUMN(critical, false, cell->key.is_critical ? cell->off_path + 1 : 0)

static uint64_t mean_of(const struct grid_cell *cell)
{
    return cell->count > 1 ? cell->weight / cell->count : cell->weight;
}

static bool has_durations(const struct grid_cell *cell)
{
    return cell->key.kind == CELL_SPANS || cell->key.kind == CELL_OPEN_SPANS;
}

static bool crosses(const struct grid_cell *cell)
{
    return cell->time.until;
}

#define DEFINE_COLUMN(name, in_steps, value)                                                       \
    static uint64_t name##_column(const struct grid_cell *cell, UNUSED uint64_t width)             \
    {                                                                                              \
        return value;                                                                              \
    }
CELL_COLUMNS(DEFINE_COLUMN)

#define LIST_COLUMN(name, in_steps, value) {#name, in_steps, name##_column},
static const struct cell_column {
    const char *name;
    bool in_steps;
    uint64_t (*value)(const struct grid_cell *cell, uint64_t width);
} cell_columns[] = {CELL_COLUMNS(LIST_COLUMN)};

void column_begin(struct column_writer *writer, const char *name, size_t count, bool in_steps)
{
    json_begin_object(&writer->json, name);
    json_unsigned(&writer->json, "at", writer->columns->size);
    json_unsigned(&writer->json, "count", count);
    json_bool(&writer->json, "steps", in_steps);
    json_end_object(&writer->json);
}

static void put_column(struct column_writer *writer, const struct cell_column *column,
                       const cell_pointer *cells, size_t count, uint64_t width)
{
    size_t zeros = 0;
    while (zeros < count && !column->value(cells[zeros], width))
        zeros++;
    if (zeros == count)
        return;
    column_begin(writer, column->name, count, column->in_steps);
    uint64_t last = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = column->value(cells[i], width);
        output_varint(writer->columns, column->in_steps ? zigzag(value, last) : value);
        last = value;
    }
}

static void put_event(struct json *json, const struct profile_event *event)
{
    json_string(json, "name", event->name);
    json_bool(json, "has_stacks", event->has_stacks);
    json_bool(json, "weighs_time", event->weighs_time);
    if (event->weight) {
        json_string(json, "weight_field", event->weight);
        json_string(json, "unit", profile_event_unit(event, ""));
    }
    json_bool(json, "is_tracepoint", event->is_tracepoint);
    json_bool(json, "is_wall_clock", event->is_wall_clock);
}

static void put_series(struct column_writer *writer, const struct slices *data,
                       const cell_pointer *cells, size_t count)
{
    static const char *const kinds[] = {
        [CELL_SAMPLES] = "samples",   [CELL_SPANS] = "spans",       [CELL_OPEN_SPANS] = "open",
        [CELL_HOLDERS] = "holders",   [CELL_ACTIVITY] = "activity", [CELL_LOSSES] = "losses",
        [CELL_BASE_SAMPLES] = "base", [CELL_BASE_SPANS] = "base"};
    static const char *const states[] = {
        [CELL_RUNNING] = "running", [CELL_RUNNABLE] = "runnable", [CELL_BLOCKED] = "blocked",
        [CELL_LOST] = "lost",       [CELL_SAMPLED] = "sampled",   [CELL_CRITICAL] = "critical"};
    struct json *json = &writer->json;
    const struct cell_key *key = &cells[0]->key;
    json_begin_object(json, NULL);
    json_string(json, "kind", kinds[key->kind]);
    if (cell_has_name(key)) {
        put_event(json, &data->of_spans.profile.events.items[data->of_spans.spans.event]);
    } else if (key->kind == CELL_SAMPLES || key->kind == CELL_BASE_SAMPLES) {
        put_event(json, &data->of_samples.profile.events.items[key->detail]);
        json_unsigned(json, "event", key->detail);
    } else {
        json_string(json, "name", key->kind == CELL_ACTIVITY ? states[key->state] : "losses");
    }
    json_unsigned(json, "size", count);
    json_begin_object(json, "cells");
    for (size_t i = 0; i < ARRAY_SIZE(cell_columns); i++)
        put_column(writer, &cell_columns[i], cells, count, grid_slice_width(&data->grid));
    json_end_object(json);
    json_end_object(json);
}

/* Spans come out by duration, which lets the page find any percentile in one scan. */
static int compare_cells(const void *left, const void *right)
{
    const struct grid_cell *first = *(const cell_pointer *)left,
                           *second = *(const cell_pointer *)right;
    const struct cell_key *a = &first->key, *b = &second->key;
    const uint64_t ranks[][2] = {
        {a->kind, b->kind},
        {a->detail, b->detail},
        {crosses(first), crosses(second)},
        {a->stack, b->stack},
        {a->thread, b->thread},
        {a->slice, b->slice},
        {first->time.from, second->time.from},
        {first->time.until, second->time.until},
        {a->enclosure, b->enclosure},
        {a->waker, b->waker},
        {a->waker_stack, b->waker_stack},
        {a->woken_by, b->woken_by},
        {a->is_critical, b->is_critical},
    };
    for (size_t i = 0; i < ARRAY_SIZE(ranks); i++) {
        if (ranks[i][0] != ranks[i][1])
            return COMPARE(ranks[i][0], ranks[i][1]);
    }
    return 0;
}

static bool in_one_series(const struct cell_key *a, const struct cell_key *b)
{
    return a->kind == b->kind && (cell_has_name(a) || a->detail == b->detail);
}

void series_write(struct column_writer *writer, const struct slices *data)
{
    AUTO_VECTOR VECTOR(cell_pointer) cells = {0};
    for (size_t i = 0; i < grid_size(&data->grid); i++)
        vector_push(&cells, grid_cell_at(&data->grid, i));
    vector_sort(&cells, compare_cells);
    json_begin_array(&writer->json, "series");
    for (size_t start = 0, end = 0; start < cells.count; start = end) {
        while (end < cells.count && in_one_series(&cells.items[start]->key, &cells.items[end]->key))
            end++;
        put_series(writer, data, cells.items + start, end - start);
    }
    json_end_array(&writer->json);
}
