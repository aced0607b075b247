#include <signal.h>
#include <sys/wait.h>

#include "base/file.h"
#include "capture/events/event_open.h"
#include "capture/events/event_set.h"
#include "session/session.h"
#include "unit.h"

#define NOBODY 65534

struct capture {
    struct target_options options;
    struct target target;
    event_spec_list specs;
    struct event_set set;
    struct warnings warnings;
};

static void capture_deinit(struct capture *capture)
{
    event_set_deinit(&capture->set);
    event_specs_deinit(&capture->specs);
    target_deinit(&capture->target);
    vector_deinit(&capture->options.pids);
    warnings_deinit(&capture->warnings);
}

static void need_perf_events(void)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .exclude_kernel = true};
    AUTO_CLOSE int fd = event_open(&attr, &EVENT_PLACE_SELF);
    if (fd < 0)
        skip();
}

/* Opens the events on this process, as record would. */
static struct error *open_sampling(struct capture *capture, const char *events, uint64_t frequency)
{
    TRY(events ? event_specs_parse(events, &capture->specs)
               : event_specs_add_default(&capture->specs));
    vector_for_each (spec, &capture->specs) {
        spec->attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN;
        spec->attr.freq = spec->attr.disabled = spec->attr.inherit = true;
        spec->attr.sample_freq = frequency;
    }
    vector_push(&capture->options.pids, getpid());
    TRY(target_resolve(&capture->target, &capture->options, NULL));
    return event_set_open(&capture->set, &capture->specs, &capture->target,
                          &(struct event_set_options){.per_cpu = true}, &capture->warnings);
}

TEST(the_default_event_opens_at_a_rate_that_is_allowed)
{
    need_perf_events();
    CLEANUP(capture_deinit) struct capture capture = {0};
    assert_ok(open_sampling(&capture, NULL, 100000000));
    assert_int_equal(capture.set.descriptors.count, capture.target.cpus.count);
    const struct event_spec *spec = capture.specs.items;
    assert_non_null(strstr(spec->name, event_is_clock(&spec->attr) ? "cpu-clock" : "cycles"));
    assert_true(spec->attr.size == 128 && spec->attr.sample_freq < 100000000);
    assert_int_equal(capture.warnings.list.count, 1);
    assert_string_equal(capture.warnings.list.items[0].code, "frequency");
}

static bool falls_back_to_user_only(void)
{
    CLEANUP(capture_deinit) struct capture capture = {0};
    CLEANUP(capture_deinit) struct capture refused = {0};
    CLEANUP(error_destroyp) struct error *refusal = open_sampling(&refused, "cpu-clock:k", 99);
    return !error_discard(open_sampling(&capture, "{cpu-clock,cs}", 99)) && capture.set.user_only &&
           !strcmp(capture.specs.items[0].name, "cpu-clock:u") &&
           capture.specs.items[0].attr.exclude_callchain_kernel &&
           capture.warnings.list.count == 1 && refusal &&
           strstr(refusal->message, "perf_event_paranoid=1");
}

TEST(an_ordinary_user_gets_user_space)
{
    need_perf_events();
    if (perf_event_setting("paranoid", 0) != 2)
        skip();
    pid_t child = fork();
    if (!child)
        _exit(!((geteuid() || !setuid(NOBODY)) && falls_back_to_user_only()));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(only_the_attribute_at_fault_is_given_up)
{
    need_perf_events();
    /* Every kernel refuses this clock, as an old one refuses any. */
    CLEANUP(event_spec_deinit)
    struct event_spec spec = {.name = xstrdup("dummy:u"),
                              .attr = {.type = PERF_TYPE_SOFTWARE,
                                       .config = PERF_COUNT_SW_DUMMY,
                                       .exclude_kernel = true,
                                       .context_switch = true,
                                       .ksymbol = true,
                                       .use_clockid = true,
                                       .clockid = 999}};
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    AUTO_CLOSE int fd = event_open_with_fallbacks(&spec, &EVENT_PLACE_SELF, &warnings);
    assert_true(fd >= 0 && !spec.attr.use_clockid && spec.attr.context_switch && spec.attr.ksymbol);
    assert_int_equal(warnings.list.count, 1);
}

static struct error *raise_once(void *raised, int wake_fd, uint64_t timeout_ns, UNUSED bool *gone)
{
    if (!(*(int *)raised)++)
        raise(SIGTERM);
    engine_sleep(wake_fd, timeout_ns);
    return NULL;
}

static struct error *finish_nothing(UNUSED void *engine)
{
    return NULL;
}

TEST(a_signal_ends_the_capture_and_reaches_the_workload)
{
    static const struct engine_kind kind = {.work = raise_once, .finish = finish_nothing};
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(session_destroyp) struct session *session = NULL;
    int status = 0, ticks = 0;
    struct session_options options = {.target = &(struct target_options){0},
                                      .argv = (char *[]){"sleep", "60", NULL},
                                      .warnings = &warnings,
                                      .status = &status};
    assert_ok(session_create(&options, &session));
    assert_ok(session_prepare(session, NULL));
    assert_ok(session_start(session, (struct engine){.kind = &kind, .object = &ticks}));
    assert_ok(session_wait(session, session_run(session)));
    assert_int_equal(status, 128 + SIGTERM);
    assert_true(session_workload(session)->reaped && session_was_interrupted(session));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_event_opens_at_a_rate_that_is_allowed),
        cmocka_unit_test(an_ordinary_user_gets_user_space),
        cmocka_unit_test(only_the_attribute_at_fault_is_given_up),
        cmocka_unit_test(a_signal_ends_the_capture_and_reaches_the_workload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
