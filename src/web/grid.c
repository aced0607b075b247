#include "web/grid.h"

/* About 170 MB. */
#define MOST_CELLS_IN_MEMORY ((size_t)2 << 20)
#define FEWEST_SLICES 64
#define LONGEST_TIME (UINT64_C(1) << 60)

static void merge_cell(struct grid *grid, const struct grid_cell *cell)
{
    struct grid_cell *sum = table_get(&grid->cells, &cell->key);
    sum->least = sum->count ? MIN(sum->least, cell->least) : cell->least;
    sum->most = MAX(sum->most, cell->most);
    sum->count += cell->count;
    sum->weight += cell->weight;
    sum->errors += cell->errors;
}

void grid_rekey(struct grid *grid, void (*rekey)(void *context, struct cell_key *key),
                void *context)
{
    struct grid old = *grid;
    grid->cells.core = (struct table_core){0};
    vector_for_each (cell, &old.cells) {
        rekey(context, &cell->key);
        merge_cell(grid, cell);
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
    while (grid->cells.count > most_cells && grid->slices > FEWEST_SLICES) {
        grid->crowded = true;
        widen(grid);
    }
}

static uint64_t since_origin(const struct grid *grid, uint64_t time)
{
    return time > grid->origin ? MIN(time - grid->origin, LONGEST_TIME) : 0;
}

/* Makes room for a moment, and gives its slice. */
static uint64_t reach(struct grid *grid, uint64_t elapsed)
{
    grid_fit(grid, MOST_CELLS_IN_MEMORY);
    while (elapsed / NARROWEST_SLICE_NS >> grid->doublings >= MOST_SLICES)
        widen(grid);
    uint64_t slice = elapsed / NARROWEST_SLICE_NS >> grid->doublings;
    grid->slices = MAX(grid->slices, slice + 1);
    grid->length = MAX(grid->length, elapsed + 1);
    return slice;
}

void grid_add(struct grid *grid, struct cell_key key, uint64_t time, uint64_t weight, bool failed)
{
    key.slice = reach(grid, since_origin(grid, time));
    merge_cell(grid, &(struct grid_cell){key, 1, weight, failed, weight, weight});
}

void grid_add_many(struct grid *grid, struct cell_key key, uint64_t time, uint64_t count,
                   uint64_t weight)
{
    key.slice = reach(grid, since_origin(grid, time));
    merge_cell(grid, &(struct grid_cell){key, count, weight, 0, weight, weight});
}

void grid_spread(struct grid *grid, struct cell_key key, struct interval time)
{
    uint64_t from = since_origin(grid, time.from), until = since_origin(grid, time.until);
    if (from >= until)
        return;
    reach(grid, until - 1);
    uint64_t width = grid_slice_width(grid);
    for (key.slice = from / width; from < until; key.slice++) {
        uint64_t end = MIN(until, (key.slice + 1) * width);
        table_get(&grid->cells, &key)->weight += end - from;
        from = end;
    }
}

void grid_deinit(struct grid *grid)
{
    table_deinit(&grid->cells);
}
