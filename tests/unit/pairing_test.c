#include "unit.h"

#include "analysis/spans/pairing.h"

struct outcome {
    uint64_t pairs, total, unmatched_begins, unmatched_ends, last_stage;
    enum unmatched_cause last_cause;
};

static void note_pair(void *context, const struct mark *begin, const struct mark *end,
                      const uint64_t *stage_times)
{
    struct outcome *outcome = context;
    outcome->pairs++;
    outcome->total += end->time - begin->time;
    outcome->last_stage = stage_times ? stage_times[1] : 0;
}

static void note_unmatched(void *context, const struct mark *mark, enum unmatched_cause cause)
{
    struct outcome *outcome = context;
    outcome->unmatched_begins += mark->role == MARK_BEGIN;
    outcome->unmatched_ends += mark->role == MARK_END;
    outcome->last_cause = cause;
}

static struct outcome pair_in_steps(const struct mark *marks, size_t count, size_t step)
{
    struct outcome outcome = {0};
    CLEANUP(pairing_deinit) struct pairing pairing;
    pairing_init(&pairing, &(struct pairing_options){sizeof *marks, true, NULL, &outcome, note_pair,
                                                     note_unmatched});
    for (size_t i = 0; i < count; i += step)
        pairing_feed(&pairing, marks + i, step * sizeof *marks);
    pairing_finish(&pairing);
    return outcome;
}

static struct outcome pair_all(const struct mark *marks, size_t count)
{
    return pair_in_steps(marks, count, count);
}

#define PAIR(...)                                                                                  \
    pair_all((const struct mark[]){__VA_ARGS__}, ARRAY_SIZE(((const struct mark[]){__VA_ARGS__})))

static void assert_outcome(struct outcome outcome, uint64_t total, uint64_t begins, uint64_t ends)
{
    assert_int_equal(outcome.total, total);
    assert_int_equal(outcome.unmatched_begins, begins);
    assert_int_equal(outcome.unmatched_ends, ends);
}

TEST(a_second_begin_displaces_or_nests)
{
    assert_outcome(PAIR({.time = 1}, {.time = 5}, {.time = 7, .role = MARK_END}), 2, 1, 0);
    assert_outcome(PAIR({.time = 1}, {.time = 5, .flags = MARK_NESTS},
                        {.time = 7, .role = MARK_END}, {.time = 11, .role = MARK_END}),
                   12, 0, 0);
}

TEST(neighbours_pair_as_they_do_when_fed_one_at_a_time)
{
    static struct mark marks[20000];
    uint64_t seed = 9;
    for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
        bool is_odd = !random_below(&seed, 8);
        marks[i] =
            (struct mark){.key = i / 50 % 2, .time = i * i, .role = i % 2 ? MARK_END : MARK_BEGIN};
        if (is_odd)
            marks[i] = (struct mark){.key = random_below(&seed, 2),
                                     .time = i * i,
                                     .tag = (uint32_t)random_below(&seed, 2),
                                     .rule = (uint16_t)random_below(&seed, 2),
                                     .role = (uint8_t)random_below(&seed, MARK_LOSS + 1),
                                     .flags = (uint8_t)random_below(&seed, 3)};
    }
    struct outcome together = pair_all(marks, ARRAY_SIZE(marks));
    struct outcome apart = pair_in_steps(marks, ARRAY_SIZE(marks), 1);
    assert_true(apart.pairs > ARRAY_SIZE(marks) / 4);
    assert_int_equal(together.pairs, apart.pairs);
    assert_outcome(together, apart.total, apart.unmatched_begins, apart.unmatched_ends);
}

TEST(a_begin_that_is_too_deep_takes_no_outer_end)
{
    assert_outcome(PAIR({.time = 1}, {.time = 5, .flags = MARK_NESTS, .most_depth = 1},
                        {.time = 7, .role = MARK_END}),
                   6, 1, 0);
}

TEST(no_span_crosses_a_loss_an_exec_or_a_tag)
{
    assert_outcome(PAIR({.time = 1}, {.role = MARK_LOSS}, {.time = 7, .role = MARK_END}), 0, 1, 1);
    assert_outcome(PAIR({.time = 1}, {.time = 7, .incarnation = 1, .role = MARK_END}), 0, 1, 1);
    assert_outcome(PAIR({.time = 1, .flags = MARK_SURVIVES_EXEC},
                        {.time = 7, .incarnation = 1, .role = MARK_END}),
                   6, 0, 0);
    assert_outcome(PAIR({.time = 1, .tag = 3}, {.time = 7, .tag = 4, .role = MARK_END}), 0, 1, 1);
    assert_outcome(PAIR({.time = 1}, {.time = 7, .rule = 1, .role = MARK_END}), 0, 1, 1);
}

TEST(a_stage_keeps_its_first_time)
{
    struct outcome outcome =
        PAIR({.time = 1}, {.time = 2, .role = MARK_STAGE, .stage = 1},
             {.time = 3, .role = MARK_STAGE, .stage = 1}, {.time = 7, .role = MARK_END});
    assert_int_equal(outcome.last_stage, 2);
}

TEST(open_spans_are_limited)
{
    size_t count = MOST_OPEN_SPANS + 1;
    AUTO_FREE struct mark *marks = xcalloc(count, sizeof *marks);
    for (size_t i = 0; i < count; i++)
        marks[i] = (struct mark){.time = i, .flags = MARK_NESTS};
    struct outcome outcome = pair_all(marks, count);
    assert_outcome(outcome, 0, count, 0);
    assert_int_equal(outcome.last_cause, UNMATCHED_LIMIT);
}

TEST(nesting_agrees_with_plain_stacks)
{
    enum {
        KEYS = 50,
        MARKS = 20000
    };
    static uint64_t stacks[KEYS][MARKS];
    static struct mark marks[MARKS];
    size_t depths[KEYS] = {0};
    uint64_t seed = 5, total = 0, begins = 0, ends = 0;
    for (uint64_t time = 0; time < MARKS; time++) {
        uint64_t key = random_below(&seed, KEYS);
        bool is_end = random_below(&seed, 2);
        marks[time] =
            (struct mark){key, time, .role = is_end ? MARK_END : MARK_BEGIN, .flags = MARK_NESTS};
        if (!is_end)
            stacks[key][depths[key]++] = time;
        else if (depths[key])
            total += time - stacks[key][--depths[key]];
        else
            ends++;
    }
    for (size_t key = 0; key < KEYS; key++)
        begins += depths[key];
    assert_outcome(pair_all(marks, MARKS), total, begins, ends);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_begin_displaces_or_nests),
        cmocka_unit_test(neighbours_pair_as_they_do_when_fed_one_at_a_time),
        cmocka_unit_test(a_begin_that_is_too_deep_takes_no_outer_end),
        cmocka_unit_test(no_span_crosses_a_loss_an_exec_or_a_tag),
        cmocka_unit_test(a_stage_keeps_its_first_time),
        cmocka_unit_test(open_spans_are_limited),
        cmocka_unit_test(nesting_agrees_with_plain_stacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
