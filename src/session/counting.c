#include "session/counting.h"

#include <errno.h>

#include "base/file.h"
#include "base/parallel.h"
#include "base/table.h"
#include "capture/count/task_tracker.h"
#include "capture/events/event_open.h"
#include "capture/events/event_set.h"
#include "host/threads.h"
#include "spec/pmu.h"

struct error *counting_add_defaults(event_spec_list *specs, bool system_wide)
{
    TRY(event_specs_parse(system_wide ? "cpu-clock" : "task-clock", specs));
    TRY(event_specs_parse("context-switches,cpu-migrations,page-faults,cycles", specs));
    CLEANUP(pmus_deinit) struct pmus pmus;
    pmus_load(&pmus);
    static const char *const stalls[] = {"stalled-cycles-frontend", "stalled-cycles-backend"};
    for (size_t i = 0; i < ARRAY_SIZE(stalls); i++) {
        bool offered = false;
        vector_for_each (pmu, &pmus.list) {
            CLEANUP(pmu_alias_deinit) struct pmu_alias alias = {0};
            offered |= pmu->core && pmu_find_alias(pmu, stalls[i], &alias);
        }
        if (offered)
            TRY(event_specs_parse(stalls[i], specs));
    }
    return event_specs_parse("instructions,branches,branch-misses", specs);
}

struct error *counting_add_details(event_spec_list *specs, int level)
{
    static const struct {
        int level;
        const char *events;
    } details[] = {
        {1, "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses"},
        {2, "L1-icache-loads,L1-icache-load-misses"},
        {2, "dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses"},
        {3, "L1-dcache-prefetches,L1-dcache-prefetch-misses"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(details) && details[i].level <= level; i++)
        TRY(event_specs_parse(details[i].events, specs));
    return NULL;
}

struct counting {
    event_spec_list *specs;
    const struct counting_options *options;
    struct warnings *warnings;
    struct session *session;
    struct counts counts;
};

/* The engine. */
struct run {
    struct counting *counting;
    struct target *target;
    struct event_set set;
    struct task_tracker tracker;
    struct counter_reading *previous; /* for each descriptor */
    uint64_t start, last_turn, end;
    uint64_t interval_end, intervals;
    bool is_paused;
    uint64_t unpaused_ns; /* since the last reading, up to `last_turn` */
};

static void run_deinit(struct run *run)
{
    free(run->previous);
    task_tracker_deinit(&run->tracker);
    event_set_deinit(&run->set);
}

static void add_places(struct counts *counts, const struct target *target)
{
    counts->per_task = !target->system_wide;
    if (counts->aggregation == AGGREGATE_BY_CPU) {
        vector_for_each (cpu, &target->cpus)
            counts_add_place(counts, *cpu, NULL);
    } else if (counts->aggregation == AGGREGATE_BY_THREAD) {
        vector_for_each (thread, &target->threads) {
            AUTO_FREE char *name = thread_name(thread->tid);
            counts_add_place(counts, thread->tid, name ? name : "");
        }
    } else {
        counts_add_place(counts, -1, NULL);
    }
}

static struct error *open_run(struct counting *counting, struct run *run)
{
    const struct counting_options *options = counting->options;
    TRY(session_prepare(counting->session, NULL));
    *run = (struct run){.counting = counting,
                        .target = session_target(counting->session),
                        .interval_end = UINT64_MAX,
                        .is_paused = options->session.control.starts_paused};
    vector_for_each (spec, counting->specs) {
        if (spec->uncore && options->aggregation == AGGREGATE_BY_THREAD)
            return error_usage("%s belongs to no thread; leave out --per-thread", spec->name);
        spec->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        spec->attr.disabled = true;
        spec->attr.inherit = !run->target->options->no_inherit && !run->target->system_wide;
        spec->attr.enable_on_exec = run->target->is_workload && !run->is_paused;
    }
    TRY(event_set_open(&run->set, counting->specs, run->target,
                       &(struct event_set_options){.skip_unsupported = true}, counting->warnings));
    task_tracker_open(&run->tracker, run->target, session_workload(counting->session),
                      counting->warnings);
    run->previous = xcalloc(run->set.descriptors.count + 1, sizeof *run->previous);
    if (!counting->counts.places.count)
        add_places(&counting->counts, run->target);
    return NULL;
}

/* The event under whose name this one is shown. */
static size_t shown_as(const struct counting *counting, size_t event)
{
    const struct event_spec *specs = counting->specs->items;
    if (!specs[event].uncore || counting->options->unmerged)
        return event;
    return event_specs_first_alike(counting->specs, event);
}

/* Gives what the descriptor has counted since `previous`, and brings that up to date. */
static struct error *read_counter(struct counting *counting,
                                  const struct event_descriptor *descriptor,
                                  struct counter_reading *previous, struct counter_reading *news)
{
    const struct event_spec *spec = &counting->specs->items[descriptor->event];
    struct counter_reading now;
    ssize_t size = event_read(descriptor->fd, spec, &now, sizeof now, counting->warnings);
    if (size < 0)
        return error_system(errno, "cannot read a counter");
    if (size != sizeof now)
        return NULL;
    *news = (struct counter_reading){now.value - (spec->is_level ? 0 : previous->value),
                                     now.enabled_ns - previous->enabled_ns,
                                     now.running_ns - previous->running_ns};
    *previous = now;
    return NULL;
}

/* Whether another CPU has given this counter's reading already. */
static bool repeats_package(u64_table *packages, const struct event_spec *spec,
                            const struct event_descriptor *descriptor)
{
    if (!spec->per_package || descriptor->thread >= 0)
        return false;
    uint64_t key = (uint64_t)descriptor->event << 32 | cpu_package(descriptor->cpu);
    return u64_table_get(packages, key)->value++;
}

/* A thread's descriptors on several CPUs are all enabled for the same time, which counts once. */
static bool repeats_thread(u64_table *threads, const struct counting *counting,
                           const struct event_descriptor *descriptor)
{
    if (descriptor->thread < 0 || descriptor->cpu < 0 ||
        counting->counts.aggregation == AGGREGATE_BY_CPU)
        return false;
    uint64_t key = (uint64_t)descriptor->event << 32 | (uint32_t)descriptor->thread;
    return u64_table_get(threads, key)->value++;
}

static struct error *read_counters(struct counting *counting, struct run *run)
{
    struct counts *counts = &counting->counts;
    struct counter_reading *previous = run->previous;
    AUTO_TABLE u64_table packages = {0}, threads = {0};
    vector_for_each (descriptor, &run->set.descriptors) {
        struct counter_reading news = {0};
        TRY(read_counter(counting, descriptor, previous++, &news));
        if (news.running_ns &&
            repeats_package(&packages, &counting->specs->items[descriptor->event], descriptor))
            continue;
        if (repeats_thread(&threads, counting, descriptor))
            news.enabled_ns = 0;
        int id = counts->aggregation == AGGREGATE_BY_CPU      ? descriptor->cpu
                 : counts->aggregation == AGGREGATE_BY_THREAD ? descriptor->thread
                                                              : -1;
        size_t place = counts_find_place(counts, id);
        if (place < counts->places.count)
            counts_add_reading(counts, place, shown_as(counting, descriptor->event), news);
    }
    return NULL;
}

/* Adds the times, and the events that no descriptor stands for. */
static void add_own_figures(struct counting *counting, const struct run *run, uint64_t elapsed_ns)
{
    struct counts *counts = &counting->counts;
    struct counter_reading tools[TOOL_SYSTEM_TIME + 1] = {
        [TOOL_DURATION] = {elapsed_ns, elapsed_ns, elapsed_ns}};
    series_add(&counts->elapsed_ns, (double)elapsed_ns);
    const struct workload *workload = session_workload(counting->session);
    if (run->target->is_workload && workload->reaped && !counting->options->interval_ns) {
        struct cpu_time times = workload->cpu_time;
        tools[TOOL_USER_TIME] = (struct counter_reading){times.user, elapsed_ns, elapsed_ns};
        tools[TOOL_SYSTEM_TIME] = (struct counter_reading){times.system, elapsed_ns, elapsed_ns};
        series_add(&counts->user_ns, (double)times.user);
        series_add(&counts->system_ns, (double)times.system);
    }
    for (size_t event = 0; event < counting->specs->count; event++) {
        const struct event_spec *spec = &counting->specs->items[event];
        size_t places = spec->unsupported ? counts->places.count : spec->tool != TOOL_NONE;
        for (size_t place = 0; place < places; place++)
            counts_add_reading(counts, place, shown_as(counting, event), tools[spec->tool]);
    }
}

/* The elapsed time leaves out the pauses, so that rates are right. */
static void advance_clock(struct run *run, uint64_t now)
{
    run->unpaused_ns += run->is_paused ? 0 : now - run->last_turn;
    run->last_turn = now;
}

/* Takes what was counted since the last time, and reports it if it is an interval. */
static struct error *collect(struct counting *counting, struct run *run, uint64_t now)
{
    TRY(read_counters(counting, run));
    advance_clock(run, now);
    add_own_figures(counting, run, run->unpaused_ns);
    counts_end_run(&counting->counts);
    run->unpaused_ns = 0;
    if (!counting->options->interval_ns)
        return NULL;
    counting->counts.interval_end_ns = now - run->start;
    TRY(counting->options->report(counting->options->context, &counting->counts));
    counts_clear(&counting->counts);
    return NULL;
}

static void start_clock(struct run *run)
{
    uint64_t step = run->counting->options->interval_ns;
    run->start = run->last_turn = monotonic_ns();
    run->interval_end = step ? run->start + step : UINT64_MAX;
}

static struct error *set_paused(void *untyped, bool paused)
{
    struct run *run = untyped;
    if (paused)
        event_set_disable(&run->set);
    if (!run->start)
        start_clock(run);
    advance_clock(run, monotonic_ns());
    run->is_paused = paused;
    return paused ? NULL : event_set_enable(&run->set);
}

static struct error *begin(void *untyped)
{
    struct run *run = untyped;
    if (run->is_paused)
        return NULL;
    start_clock(run);
    return run->target->is_workload ? NULL : event_set_enable(&run->set);
}

/* Collects every interval but the last. */
static struct error *work(void *untyped, int wake_fd, uint64_t timeout_ns, UNUSED bool *gone)
{
    struct run *run = untyped;
    const struct counting_options *options = run->counting->options;
    uint64_t now = monotonic_ns(), step = options->interval_ns;
    if (now < run->interval_end) {
        task_tracker_wait(&run->tracker, wake_fd, MIN(timeout_ns, run->interval_end - now));
        return NULL;
    }
    if (++run->intervals == options->interval_count) {
        session_stop(run->counting->session, END_TIMEOUT);
        return NULL;
    }
    TRY(collect(run->counting, run, now));
    /* Intervals keep to a grid, so that lateness does not add up. */
    run->interval_end = run->start + ((monotonic_ns() - run->start) / step + 1) * step;
    return NULL;
}

static struct error *finish(void *untyped)
{
    struct run *run = untyped;
    event_set_disable(&run->set);
    if (!run->start)
        start_clock(run);
    run->end = monotonic_ns();
    task_tracker_finish(&run->tracker);
    return NULL;
}

static struct error *count_once(struct counting *counting)
{
    static const struct engine_kind kind = {
        .begin = begin, .set_paused = set_paused, .work = work, .finish = finish};
    struct session *session = counting->session;
    CLEANUP(run_deinit) struct run run = {0};
    TRY(open_run(counting, &run));
    TRY(session_start(
        session,
        (struct engine){.kind = &kind, .object = &run, .is_per_cpu = run.target->system_wide}));
    struct error *error = session_run(session);
    /* The command may run on for long, and no probe must stay in it. */
    if (error)
        event_set_deinit(&run.set);
    TRY(session_wait(session, error));
    /* A run that was cut short would spoil the mean of the whole ones. */
    if (session_was_interrupted(session) && counting->counts.elapsed_ns.count)
        return NULL;
    return collect(counting, &run, run.end);
}

static void warn_of_idle_counters(const struct counting *counting)
{
    const struct counts *counts = &counting->counts;
    for (size_t i = 0; i < counts->cells.count; i++) {
        const struct count *count = &counts->cells.items[i];
        const struct event_spec *spec = &counting->specs->items[i % counting->specs->count];
        if (count->enabled_ns.mean > 0 && !count->value.count && !spec->cpus.count)
            warnings_add(counting->warnings, "not_counted",
                         "some events never got a counter; use fewer events or smaller groups, or "
                         "free one with 'sudo sysctl kernel.nmi_watchdog=0'");
    }
}

static struct error *run_hook(const struct counting *counting, const char *flag, const char *script)
{
    if (!script)
        return NULL;
    CLEANUP(workload_deinit) struct workload shell = {0};
    TRY(workload_prepare(&shell, (char *[]){"/bin/sh", "-c", (char *)script, NULL},
                         &(struct workload_options){
                             .stdout_to_stderr = counting->options->session.stdout_to_stderr}));
    TRY(workload_release(&shell));
    workload_reap(&shell, true);
    return shell.status
               ? error_create("the command of %s failed with status %d", flag, shell.status)
               : NULL;
}

/* The runs before a hook's failure are still reported. */
static struct error *count_all(struct counting *counting)
{
    const struct counting_options *options = counting->options;
    struct error *failure = NULL;
    for (uint64_t run = 0; !failure && (!options->runs || run < options->runs) &&
                           !session_was_interrupted(counting->session);
         run++) {
        failure = run_hook(counting, "--pre", options->before);
        if (failure)
            break;
        TRY(count_once(counting));
        failure = run_hook(counting, "--post", options->after);
    }
    if (options->interval_ns || !counting->counts.elapsed_ns.count)
        return failure;
    warn_of_idle_counters(counting);
    return error_first(failure, options->report(options->context, &counting->counts));
}

struct error *counting_run(event_spec_list *specs, const struct counting_options *options)
{
    CLEANUP(session_destroyp) struct session *session = NULL;
    TRY(session_create(&options->session, &session));
    struct counting counting = {
        .specs = specs,
        .options = options,
        .warnings = options->session.warnings,
        .session = session,
        .counts = {specs, options->aggregation, .unscaled = options->unscaled}};
    struct error *error = count_all(&counting);
    counts_deinit(&counting.counts);
    return error;
}
