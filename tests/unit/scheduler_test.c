/* Feeds made-up records through the same calls that a consumer makes. */
#include "analysis/sched/scheduler.h"

#include "tracepoint/format.h"
#include "unit.h"

#define SLEEPING 1
#define PREEMPTED 0x100

static const struct trace_field fields[] = {
    {"common_pid", .offset = 0, .element_size = 4}, {"prev_pid", .offset = 0, .element_size = 4},
    {"next_pid", .offset = 4, .element_size = 4},   {"pid", .offset = 4, .element_size = 4},
    {"prev_state", .offset = 8, .element_size = 4},
};
static const struct trace_format formats[] = {
    {"sched", "sched_switch", 1, fields, ARRAY_SIZE(fields)},
    {"sched", "sched_waking", 2, fields, ARRAY_SIZE(fields)},
};

static struct {
    struct event_table events;
    struct change_reader reader;
    struct scheduler states;
    struct worker worker;
    struct output seen, wakers;
    int32_t namespace_offset; /* what a tracepoint adds to a tid */
} scene;

static void note(UNUSED void *context, const struct stretch *stretch)
{
    output_printf(&scene.seen, "%u %s", stretch->thread.index, activity_name(stretch->state));
    if (stretch->cpu != NO_CPU)
        output_printf(&scene.seen, "@%u", stretch->cpu);
    output_printf(&scene.seen, " %" PRIu64 "-%" PRIu64 "; ", stretch->time.from,
                  stretch->time.until);
    if (stretch->waker)
        output_printf(&scene.wakers, "%s by %u on %u; ", activity_name(stretch->state),
                      stretch->waker->thread.index, stretch->waker->cpu);
}

static int set_up(UNUSED void **state)
{
    memset(&scene, 0, sizeof scene);
    scene.seen = scene.wakers = OUTPUT_MEMORY;
    scene.states.on_stretch = note;
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        event_table_add(&scene.events, &(struct perf_event_attr){0})->format = &formats[i];
    scene.events.timed = true;
    /* With its cache full, the worker needs no recording. */
    for (int32_t tid = 0; tid < TASK_CACHE_SIZE; tid++)
        scene.worker.tasks[tid] = (struct task_ref){INTERVAL_ALWAYS, tid, tid, {(uint32_t)tid}};
    change_reader_bind(&scene.reader, &scene.events);
    return !scene.reader.has_switches;
}

static int tear_down(UNUSED void **state)
{
    change_reader_deinit(&scene.reader);
    scheduler_deinit(&scene.states);
    event_table_deinit(&scene.events);
    output_deinit(&scene.seen);
    output_deinit(&scene.wakers);
    return 0;
}

static void trace(size_t event, uint64_t time, uint32_t cpu, int32_t tid, int32_t other,
                  int32_t prev_state)
{
    const int32_t raw[] = {tid ? tid + scene.namespace_offset : 0,
                           other ? other + scene.namespace_offset : 0, prev_state};
    struct sample sample = {
        scene.events.list.items[event],           .time = time, .pid = tid, .tid = tid, .cpu = cpu,
        .raw = {(const uint8_t *)raw, sizeof raw}};
    struct state_change change;
    assert_true(change_from_sample(&scene.reader, &scene.worker, &sample, &change));
    scheduler_apply(&scene.states, &change);
}

static void sched_switch(uint64_t time, uint32_t cpu, int32_t from, int32_t prev_state, int32_t to)
{
    trace(0, time, cpu, from, to, prev_state);
}

static void waking(uint64_t time, int32_t waker, int32_t woken)
{
    trace(1, time, 0, waker, woken, 0);
}

static void record(uint64_t time, int32_t tid, uint32_t type, uint16_t misc)
{
    struct side_record side = {.record = {type, misc},
                               .time = time,
                               .pid = tid,
                               .tid = tid,
                               .subject_pid = tid,
                               .subject_tid = tid};
    struct state_change change;
    assert_true(change_from_side_record(&scene.worker, &side, &change));
    scheduler_apply(&scene.states, &change);
}

static void expect(uint64_t end, const char *stretches)
{
    scheduler_finish(&scene.states, end);
    assert_string_equal(output_as_string(&scene.seen), stretches);
}

TEST(tracepoints_give_all_three_states)
{
    sched_switch(10, 1, 0, 0, 7);
    waking(15, 0, 7);
    sched_switch(20, 1, 7, SLEEPING, 0);
    waking(30, 0, 7);
    waking(31, 0, 7);
    sched_switch(35, 2, 0, 0, 7);
    sched_switch(40, 2, 7, PREEMPTED, 0);
    expect(50, "7 running@1 10-20; 7 blocked 20-30; 7 runnable 30-35; 7 running@2 35-40; "
               "7 runnable 40-50; ");
}

TEST(a_wake_up_has_the_waker_of_its_first_half_and_the_time_of_its_second)
{
    static const struct trace_format wakeup = {"sched", "sched_wakeup", 3, fields,
                                               ARRAY_SIZE(fields)};
    event_table_add(&scene.events, &(struct perf_event_attr){0})->format = &wakeup;
    change_reader_bind(&scene.reader, &scene.events);
    record(10, 7, PERF_RECORD_SWITCH, 0);
    waking(19, 8, 7);
    record(20, 7, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT);
    trace(2, 23, 1, 9, 7, 0);
    record(25, 7, PERF_RECORD_SWITCH, 0);
    record(30, 7, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT);
    waking(40, 6, 7);
    record(45, 7, PERF_RECORD_SWITCH, 0);
    expect(45, "7 running@0 10-20; 7 blocked 20-23; 7 runnable 23-25; 7 running@0 25-30; "
               "7 blocked 30-40; 7 runnable 40-45; ");
    assert_string_equal(
        output_as_string(&scene.wakers),
        "blocked by 8 on 0; runnable by 8 on 0; blocked by 6 on 0; runnable by 6 on 0; ");
}

TEST(records_follow_a_whole_life)
{
    record(5, 7, PERF_RECORD_FORK, 0);
    record(10, 7, PERF_RECORD_SWITCH, 0);
    record(20, 7, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT);
    record(30, 7, PERF_RECORD_SWITCH_CPU_WIDE, 0);
    record(40, 7, PERF_RECORD_EXIT, 0);
    expect(50, "7 runnable 5-10; 7 running@0 10-20; 7 blocked 20-30; 7 running@0 30-40; ");
}

TEST(a_switch_that_is_told_twice_counts_once)
{
    sched_switch(10, 0, 0, 0, 7);
    record(11, 7, PERF_RECORD_SWITCH, 0);
    sched_switch(20, 0, 7, SLEEPING, 0);
    waking(21, 0, 7);
    record(22, 7, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT);
    record(30, 7, PERF_RECORD_SWITCH, 0);
    expect(30, "7 running@0 10-20; 7 blocked 20-21; 7 runnable 21-30; ");
}

TEST(nothing_crosses_a_loss)
{
    sched_switch(10, 0, 0, 0, 7);
    sched_switch(20, 0, 7, SLEEPING, 8);
    record(25, 0, PERF_RECORD_LOST, 0);
    sched_switch(30, 0, 8, SLEEPING, 7);
    sched_switch(40, 0, 7, SLEEPING, 0);
    expect(40, "7 running@0 10-20; 7 running@0 30-40; ");
}

TEST(half_of_each_switch_gives_only_a_warning)
{
    for (uint64_t time = 10; time < 50; time += 10)
        sched_switch(time, 0, 7, SLEEPING, 8);
    expect(60, "");
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    assert_true(scheduler_warn_of_gaps(&scene.states, &warnings));
    assert_non_null(strstr(warnings.list.items[0].message, "3 of the 4"));
}

TEST(tracepoint_ids_are_translated_into_a_namespace)
{
    scene.namespace_offset = 1000;
    sched_switch(10, 0, 7, SLEEPING, 0);
    waking(20, 0, 7);
    sched_switch(30, 0, 0, 0, 7);
    expect(40, "7 blocked 10-20; 7 runnable 20-30; 7 running@0 30-40; ");
}

TEST(a_wait_knows_its_waker_and_a_preemption_has_none)
{
    scene.namespace_offset = 1000;
    sched_switch(10, 1, 7, SLEEPING, 0);
    waking(20, 8, 7);
    waking(21, 9, 7);
    sched_switch(30, 1, 0, 0, 7);
    sched_switch(40, 1, 7, PREEMPTED, 0);
    waking(45, 9, 7);
    sched_switch(50, 1, 0, 0, 7);
    expect(50, "7 blocked 10-20; 7 runnable 20-30; 7 running@1 30-40; 7 runnable 40-50; ");
    assert_string_equal(output_as_string(&scene.wakers), "blocked by 8 on 0; runnable by 8 on 0; ");
}

TEST(a_thread_from_before_is_blocked_until_it_shows_otherwise)
{
    scene.states.attached = 5;
    for (int32_t tid = 7; tid <= 9; tid++)
        record(0, tid, PERF_RECORD_COMM, 0);
    record(10, 7, PERF_RECORD_SWITCH, 0);
    record(20, 8, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT);
    expect(
        30,
        "7 blocked 5-10; 8 running@0 5-20; 7 running@0 10-30; 8 blocked 20-30; 9 blocked 5-30; ");
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(tracepoints_give_all_three_states),
        SCENE(a_wake_up_has_the_waker_of_its_first_half_and_the_time_of_its_second),
        SCENE(records_follow_a_whole_life),
        SCENE(a_switch_that_is_told_twice_counts_once),
        SCENE(a_wait_knows_its_waker_and_a_preemption_has_none),
        SCENE(a_thread_from_before_is_blocked_until_it_shows_otherwise),
        SCENE(nothing_crosses_a_loss),
        SCENE(half_of_each_switch_gives_only_a_warning),
        SCENE(tracepoint_ids_are_translated_into_a_namespace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
