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
    assert_int_equal(grid->sums.count, expected.count);
    vector_for_each (cell, &expected)
        assert_memory_equal(table_get(&grid->sums, &cell->key), cell, sizeof *cell);
}

TEST(widening_keeps_every_sum)
{
    static struct item items[ITEMS];
    CLEANUP(grid_deinit) struct grid grid = {ORIGIN};
    uint64_t seed = 1, time = ORIGIN;
    for (struct item *item = items; item < items + ITEMS; item++) {
        time += random_below(&seed, NS_PER_MS);
        *item = (struct item){random_below(&seed, STACKS), time, random_below(&seed, 1000)};
        grid_add(&grid, &(struct grid_cell){.key.stack = item->stack,
                                            .time.from = time,
                                            .count = 1,
                                            .weight = item->weight,
                                            .errors = item->weight % 2,
                                            .least = item->weight,
                                            .most = item->weight});
    }
    assert_in_range(grid.slices, MOST_SLICES / 2, MOST_SLICES);
    assert_false(grid.crowded);
    check(&grid, items);
    grid_fit(&grid, ITEMS / 4);
    assert_true(grid.crowded && grid.sums.count <= ITEMS / 4);
    check(&grid, items);
}

TEST(a_stretch_is_shared_among_its_slices)
{
    CLEANUP(grid_deinit) struct grid grid = {ORIGIN};
    grid_spread(&grid, (struct cell_key){0},
                (struct interval){0, ORIGIN + 2 * NARROWEST_SLICE_NS + 5});
    assert_int_equal(grid.sums.count, 3);
    assert_int_equal(grid.sums.items[0].weight, NARROWEST_SLICE_NS);
    assert_int_equal(grid.sums.items[2].weight, 5);
    grid_spread(&grid, (struct cell_key){0}, INTERVAL_ALWAYS);
    assert_in_range(grid.sums.count, MOST_SLICES / 2, MOST_SLICES);
}

TEST(a_wait_across_slices_is_cut_to_the_range)
{
    CLEANUP(grid_deinit) struct grid grid = {ORIGIN};
    struct interval time = {ORIGIN + 5, ORIGIN + 3 * NARROWEST_SLICE_NS};
    grid_add(&grid,
             &(struct grid_cell){.time = time, .count = 1, .weight = time.until - time.from});
    assert_int_equal(grid.crossing.count, 1);
    struct amount part = grid_cell_amount(&grid, grid_cell_at(&grid, 0),
                                          (struct interval){0, NARROWEST_SLICE_NS}, false);
    assert_int_equal(part.weight, NARROWEST_SLICE_NS - 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(widening_keeps_every_sum),
        cmocka_unit_test(a_stretch_is_shared_among_its_slices),
        cmocka_unit_test(a_wait_across_slices_is_cut_to_the_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
