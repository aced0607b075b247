#include "analysis/slices/grid.h"

#include "unit.h"

#define ORIGIN 1000
#define ITEMS 20000
#define STACKS 50

struct item {
    uint32_t stack;
    uint64_t time, weight;
};

/* However often the slices widened, each cell holds just what falls in it. */
static void check(struct grid *grid, const struct item *items)
{
    AUTO_TABLE TABLE(struct grid_cell) expected = {0};
    for (const struct item *item = items; item < items + ITEMS; item++) {
        struct cell_key key = {.stack = item->stack,
                               .slice = (item->time - ORIGIN) / grid_slice_width(grid)};
        struct grid_cell *cell = table_get(&expected, &key);
        assert_true(key.slice < grid->slices);
        cell->least = cell->count++ ? MIN(cell->least, item->weight) : item->weight;
        cell->most = MAX(cell->most, item->weight);
        cell->weight += item->weight;
        cell->errors += item->weight % 2;
    }
    assert_int_equal(grid->cells.count, expected.count);
    vector_for_each (cell, &expected)
        assert_memory_equal(table_get(&grid->cells, &cell->key), cell, sizeof *cell);
}

TEST(widening_keeps_every_sum)
{
    static struct item items[ITEMS];
    CLEANUP(grid_deinit) struct grid grid = {ORIGIN};
    uint64_t seed = 1, time = ORIGIN;
    for (struct item *item = items; item < items + ITEMS; item++) {
        time += random_below(&seed, NS_PER_MS);
        *item = (struct item){random_below(&seed, STACKS), time, random_below(&seed, 1000)};
        grid_add(&grid, (struct cell_key){.stack = item->stack}, time, item->weight,
                 item->weight % 2);
    }
    assert_in_range(grid.slices, MOST_SLICES / 2, MOST_SLICES);
    assert_false(grid.crowded);
    check(&grid, items);
    grid_fit(&grid, ITEMS / 4);
    assert_true(grid.crowded && grid.cells.count <= ITEMS / 4);
    check(&grid, items);
}

TEST(a_stretch_is_shared_among_its_slices)
{
    CLEANUP(grid_deinit) struct grid grid = {ORIGIN};
    grid_spread(&grid, (struct cell_key){0},
                (struct interval){0, ORIGIN + 2 * NARROWEST_SLICE_NS + 5});
    assert_int_equal(grid.cells.count, 3);
    assert_int_equal(grid.cells.items[0].weight, NARROWEST_SLICE_NS);
    assert_int_equal(grid.cells.items[2].weight, 5);
    grid_spread(&grid, (struct cell_key){0}, INTERVAL_ALWAYS);
    assert_in_range(grid.cells.count, MOST_SLICES / 2, MOST_SLICES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(widening_keeps_every_sum),
        cmocka_unit_test(a_stretch_is_shared_among_its_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
