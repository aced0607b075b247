#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "analysis/syscalls/syscall_collector.h"
#include "analysis/syscalls/syscall_report.h"
#include "syscall/contents.h"
#include "syscall/decode.h"
#include "syscall/selection.h"

TEST(numbers_follow_the_architecture)
{
    static const struct {
        enum arch arch;
        int number;
        const char *name;
    } known[] = {
        {ARCH_X86_64, 20, "writev"},     {ARCH_I386, 20, "getpid"},
        {ARCH_ARM64, 56, "openat"},      {ARCH_ARM, 0xf0005, "set_tls"},
        {ARCH_PPC64, 286, "openat"},     {ARCH_RISCV64, 259, "riscv_flush_icache"},
        {ARCH_NATIVE, SYS_read, "read"}, {ARCH_NATIVE, SYS_clone3, "clone3"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        assert_string_equal(syscall_name(known[i].arch, known[i].number), known[i].name);
        assert_int_equal(syscall_number(known[i].arch, known[i].name), known[i].number);
    }
    for (enum arch arch = ARCH_X86_64; arch <= ARCH_RISCV64; arch++) {
        for (size_t i = 0; i < syscall_count(arch); i++)
            assert_ptr_equal(syscall_find(arch, syscall_at(arch, i).number),
                             syscall_at(arch, i).call);
    }
    char buffer[SYSCALL_LABEL_SIZE];
    assert_string_equal(syscall_label(ARCH_X86_64, -1, buffer), "syscall_-1");
    assert_string_equal(syscall_label(ARCH_UNKNOWN, 0, buffer), "syscall_0");
    assert_string_equal(errno_name(ARCH_PPC64, 58), "EDEADLOCK");
    assert_null(errno_name(ARCH_X86_64, 58));
    assert_string_equal(errno_text(ARCH_NATIVE, ENOENT), strerror(ENOENT));
}

/* The text of one argument of a call whose other arguments are zero. */
static void assert_decodes(enum arch arch, const char *name, unsigned index, uint64_t value,
                           const char *expected)
{
    struct syscall_event event = {arch, syscall_number(arch, name), .entered = true};
    event.arguments[index] = value;
    AUTO_OUTPUT struct output output = OUTPUT_MEMORY;
    if (syscall_argument_is_shown(syscall_of_event(&event), &event, index))
        syscall_decode_argument(syscall_of_event(&event), &event, index, &output);
    assert_string_equal(output_as_string(&output), expected);
}

TEST(arguments)
{
    assert_decodes(ARCH_NATIVE, "openat", 2, O_RDWR | O_TMPFILE | O_SYNC, "RDWR|TMPFILE|SYNC");
    assert_decodes(ARCH_NATIVE, "openat", 2, O_DIRECT | O_NOFOLLOW | O_PATH,
                   // NOLINTNEXTLINE(misc-redundant-expression): true on some machines only
                   ARCH_NATIVE == ARCH_X86_64 ? "RDONLY|DIRECT|NOFOLLOW|PATH"
                                              : "RDONLY|NOFOLLOW|DIRECT|PATH");
    assert_decodes(ARCH_ARM64, "openat", 2, 040000, "RDONLY|DIRECTORY");
    assert_decodes(ARCH_X86_64, "openat", 2, 0x80000001, "WRONLY|0x80000000");
    assert_decodes(ARCH_X86_64, "openat", 3, 0644, "");
    assert_decodes(ARCH_X86_64, "openat", 0, (uint32_t)AT_FDCWD, "CWD");
    assert_decodes(ARCH_NATIVE, "mmap", 3, MAP_PRIVATE | MAP_NORESERVE | MAP_STACK,
                   "PRIVATE|NORESERVE|STACK");
    assert_decodes(ARCH_PPC64, "mmap", 3, 0x42, "PRIVATE|NORESERVE");
    assert_decodes(ARCH_X86_64, "mmap", 2, 0, "NONE");
    assert_decodes(ARCH_X86_64, "read", 0, 0, "0");
    assert_decodes(ARCH_X86_64, "read", 2, 0, "");
    assert_decodes(ARCH_X86_64, "kill", 1, 34, "34");
    assert_decodes(ARCH_X86_64, "futex", 1, 0x189, "WAIT_BITSET|PRIVATE_FLAG|CLOCK_REALTIME");
    assert_decodes(ARCH_X86_64, "clone", 0, 0x1200011, "CHILD_CLEARTID|CHILD_SETTID|SIGCHLD");
    assert_decodes(ARCH_I386, "lseek", 1, 0xffffffff, "-1");
}

TEST(the_new_address_of_mremap_shows_where_the_kernel_reads_it)
{
    static const bool is_read[] = {[1] = false, [1 | 2] = true, [1 | 4] = true};
    for (uint64_t flags = 1; flags < ARRAY_SIZE(is_read); flags += 2) {
        struct syscall_event event = {ARCH_X86_64, syscall_number(ARCH_X86_64, "mremap"),
                                      .entered = true, .arguments = {[3] = flags, [4] = 0x1000}};
        assert_int_equal(syscall_argument_is_shown(syscall_of_event(&event), &event, 4),
                         is_read[flags]);
    }
}

TEST(an_ioctl_request_is_a_name_or_its_parts)
{
    assert_decodes(ARCH_X86_64, "ioctl", 1, 0xffffffff80081272, "BLKGETSIZE64");
    assert_decodes(ARCH_X86_64, "ioctl", 1, 0xc0086b0a, "_IOC(READ|WRITE, 0x6b, 0xa, 0x8)");
    assert_decodes(ARCH_ARM64, "ioctl", 1, 0x54fe, "_IOC(NONE, 0x54, 0xfe, 0)");
    assert_decodes(ARCH_PPC64, "ioctl", 1, 0x40086b09, "_IOC(READ, 0x6b, 0x9, 0x8)");
    assert_decodes(ARCH_PPC64, "ioctl", 1, 0x20006b09, "_IOC(NONE, 0x6b, 0x9, 0)");
}

/* The text of an argument that points at these bytes, once the call has succeeded. */
static void assert_points_at(const char *name, unsigned index, const void *data, size_t size,
                             const char *expected)
{
    AUTO_OUTPUT struct output contents = OUTPUT_MEMORY;
    AUTO_OUTPUT struct output output = OUTPUT_MEMORY;
    contents_add(&contents, (struct piece_head){.argument = index & 7, .is_late = true},
                 (struct bytes){data, size});
    struct syscall_event event = {ARCH_NATIVE, syscall_number(ARCH_NATIVE, name),
                                  .contents = output_contents(&contents)};
    event.arguments[index] = 0x1000;
    syscall_decode_argument(syscall_of_event(&event), &event, index, &output);
    assert_string_equal(output_as_string(&output), expected);
}

TEST(structures_are_laid_out_as_the_compiler_has_them)
{
    struct stat status = {.st_mode = S_IFDIR | 01777, .st_size = 1L << 40};
    assert_points_at("fstat", 1, &status, sizeof status,
                     "{ .st_mode: DIR|01777, .st_size: 1099511627776 }");
    assert_points_at("fstat", 1, &status, 20, "0x1000");
    struct epoll_event events[] = {{EPOLLIN, {.u64 = 1}}, {EPOLLHUP | EPOLLERR, {.u64 = 2}}};
    assert_points_at("epoll_pwait", 1, events, sizeof events,
                     "[{ .events: IN, .data: 0x1 }, { .events: ERR|HUP, .data: 0x2 }]");
    struct pollfd wait = {-1, POLLOUT, POLLNVAL};
    assert_points_at("ppoll", 0, &wait, sizeof wait, "[{ .fd: -1, .events: OUT, .revents: NVAL }]");
    siginfo_t info = {.si_signo = SIGCHLD, .si_code = CLD_STOPPED};
    info.si_pid = 9;
    info.si_status = SIGTSTP;
    assert_points_at(
        "waitid", 2, &info, sizeof info,
        "{ .si_signo: CHLD, .si_code: STOPPED, .si_pid: 9, .si_uid: 0, .si_status: TSTP }");
}

TEST(wait_statuses_and_sets_of_signals)
{
    assert_points_at("wait4", 1, &(int){W_EXITCODE(255, 0)}, sizeof(int), "{ .exited: 255 }");
    assert_points_at("wait4", 1, &(int){SIGABRT | WCOREFLAG}, sizeof(int),
                     "{ .killed: ABRT, .core_dumped }");
    assert_points_at("wait4", 1, &(int){W_STOPCODE(SIGTRAP) | 4 << 16}, sizeof(int),
                     "{ .stopped: TRAP, .event: 4 }");
    assert_points_at("wait4", 1, &(int){0xffff}, sizeof(int), "{ .continued }");
    assert_points_at("rt_sigpending", 0, &(uint64_t){0}, 8, "[]");
    assert_points_at("rt_sigpending", 0, &(uint64_t){2 | UINT64_C(1) << 63}, 8, "[INT 64]");
    assert_points_at("rt_sigpending", 0, &(uint64_t){~UINT64_C(0x40100)}, 8, "~[KILL STOP]");
}

TEST(a_short_socket_address_shows_only_its_family)
{
    struct sockaddr_in6 address = {AF_INET6, htons(443), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    AUTO_OUTPUT struct output output = OUTPUT_MEMORY;
    syscall_decode_sockaddr((struct bytes){(uint8_t *)&address, sizeof address}, &output);
    syscall_decode_sockaddr((struct bytes){(uint8_t *)&address, 10}, &output);
    assert_string_equal(output_as_string(&output),
                        "{ .family: INET6, port: 443, addr: ::1 }{ .family: INET6 }");
}

TEST(selection)
{
    CLEANUP(syscall_selection_deinit) struct syscall_selection selection = {0};
    assert_true(syscall_selection_has(&selection, ARCH_X86_64, 9999));
    assert_fails(syscall_selection_add(&selection, "wirte", false), "did you mean 'write'");
    assert_false(syscall_selection_is_narrow(&selection));
    assert_ok(syscall_selection_add(&selection, "openat2", true));
    assert_ok(syscall_selection_add(&selection, "open*", false));
    assert_ok(syscall_selection_add(&selection, "set_tls", false));
    assert_true(syscall_selection_has(&selection, ARCH_ARM64, 56));
    assert_true(syscall_selection_has(&selection, ARCH_ARM, 0xf0005));
    assert_false(syscall_selection_has(&selection, ARCH_X86_64, 56));
    assert_false(syscall_selection_has(&selection, ARCH_X86_64, 437));
    assert_false(syscall_selection_has(&selection, ARCH_X86_64, 9999));
}

static void deliver_random_call(struct syscall_collector *collector, uint64_t *seed)
{
    static const char *const names[] = {"a", "b", "c"};
    int tid = 1 + (int)random_below(seed, 12);
    struct traced_thread thread = {(uint64_t)tid,  1 + tid % 4,    tid,
                                   names[tid % 3], names[tid % 2], names[random_below(seed, 2)]};
    struct syscall_event event = {
        .arch = random_below(seed, 2) ? ARCH_X86_64 : ARCH_I386,
        .number = (int64_t)random_below(seed, 6),
        .entered = random_below(seed, 10),
        .exited = random_below(seed, 10),
        .end = 1 + random_below(seed, 10 * NS_PER_SECOND),
        .result = -(int64_t)random_below(seed, 3),
    };
    syscall_sink_deliver(&collector->sink, &thread, &event);
}

static void assert_adds_up(const struct syscall_report *report)
{
    vector_for_each (total, &report->total.rows) {
        CLEANUP(syscall_figures_deinit) struct syscall_figures sum = {0};
        vector_for_each (group, &report->groups) {
            vector_for_each (row, &group->rows) {
                if (!strcmp(row->name, total->name))
                    syscall_figures_merge(&sum, &row->figures);
            }
        }
        assert_int_equal(sum.events, total->figures.events);
        assert_int_equal(sum.unfinished, total->figures.unfinished);
        assert_int_equal(sum.durations.total, total->figures.durations.total);
        assert_int_equal(sum.errnos.count, 2);
        assert_int_equal(sum.errnos.items[0].count + sum.errnos.items[1].count,
                         total->figures.durations.errors);
        assert_true(sum.durations.min > 0);
    }
}

TEST(every_grouping_adds_up_and_is_sorted)
{
    struct syscall_collector collector;
    const struct syscall_observer observer = {0};
    syscall_collector_init(&collector, &(struct syscall_collector_options){true, true, 100},
                           &observer);
    syscall_collector_begin(&collector, CAPTURE_FILE, 0, NULL);
    uint64_t seed = 1;
    for (uint64_t now = 0; now < 3000; now++) {
        if (now >= collector.next_cut)
            syscall_collector_cut(&collector, now);
        deliver_random_call(&collector, &seed);
    }
    syscall_collector_end(&collector, 3000);

    static const size_t groups[] = {[SUMMARY_BY_THREAD] = 12,
                                    [SUMMARY_BY_PROCESS] = 4,
                                    [SUMMARY_BY_COMM] = 3,
                                    [SUMMARY_BY_CGROUP] = 2};
    for (enum summary_mode mode = 0; mode < ARRAY_SIZE(groups); mode++) {
        CLEANUP(syscall_report_deinit) struct syscall_report report;
        syscall_report_build(&report, &collector.whole, &(struct syscall_query){mode});
        assert_int_equal(report.groups.count, groups[mode]);
        assert_int_equal(report.total.threads, 12);
        if (mode != SUMMARY_TOTAL)
            assert_adds_up(&report);
        syscall_report_sort(&report, FIGURE_ERRORS, GROUPS_BY_TIME);
        uint64_t calls = 0;
        vector_for_each (row, &report.total.rows) {
            calls += row->figures.durations.count + row->figures.unfinished;
            assert_true(row == report.total.rows.items ||
                        row[-1].figures.durations.errors >= row->figures.durations.errors);
        }
        assert_int_equal(calls, 3000);
        for (size_t i = 1; i < report.groups.count; i++)
            assert_true(report.groups.items[i - 1].time <= report.groups.items[i].time);
    }
    syscall_collector_deinit(&collector);
}

/* Each thread lives for 300 steps, and changes its name and its cgroup on the way. */
static void run_short_lives(struct syscall_collector *collector)
{
    static const char *const names[] = {"a", "b", "c"};
    const struct syscall_sink *sink = &collector->sink;
    syscall_collector_begin(collector, CAPTURE_FILE, 0, NULL);
    for (uint64_t now = 300; now < 6000; now++) {
        if (now >= collector->next_cut)
            syscall_collector_cut(collector, now);
        for (uint64_t age = 0; age <= 300; age += 100) {
            uint64_t id = now - age + 1;
            struct traced_thread thread = {.identity = id,
                                           .pid = (pid_t)(id - id % 500),
                                           .tid = (pid_t)id,
                                           .name = names[(id + age / 200) % 3],
                                           .process_name = names[id / 500 % 3],
                                           .cgroup = names[id % 2 * age / 100 % 2]};
            struct syscall_event event = {ARCH_X86_64, (int64_t)(id % 5), true, true, 0, now};
            if (id % 7)
                syscall_sink_deliver(sink, &thread, &event);
            sink->usage(sink->context, &thread, &(struct thread_usage){.runtime = id % 7});
            if (age == 300)
                sink->end(sink->context, &thread);
        }
    }
    syscall_collector_end(collector, 6000);
}

static void assert_same_group(const struct syscall_group *a, const struct syscall_group *b)
{
    assert_string_equal(a->name, b->name);
    assert_int_equal(a->pid, b->pid);
    assert_int_equal(a->threads, b->threads);
    assert_int_equal(a->events, b->events);
    assert_int_equal(a->time, b->time);
    assert_int_equal(a->usage.runtime, b->usage.runtime);
    assert_int_equal(a->rows.count, b->rows.count);
}

TEST(folding_dead_threads_changes_no_report)
{
    const struct syscall_observer observer = {0};
    for (enum summary_mode mode = SUMMARY_TOTAL; mode <= SUMMARY_BY_HOST; mode++) {
        struct syscall_collector collectors[2];
        struct syscall_report reports[2];
        for (int folds = 0; folds < 2; folds++) {
            struct syscall_collector_options options = {
                .summary = true, .interval_ns = 1700, .mode = folds ? mode : SUMMARY_BY_THREAD};
            syscall_collector_init(&collectors[folds], &options, &observer);
            run_short_lives(&collectors[folds]);
            syscall_report_build(&reports[folds], &collectors[folds].whole,
                                 &(struct syscall_query){mode});
        }
        assert_true(collectors[1].whole.threads.count < collectors[0].whole.threads.count / 2);
        assert_same_group(&reports[0].total, &reports[1].total);
        assert_int_equal(reports[0].groups.count, reports[1].groups.count);
        for (size_t i = 0; i < reports[0].groups.count; i++)
            assert_same_group(&reports[0].groups.items[i], &reports[1].groups.items[i]);
        for (int folds = 0; folds < 2; folds++) {
            syscall_report_deinit(&reports[folds]);
            syscall_collector_deinit(&collectors[folds]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_follow_the_architecture),
        cmocka_unit_test(arguments),
        cmocka_unit_test(the_new_address_of_mremap_shows_where_the_kernel_reads_it),
        cmocka_unit_test(an_ioctl_request_is_a_name_or_its_parts),
        cmocka_unit_test(structures_are_laid_out_as_the_compiler_has_them),
        cmocka_unit_test(wait_statuses_and_sets_of_signals),
        cmocka_unit_test(a_short_socket_address_shows_only_its_family),
        cmocka_unit_test(selection),
        cmocka_unit_test(every_grouping_adds_up_and_is_sorted),
        cmocka_unit_test(folding_dead_threads_changes_no_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
