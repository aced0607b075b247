/* The arithmetic of the time that sampling misses, and the flags that a sample carries. */
#include <stdio.h>

#include "capture/sample/unsampled.h"
#include "event/sample.h"
#include "unit.h"

#define PERIOD NS_PER_MS
#define SHORT_LIFE (PERIOD / 2)

/* A clock that is sampled each millisecond. A sample holds a pid and a tid. */
struct bench {
    struct event_table events;
    struct unsampled unsampled;
    struct output records;
};

static void bench_init(struct bench *bench, uint64_t config)
{
    *bench = (struct bench){.records = OUTPUT_MEMORY};
    event_table_add(&bench->events, &(struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                                              .config = config,
                                                              .sample_period = PERIOD,
                                                              .sample_type = PERF_SAMPLE_TID});
    vector_push(&bench->events.list.items[0]->ids, 1);
    unsampled_init(&bench->unsampled, &bench->events);
}

static void bench_deinit(struct bench *bench)
{
    unsampled_deinit(&bench->unsampled);
    event_table_deinit(&bench->events);
    output_deinit(&bench->records);
}

#define BENCH(name)                                                                                \
    CLEANUP(bench_deinit) struct bench name;                                                       \
    bench_init(&(name), PERF_COUNT_SW_CPU_CLOCK)

static void take_samples(struct bench *bench, int count)
{
    while (count--)
        unsampled_note_sample(&bench->unsampled, bench->unsampled.event, (struct record){0}, 1);
}

static void end_threads(struct bench *bench, int32_t pid, int count, uint64_t lifetime)
{
    struct departed_task task = {.pid = pid, .tid = pid + 1, .lifetime = lifetime};
    snprintf(task.name.text, sizeof task.name.text, "task %d", pid);
    while (count--)
        unsampled_note_departure(&bench->unsampled, &task);
}

static void make_up(struct bench *bench, uint64_t cpu_ms, uint64_t lost)
{
    unsampled_make_up(&bench->unsampled, cpu_ms * NS_PER_MS, lost, 1, &bench->records);
}

static uint64_t made_for(const struct bench *bench, int32_t pid)
{
    uint64_t count = 0;
    for (size_t at = 0; at < bench->records.size;) {
        struct record record = record_at((const uint8_t *)bench->records.data + at, false);
        struct cursor body = record_body(record, false);
        count += record.type == PERF_RECORD_SAMPLE && (int32_t)cursor_u32(&body) == pid;
        at += record.size;
    }
    return count;
}

TEST(missing_time_is_shared_among_commands)
{
    BENCH(bench);
    take_samples(&bench, 600);
    end_threads(&bench, 10, 3000, SHORT_LIFE);
    end_threads(&bench, 20, 1000, SHORT_LIFE);
    make_up(&bench, 1000, 0);
    assert_int_equal(made_for(&bench, 10), 300);
    assert_int_equal(made_for(&bench, 20), 100);
}

TEST(nothing_is_made_up_twice)
{
    BENCH(bench);
    end_threads(&bench, 10, 4000, SHORT_LIFE);
    make_up(&bench, 100, 0);
    make_up(&bench, 100, 0);
    assert_int_equal(made_for(&bench, 10), 100);
    take_samples(&bench, 50);
    make_up(&bench, 250, 0);
    assert_int_equal(made_for(&bench, 10), 200);
}

TEST(five_percent_is_the_threshold)
{
    BENCH(bench);
    take_samples(&bench, 960);
    end_threads(&bench, 10, 4000, SHORT_LIFE);
    make_up(&bench, 1000, 0);
    assert_int_equal(bench.records.size, 0);
    make_up(&bench, 1020, 0);
    assert_int_equal(made_for(&bench, 10), 60);
}

TEST(a_short_run_is_left_alone)
{
    BENCH(bench);
    end_threads(&bench, 10, 100, SHORT_LIFE);
    make_up(&bench, 9, 0);
    assert_int_equal(bench.records.size, 0);
}

TEST(lost_samples_are_not_missing_time)
{
    BENCH(bench);
    take_samples(&bench, 500);
    end_threads(&bench, 10, 4000, SHORT_LIFE);
    make_up(&bench, 1000, 400);
    assert_int_equal(made_for(&bench, 10), 100);
}

/* A long-lived thread explains two periods and its teardown, which is 2.05 ms. */
TEST(no_more_is_made_up_than_the_tasks_explain)
{
    BENCH(bench);
    make_up(&bench, 1000, 0);
    assert_int_equal(bench.records.size, 0);
    end_threads(&bench, 10, 100, NS_PER_SECOND);
    make_up(&bench, 1000, 0);
    assert_int_equal(made_for(&bench, 10), 205);
}

TEST(only_an_event_that_stands_for_time_is_made_up)
{
    CLEANUP(bench_deinit) struct bench bench;
    bench_init(&bench, PERF_COUNT_SW_PAGE_FAULTS);
    assert_null(bench.unsampled.event);
}

TEST(a_fault_leaves_the_other_flags_alone)
{
    const uint16_t others = PERF_RECORD_MISC_CPUMODE_MASK | MISC_STATE_MASK | 0xf800;
    for (unsigned fault = 0; fault < MOST_STACK_FAULTS; fault++) {
        assert_int_equal(misc_fault(misc_with_fault(0, fault)), fault);
        assert_int_equal(misc_fault(misc_with_fault(UINT16_MAX, fault)), fault);
        assert_int_equal(misc_with_fault(0, fault) & others, 0);
        assert_int_equal(misc_with_fault(UINT16_MAX, fault) & others, others);
    }
}

TEST(a_reader_of_three_bits_sees_every_fault)
{
    for (unsigned fault = STACK_SHORT_COPY; fault < STACK_FAULT_COUNT; fault++) {
        if (fault <= STACK_ABSENT_PAGE || fault >= STACK_FIRST_EXPLAINED)
            assert_int_not_equal(misc_with_fault(0, fault) >> 6 & 7, 0);
    }
    assert_int_equal(misc_with_fault(0, STACK_ABSENT_PAGE), 7 << 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_time_is_shared_among_commands),
        cmocka_unit_test(nothing_is_made_up_twice),
        cmocka_unit_test(five_percent_is_the_threshold),
        cmocka_unit_test(a_short_run_is_left_alone),
        cmocka_unit_test(lost_samples_are_not_missing_time),
        cmocka_unit_test(no_more_is_made_up_than_the_tasks_explain),
        cmocka_unit_test(only_an_event_that_stands_for_time_is_made_up),
        cmocka_unit_test(a_fault_leaves_the_other_flags_alone),
        cmocka_unit_test(a_reader_of_three_bits_sees_every_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
