#include <string.h>

#include "machine/address_space.h"
#include "unit.h"

#define SPACES 40
#define ADDRESSES 24
#define MOMENTS 200

/* The bias of the mapping at each place, or 0. */
static uint64_t model[SPACES][MOMENTS][ADDRESSES];

static void check(const struct address_space *space, size_t index, uint64_t born)
{
    for (uint64_t moment = born; moment < MOMENTS; moment++) {
        for (uint64_t address = 0; address < ADDRESSES; address++) {
            struct interval valid = {born, MOMENTS};
            const struct mapping *mapping = address_space_find(space, address, moment, &valid);
            uint64_t expected = model[index][moment][address];
            assert_int_equal(mapping ? mapping->bias : 0, expected);
            assert_true(interval_holds(valid, moment));
            assert_int_equal(model[index][valid.from][address], expected);
            assert_int_equal(model[index][valid.until - 1][address], expected);
        }
    }
}

static void map_somewhere(struct address_space *space, uint64_t *row, uint64_t moment,
                          uint64_t *seed)
{
    /* Ranges often repeat exactly, and so do mappings. */
    bool usual = random_below(seed, 2);
    uint64_t start = usual ? 8 : random_below(seed, ADDRESSES);
    uint64_t end = usual ? 12 : start + random_below(seed, ADDRESSES - start + 1);
    struct mapping mapping = {.bias = 1 + random_below(seed, 50)};
    address_space_map(space, start, end, moment, &mapping);
    while (start < end)
        row[start++] = mapping.bias;
}

TEST(answers_equal_a_naive_model)
{
    for (uint64_t round = 0; round < 12; round++) {
        struct address_space spaces[SPACES] = {0};
        uint64_t born[SPACES] = {0}, seed = round;
        size_t count = 1;
        memset(model, 0, sizeof model);
        for (uint64_t moment = 1; moment < MOMENTS; moment++) {
            for (size_t i = 0; i < count; i++)
                memcpy(model[i][moment], model[i][moment - 1], sizeof model[i][moment]);
            size_t index = round % 2 ? count - 1 : random_below(&seed, count);
            for (uint64_t left = random_below(&seed, 3); left; left--)
                map_somewhere(&spaces[index], model[index][moment], moment, &seed);
            if (count == SPACES || random_below(&seed, 12) >= round)
                continue;
            address_space_inherit(&spaces[count], &spaces[index], moment);
            memcpy(model[count][moment], model[index][moment], sizeof model[count][moment]);
            born[count++] = moment;
        }
        for (size_t i = 0; i < count; i++)
            check(&spaces[i], i, born[i]);
        for (size_t i = 0; i < count; i++)
            address_space_deinit(&spaces[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(answers_equal_a_naive_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
