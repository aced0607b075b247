#include <errno.h>

#include "capture/doctor/diagnosis.h"
#include "unit.h"

static const struct permissions root = {
    .has_sys_admin = true,
    .has_perfmon = true,
    .has_syslog = true,
    .has_btf = true,
    .paranoia = 2,
    .max_sample_rate = 100000,
    .tracefs_path = "/sys/kernel/tracing",
    .cpus = 4,
    .file_limit = 4096,
    .buffer_kb = UINT64_MAX,
};

/* The check works if `part` is NULL, and else its remedy holds `part`. */
static void assert_remedy(const struct permissions *machine, const char *name, const char *part)
{
    CLEANUP(findings_deinit) finding_list findings = {0};
    diagnose(machine, &findings);
    vector_for_each (finding, &findings) {
        assert_int_equal(finding->verdict == VERDICT_WORKS, !finding->remedy);
        if (strcmp(finding->name, name) != 0)
            continue;
        if (part ? !finding->remedy || !strstr(finding->remedy, part) : finding->remedy != NULL)
            fail_msg("%s: %s", name, finding->remedy ? finding->remedy : "works");
        return;
    }
    fail_msg("there is no check %s", name);
}

TEST(each_gap_of_a_user_gets_the_highest_paranoia_that_closes_it)
{
    struct permissions user = root;
    user.uid = 1000;
    user.has_sys_admin = user.has_perfmon = user.has_syslog = false;
    user.kernel_sampling = user.kernel_symbols = user.tracefs = user.uprobes = EACCES;
    assert_remedy(&user, "sampling", NULL);
    assert_remedy(&user, "kernel sampling", "perf_event_paranoid=1");
    assert_remedy(&user, "kernel symbols", "sysctl kernel.perf_event_paranoid=1");
    assert_remedy(&user, "system-wide", "perf_event_paranoid=0");
    assert_remedy(&user, "uprobes", "sudo");
    user.paranoia = 4;
    user.user_sampling = EACCES;
    assert_remedy(&user, "sampling", "perf_event_paranoid=2");
}

TEST(a_container_gets_its_own_flags)
{
    struct permissions inside = root;
    inside.in_container = inside.own_pid_namespace = true;
    assert_remedy(&inside, "system-wide", "--pid host");
    inside.has_sys_admin = inside.has_perfmon = inside.has_syslog = false;
    inside.has_seccomp_filter = true;
    inside.user_sampling = inside.kernel_symbols = EPERM;
    inside.tracefs = ENOENT;
    inside.cpu_quota_percent = 50;
    inside.file_limit = 64;
    assert_remedy(&inside, "sampling", "seccomp");
    assert_remedy(&inside, "kernel symbols", "--cap-add SYSLOG");
    assert_remedy(&inside, "tracepoints", "-v /sys/kernel/tracing");
    assert_remedy(&inside, "container", "--cpus");
    assert_remedy(&inside, "open files", "nofile=1024");
}

TEST(levels_above_2_want_more_than_perfmon)
{
    struct permissions machine = root;
    machine.has_sys_admin = false;
    machine.paranoia = 4;
    assert_remedy(&machine, "system-wide", NULL); /* a kernel that takes it for 2 */
    machine.user_sampling = machine.kernel_sampling = EACCES;
    assert_remedy(&machine, "sampling", "perf_event_paranoid=2");
    assert_remedy(&machine, "tracepoints", "perf_event_paranoid=2");
    machine.in_container = true;
    assert_remedy(&machine, "sampling", "--cap-add SYS_ADMIN");
    machine.has_perfmon = false;
    assert_remedy(&machine, "system-wide", "--cap-add SYS_ADMIN");
    machine.paranoia = 2;
    machine.user_sampling = 0;
    assert_remedy(&machine, "system-wide", "--cap-add PERFMON");
    machine.predates_perfmon = true;
    assert_remedy(&machine, "system-wide", "--cap-add SYS_ADMIN");
}

TEST(root_is_told_what_the_machine_lacks)
{
    struct permissions machine = root;
    assert_remedy(&machine, "kprobes", NULL);
    machine.kprobes = machine.counters = ENOENT;
    machine.kernel_symbols = EACCES;
    machine.kptr_restrict = 2;
    machine.virtual_machine = true;
    assert_remedy(&machine, "kprobes", "CONFIG_KPROBE_EVENTS");
    assert_remedy(&machine, "hardware counters", "virtual PMU");
    assert_remedy(&machine, "kernel symbols", "kptr_restrict=1");
    machine.locked_down = true;
    assert_remedy(&machine, "tracepoints", "lockdown=integrity");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_gap_of_a_user_gets_the_highest_paranoia_that_closes_it),
        cmocka_unit_test(a_container_gets_its_own_flags),
        cmocka_unit_test(levels_above_2_want_more_than_perfmon),
        cmocka_unit_test(root_is_told_what_the_machine_lacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
