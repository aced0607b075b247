#include <fcntl.h>
#include <ftw.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "spec/event_spec.h"
#include "unit.h"

#define PLAIN "plain/bus/event_source/devices/"
#define HYBRID "hybrid/bus/event_source/devices/"

static const char *const files[][2] = {
    {PLAIN "cpu/type", "4"},
    {PLAIN "cpu/format/event", "config:0-7,32-35"},
    {PLAIN "cpu/format/umask", "config:8-15"},
    {PLAIN "cpu/format/inv", "config:23"},
    {PLAIN "cpu/format/ldlat", "config1:0-15"},
    {PLAIN "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
    {PLAIN "cpu/events/asking", "event=1,umask=?"},
    {PLAIN "uncore_imc_0/type", "20"},
    {PLAIN "uncore_imc_0/cpumask", "0,8"},
    {PLAIN "uncore_imc_0/format/event", "config:0-7"},
    {PLAIN "uncore_imc_0/events/cas_count_read", "event=4"},
    {PLAIN "uncore_imc_0/events/cas_count_read.scale", "6.103515625e-5"},
    {PLAIN "uncore_imc_0/events/cas_count_read.unit", "MiB"},
    {PLAIN "uncore_imc_1/type", "21"},
    {PLAIN "uncore_imc_1/cpumask", "0,8"},
    {PLAIN "uncore_imc_1/format/event", "config:0-7"},
    {PLAIN "uncore_imc_1/events/cas_count_read", "event=4"},
    {HYBRID "cpu_core/type", "4"},
    {HYBRID "cpu_core/cpus", "0-3"},
    {HYBRID "cpu_core/format/event", "config:0-7"},
    {HYBRID "cpu_core/events/slots", "event=9"},
    {HYBRID "cpu_atom/type", "10"},
    {HYBRID "cpu_atom/cpus", "4-5"},
    {"tracing/events/syscalls/sys_enter_futex/id", "7"},
    {"tracing/events/syscalls/sys_exit_futex/id", "8"},
};

static char folder[] = "/tmp/stint-sysfs-XXXXXX";
static event_spec_list specs;

static void use_machine(const char *variable, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    setenv(variable, path, 1);
}

static int make_machines(UNUSED void **state)
{
    assert_non_null(mkdtemp(folder));
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, files[i][0]);
        for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = '\0';
            mkdir(path, 0700);
        }
        AUTO_CLOSE int fd = creat(path, 0600);
        assert_true(dprintf(fd, "%s\n", files[i][1]) > 0);
    }
    use_machine("TRACEFS_PATH", "tracing");
    return 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

static int remove_machines(UNUSED void **state)
{
    event_specs_deinit(&specs);
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static const struct event_spec *parse(const char *machine, const char *text, size_t count)
{
    use_machine("SYSFS_PATH", machine);
    event_specs_deinit(&specs);
    assert_ok(event_specs_parse(text, &specs));
    assert_int_equal(specs.count, count);
    return specs.items;
}

static void assert_event(const struct event_spec *spec, const char *name, uint32_t type,
                         uint64_t config)
{
    assert_string_equal(spec->name, name);
    assert_int_equal(spec->attr.type, type);
    assert_int_equal(spec->attr.config, config);
}

TEST(names_select_types_and_configs)
{
    static const struct {
        const char *text;
        uint32_t type;
        uint64_t config;
    } cases[] = {
        {"cycles", 0, 0},
        {"branches:u", 0, 4},
        {"branch-misses", 0, 5},
        {"cs", 1, 3},
        {"branch-load-misses", 3, 0x10005},
        {"L1-dcache-loads", 3, 0},
        {"llc-store-misses", 3, 0x10102},
        {"dTLB-prefetches", 3, 0x203},
        {"r1a8", 4, 0x1a8},
        {"cpu/r0x1a8/u", 4, 0x1a8},
        {"cpu/event=0x3c4,umask=2,inv/", 4, 0x3008002c4},
        {"cpu/config=0x55/", 4, 0x55},
        {"cpu/umask=7,mem-loads/", 4, 0x7cd},
        {"cpu/asking,umask=2/", 4, 0x201},
        {"cpu/instructions/", 0, 1},
        {"MEM-loads:pp", 4, 0x1cd},
        {"syscalls:sys_exit_futex", 2, 8},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_event(parse("plain", cases[i].text, 1), cases[i].text, cases[i].type,
                     cases[i].config);
    assert_int_equal(parse("plain", "mem-loads/ldlat=30/", 1)->attr.config1, 30);
}

TEST(modifiers_and_groups)
{
    const struct event_spec *spec = parse("plain", "cs, g{cycles:kpp, faults}:uSD,r1:GI", 4);
    assert_false(spec[0].privilege_chosen || spec[0].attr.exclude_kernel);
    assert_true(spec[1].leader == 1 && spec[2].leader == 1 && spec[3].leader == 3);
    assert_string_equal(spec[1].group_name, "g");
    assert_string_equal(spec[2].name, "faults");
    assert_false(spec[1].attr.exclude_kernel || spec[1].attr.exclude_user);
    assert_true(spec[1].attr.precise_ip == 2 && spec[1].attr.exclude_hv && spec[1].attr.pinned);
    assert_true(spec[2].attr.exclude_kernel && spec[2].sample_read && !spec[2].attr.pinned);
    assert_true(spec[3].attr.exclude_host && spec[3].attr.exclude_idle);
    assert_false(spec[3].attr.exclude_guest);
}

TEST(terms_apply_to_any_event)
{
    const struct event_spec *spec = parse(
        "plain", "syscalls:*_futex/call-graph=dwarf,stack-size=1001/u,cs/name='a,b/',freq=9/", 3);
    assert_event(&spec[0], "syscalls:sys_enter_futex", 2, 7);
    assert_true(spec[1].call_graph.mode == CALL_GRAPH_DWARF && spec[1].attr.exclude_kernel);
    assert_int_equal(spec[1].call_graph.stack_size, 1008);
    assert_string_equal(spec[2].name, "a,b/");
    assert_true(spec[2].frequency == 9 && spec[2].ordinal == 2);
    assert_ok(event_specs_set_filter(&specs, 1, "a"));
    assert_ok(event_specs_set_filter(&specs, 1, "b"));
    assert_null(spec[0].filter);
    assert_string_equal(spec[1].filter, "(a) && (b)");
    assert_fails(event_specs_set_filter(&specs, 2, "a"), "tracepoint");
}

TEST(breakpoints_and_probes)
{
    const struct event_spec *spec = parse("plain",
                                          "mem:0x1000/8:w:u,mem:4096:x/period=3/,"
                                          "uprobe:/bin/x:ns::f(a, b)/call-graph=no/,kretprobe:g",
                                          4);
    assert_true(spec[0].attr.bp_type == HW_BREAKPOINT_W && spec[0].attr.bp_len == 8);
    assert_true(spec[0].attr.bp_addr == 0x1000 && spec[0].attr.exclude_kernel);
    assert_true(spec[1].attr.bp_len == sizeof(long) && spec[1].period == 3);
    assert_string_equal(spec[2].probe, "uprobe:/bin/x:ns::f(a, b)");
    assert_int_equal(spec[2].call_graph.mode, CALL_GRAPH_NO);
    assert_string_equal(spec[3].probe, "kretprobe:g");
}

TEST(uncore_events_reach_every_unit)
{
    const char *forms[] = {"cas_count_read", "imc/cas_count_read/", "uncore_imc_*/cas_count_read/"};
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        const struct event_spec *spec = parse("plain", forms[i], 2);
        assert_event(&spec[1], forms[i], 21, 4);
        assert_true(spec[0].uncore && spec[0].cpus.count == 2 && spec[0].scale == 1.0 / 16384);
        assert_string_equal(spec[0].unit, "MiB");
    }
}

TEST(hybrid_events_reach_every_core_type)
{
    const struct event_spec *spec = parse("hybrid", "instructions:u,r3c,slots,cpu_atom/cycles/", 6);
    assert_event(&spec[0], "cpu_atom/instructions/u", 0, UINT64_C(10) << 32 | 1);
    assert_event(&spec[1], "cpu_core/instructions/u", 0, UINT64_C(4) << 32 | 1);
    assert_true(spec[0].cpus.count == 2 && spec[0].cpus.items[0] == 4 && spec[1].leader == 1);
    assert_event(&spec[2], "cpu_atom/r3c/", 10, 0x3c);
    assert_event(&spec[4], "cpu_core/slots/", 4, 9);
    assert_event(&spec[5], "cpu_atom/cycles/", 0, UINT64_C(10) << 32);

    spec = parse("hybrid", "{cycles,cs,LLC-loads}", 5);
    assert_event(&spec[1], "cpu_atom/LLC-loads/", 3, UINT64_C(10) << 32 | 2);
    assert_string_equal(spec[2].name, "cpu_core/cycles/");
    assert_true(spec[1].leader == 0 && spec[3].leader == 2 && spec[4].leader == 4);
    assert_ok(event_specs_add_default(&specs));
    assert_true(specs.count == 7 && specs.items[6].falls_back_to_clock);
}

TEST(mistakes_are_named)
{
    static const char *const cases[][2] = {
        {"cylces", "did you mean 'cycles'"},
        {"syscalls:sys_enter_futx", "did you mean 'syscalls:sys_enter_futex'"},
        {"cpu/umsk=1/", "did you mean 'umask'"},
        {"cpu/umask=256/", "largest value is 255"},
        {"cpu/asking/", "umask=VALUE"},
        {"cpu/event=1", "closing slash"},
        {"cycles:z", "'z' is not a modifier"},
        {"cycles:pppp", "ppp"},
        {"iTLB-stores", "no such event"},
        {"cs/period=0/", "from 1"},
        {"cs/call-graph=up/", "dwarf"},
        {"cs,", "missing"},
        {"{cs", "closing brace"},
        {"{cs,faults{cs}}", "nest"},
        {"cs}", "comma"},
        {"mem:1:wx", "access"},
        {"uprobe:/bin/x", "PATH:SYMBOL"},
    };
    parse("plain", "cs", 1);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_fails(event_specs_parse(cases[i][0], &specs), cases[i][1]);
        assert_int_equal(specs.count, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_select_types_and_configs),
        cmocka_unit_test(modifiers_and_groups),
        cmocka_unit_test(terms_apply_to_any_event),
        cmocka_unit_test(breakpoints_and_probes),
        cmocka_unit_test(uncore_events_reach_every_unit),
        cmocka_unit_test(hybrid_events_reach_every_core_type),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, make_machines, remove_machines);
}
