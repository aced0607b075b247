#include "analysis/slices/grid.h"

/* About 200 MB. */
#define MOST_CELLS_IN_MEMORY ((size_t)2 << 20)
#define FEWEST_SLICES 64
#define LONGEST_TIME (UINT64_C(1) << 60)

static void add_to_sum(struct grid *grid, const struct grid_cell *cell)
{
    struct grid_cell *sum = table_get(&grid->sums, &cell->key);
    sum->least = sum->count ? MIN(sum->least, cell->least) : cell->least;
    sum->most = MAX(sum->most, cell->most);
    sum->count += cell->count;
    sum->weight += cell->weight;
    sum->errors += cell->errors; /* `off_path` shares this field */
}

static void place(struct grid *grid, const struct grid_cell *cell)
{
    if (cell->time.until > (cell->key.slice + 1) * grid_slice_width(grid))
        vector_push(&grid->crossing, *cell);
    else
        add_to_sum(grid, cell);
}

void grid_rekey(struct grid *grid, void (*rekey)(void *context, struct cell_key *key),
                void *context)
{
    struct grid old = *grid;
    grid->sums.core = (struct table_core){0};
    grid->crossing = (cell_list){0};
    for (size_t i = 0; i < grid_size(&old); i++) {
        struct grid_cell *cell = grid_cell_at(&old, i);
        rekey(context, &cell->key);
        place(grid, cell);
    }
    grid_deinit(&old);
}

static void halve_slice(UNUSED void *context, struct cell_key *key)
{
    key->slice /= 2;
}

static void widen(struct grid *grid)
{
    grid->doublings++;
    grid->slices = (grid->slices + 1) / 2;
    grid_rekey(grid, halve_slice, NULL);
}

void grid_fit(struct grid *grid, size_t most_cells)
{
    while (grid_size(grid) > most_cells && grid->slices > FEWEST_SLICES) {
        grid->crowded = true;
        widen(grid);
    }
}

static uint64_t since_origin(const struct grid *grid, uint64_t time)
{
    return time > grid->origin ? MIN(time - grid->origin, LONGEST_TIME) : 0;
}

static uint64_t slice_of(const struct grid *grid, uint64_t elapsed)
{
    return elapsed / NARROWEST_SLICE_NS >> grid->doublings;
}

/* Makes room for a moment. */
static void reach(struct grid *grid, uint64_t elapsed)
{
    grid_fit(grid, MOST_CELLS_IN_MEMORY);
    while (slice_of(grid, elapsed) >= MOST_SLICES)
        widen(grid);
    grid->slices = MAX(grid->slices, slice_of(grid, elapsed) + 1);
    grid->length = MAX(grid->length, elapsed + 1);
}

void grid_add(struct grid *grid, struct grid_cell *cell)
{
    uint64_t from = since_origin(grid, cell->time.from);
    uint64_t until = since_origin(grid, cell->time.until);
    reach(grid, until > from ? until - 1 : from);
    cell->time = (struct interval){from, until};
    cell->key.slice = (uint32_t)slice_of(grid, from);
    place(grid, cell);
}

void grid_spread(struct grid *grid, struct cell_key key, struct interval time)
{
    uint64_t from = since_origin(grid, time.from), until = since_origin(grid, time.until);
    if (from >= until)
        return;
    reach(grid, until - 1);
    for (key.slice = (uint32_t)slice_of(grid, from); from < until; key.slice++) {
        uint64_t end = MIN(until, (key.slice + 1) * grid_slice_width(grid));
        table_get(&grid->sums, &key)->weight += end - from;
        from = end;
    }
}

struct interval grid_cell_time(const struct grid *grid, const struct grid_cell *cell)
{
    uint64_t width = grid_slice_width(grid);
    return cell->time.until
               ? cell->time
               : (struct interval){cell->key.slice * width, (cell->key.slice + 1) * width};
}

struct amount grid_cell_amount(const struct grid *grid, const struct grid_cell *cell,
                               struct interval range, bool critical)
{
    struct interval time = grid_cell_time(grid, cell);
    uint64_t skipped = critical ? cell->off_path : 0;
    time.from += cell->time.until ? skipped : 0;
    interval_narrow(&time, range);
    if (time.from >= time.until || (critical && !cell->key.is_critical))
        return (struct amount){0};
    if (!cell->time.until)
        return (struct amount){cell->count, cell->weight - skipped};
    wide_sum part = (wide_sum)cell->weight * (time.until - time.from);
    return (struct amount){cell->count, (uint64_t)(part / (cell->time.until - cell->time.from))};
}

void grid_deinit(struct grid *grid)
{
    table_deinit(&grid->sums);
    vector_deinit(&grid->crossing);
}
