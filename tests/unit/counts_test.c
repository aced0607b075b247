#include "text/counts.h"
#include "unit.h"

#define MS NS_PER_MS

static event_spec_list specs;
static struct counts counts;
static struct output output;

static int release(UNUSED void **state)
{
    counts_deinit(&counts);
    event_specs_deinit(&specs);
    output_deinit(&output);
    return 0;
}

static void begin(const char *events)
{
    release(NULL);
    setenv("SYSFS_PATH", "/nonexistent", 1);
    assert_ok(event_specs_parse(events, &specs));
    counts = (struct counts){&specs, .per_task = true};
    counts_add_place(&counts, -1, NULL);
}

/* One run of 200 ms, with a reading for each event. */
static void add_run(const struct counter_reading *readings)
{
    for (size_t i = 0; i < specs.count; i++)
        counts_add_reading(&counts, 0, i, readings[i]);
    series_add(&counts.elapsed_ns, 200.0 * MS);
    counts_end_run(&counts);
}

#define WHOLE(value)                                                                               \
    {                                                                                              \
        (value), 100 * MS, 100 * MS                                                                \
    }

static void assert_prints(enum counts_layout layout, const char *part)
{
    output_deinit(&output);
    output = OUTPUT_MEMORY;
    struct counts_printer printer = {
        &output, layout, ";", "'x'", .group_digits = true, .repeated = counts.elapsed_ns.count > 1};
    counts_print(&printer, &counts);
    if (!strstr(output_as_string(&output), part))
        fail_msg("%s\nlacks\n%s", output_as_string(&output), part);
}

TEST(the_table_has_perfs_figures_and_layout)
{
    begin("task-clock,cycles,stalled-cycles-frontend,instructions,branches,branch-misses,"
          "LLC-loads,LLC-load-misses,bus-cycles,ref-cycles");
    specs.items[9].unsupported = true;
    add_run((struct counter_reading[]){WHOLE(100 * MS),
                                       WHOLE(300000000),
                                       WHOLE(60000000),
                                       WHOLE(600000000),
                                       {25000000, 100 * MS, 25 * MS},
                                       WHOLE(2500000),
                                       WHOLE(4000),
                                       WHOLE(1000),
                                       {0, 100 * MS, 0},
                                       {0}});
    /* clang-format off */
    assert_prints(COUNTS_TABLE,
        "            100.00 msec task-clock                       #    0.500 CPUs utilized\n"
        "       300,000,000      cycles                           #    3.000 GHz\n"
        "        60,000,000      stalled-cycles-frontend          #   20.00% frontend cycles idle\n"
        "       600,000,000      instructions                     #    2.00  insn per cycle\n"
        "                                                         #    0.10  stalled cycles per insn\n"
        "       100,000,000      branches                         #    1.000 G/sec                    (25.00%)\n"
        "         2,500,000      branch-misses                    #    2.50% of all branches\n"
        "             4,000      LLC-loads                        #   40.000 K/sec\n"
        "             1,000      LLC-load-misses                  #   25.00% of all LL-cache accesses\n"
        "     <not counted>      bus-cycles                                                           (0.00%)\n"
        "   <not supported>      ref-cycles\n");
    /* clang-format on */
    assert_prints(COUNTS_SEPARATED, "600000000;;instructions;100000000;100.00;2.00;insn per cycle\n"
                                    ";;;;;0.10;stalled cycles per insn\n"
                                    "100000000;;branches;25000000;25.00;1.000;G/sec\n");
}

TEST(scaling_can_be_turned_off)
{
    begin("cycles");
    counts.unscaled = true;
    add_run((struct counter_reading[]){{500, 100, 50}});
    assert_prints(COUNTS_SEPARATED, "500;;cycles;50;50.00;;\n");
}

TEST(a_ratio_takes_events_of_one_privilege_and_group)
{
    begin("cycles:u,instructions:k,cycles,{cycles,instructions}");
    add_run((struct counter_reading[]){WHOLE(1), WHOLE(7), WHOLE(50), WHOLE(100), WHOLE(300)});
    assert_prints(COUNTS_SEPARATED, "7;;instructions:k;100000000;100.00;;\n");
    assert_prints(COUNTS_SEPARATED, "300;;instructions;100000000;100.00;3.00;");
}

TEST(time_on_another_core_type_is_not_made_up_for)
{
    begin("task-clock,cycles,cycles,instructions,instructions");
    for (size_t i = 1; i < specs.count; i++) {
        specs.items[i].ordinal = 2 + (i - 1) / 2;
        specs.items[i].attr.config |= (uint64_t)(4 + i % 2) << 32;
        vector_push(&specs.items[i].cpus, (int)i % 2);
    }
    /* The task spent a fifth of its time on one type. Instructions had a counter half the time. */
    add_run((struct counter_reading[]){WHOLE(100 * MS),
                                       {40000000, 100 * MS, 20 * MS},
                                       {320000000, 100 * MS, 80 * MS},
                                       {20000000, 100 * MS, 10 * MS},
                                       {480000000, 100 * MS, 40 * MS}});
    assert_prints(COUNTS_SEPARATED, "\n40000000;;cycles;20000000;20.00;2.000;GHz\n"
                                    "320000000;;cycles;80000000;80.00;4.000;GHz\n"
                                    "40000000;;instructions;10000000;10.00;1.00;insn per cycle\n"
                                    "960000000;;instructions;40000000;40.00;3.00;insn per cycle\n");
}

TEST(runs_give_the_mean_and_its_standard_error)
{
    begin("cycles");
    add_run((struct counter_reading[]){WHOLE(90)});
    add_run((struct counter_reading[]){WHOLE(100)});
    add_run((struct counter_reading[]){{55, 100, 50}});
    assert_prints(COUNTS_SEPARATED, "100;;cycles;5.77%;");
    assert_prints(COUNTS_TABLE, "(3 runs):");
    assert_prints(COUNTS_TABLE, "  ( +-  5.77% )");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_has_perfs_figures_and_layout),
        cmocka_unit_test(scaling_can_be_turned_off),
        cmocka_unit_test(a_ratio_takes_events_of_one_privilege_and_group),
        cmocka_unit_test(time_on_another_core_type_is_not_made_up_for),
        cmocka_unit_test(runs_give_the_mean_and_its_standard_error),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
