#include "base/file.h"
#include "capture/target/target.h"
#include "export/push/cgroups.h"
#include "unit.h"

#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(the_innermost_container_names_a_cgroup)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"/system.slice/cron.service", ""},
        {"/docker/" CONTAINER, CONTAINER},
        {"/machine.slice/libpod-conmon-" CONTAINER ".scope", ""},
        {"/lxc.payload.web/init.scope", "web"},
        {"/lxc.payload.web/system.slice/docker-" CONTAINER ".scope", CONTAINER},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *container = container_of_cgroup(cases[i][0]);
        assert_string_equal(container, cases[i][1]);
    }
}

/* Where no hierarchy is mounted, none can be told to be gone. */
TEST(the_machine_forgets_removed_cgroups)
{
    AUTO_CLOSE int root = -1;
    bool is_mounted = !error_discard(target_open_cgroup("/", &root));
    struct machine *machine = machine_create(&(struct machine_options){0});
    size_t kept = 0;
    for (uint64_t id = 1; id <= 10000; id++) {
        machine_apply(machine, &(struct side_record){.record.type = PERF_RECORD_CGROUP,
                                                     .cgroup = {id, "/no/such/cgroup"}});
        cgroups_sweep(machine_cgroups(machine), &kept);
        assert_string_equal(machine_cgroup_path(machine, id), "/no/such/cgroup");
    }
    assert_int_equal(!machine_cgroup_path(machine, 5000), is_mounted);
    machine_destroy(machine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_innermost_container_names_a_cgroup),
        cmocka_unit_test(the_machine_forgets_removed_cgroups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
