/* Loads the programs of bpf/tracer.bpf.c, and keeps their maps from filling. */
#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "capture/bpf/loader.h"
#include "capture/inspect/thread_view.h"
#include "capture/syscalls/bpf_results.h"
#include "capture/syscalls/syscall_tracer.h"

#include "capture/tracer.skeleton.h"

#define LINE_RING_BYTES (16 << 20)
#define SUMMARY_RING_BYTES (256 << 10)
#define PATH_RING_BYTES (4 << 20)
#define LARGEST_RING_BYTES (1 << 30)
#define POLL_NS (50 * NS_PER_MS)
/* A busy target must not keep us from seeing a signal. */
#define RECORDS_AT_A_TIME 65536

_Static_assert(TRACER_NUMBERS == SYSCALL_USUAL_NUMBERS, "each usual number has a plan");

struct syscall_tracer {
    struct syscall_tracer_setup setup;
    struct tracer_bpf *object;
    struct ring_buffer *ring;
    struct bpf_results results;
    struct thread_views views; /* from just before we attached */
    size_t records_left;
    int barrier_fd, barrier_inner_fd;
};

static void destroy(struct syscall_tracer *tracer)
{
    ring_buffer__free(tracer->ring);
    tracer_bpf__destroy(tracer->object);
    bpf_results_deinit(&tracer->results);
    thread_views_deinit(&tracer->views);
    closep(&tracer->barrier_fd);
    closep(&tracer->barrier_inner_fd);
    free(tracer);
}

static struct error *choose_cgroups(const char *names, struct tracer_settings *settings)
{
    CLEANUP(string_list_deinit) string_list list = {0};
    string_list_split(&list, names ? names : "", ",");
    if (list.count > TRACER_MOST_CGROUPS)
        return error_usage("-G takes at most %d cgroups; name a parent of theirs",
                           TRACER_MOST_CGROUPS);
    for (size_t i = 0; i < list.count; i++) {
        AUTO_CLOSE int fd = -1;
        struct stat status;
        TRY(target_open_cgroup(list.items[i], &fd));
        if (fstat(fd, &status))
            return error_system(errno, "cannot read the cgroup '%s'", list.items[i]);
        settings->cgroups[i] = status.st_ino;
    }
    return NULL;
}

static uint32_t ring_bytes(const struct syscall_tracer_setup *setup)
{
    uint64_t wanted = setup->options->buffer_bytes;
    if (!wanted)
        return setup->sink->line       ? LINE_RING_BYTES
               : setup->options->paths ? PATH_RING_BYTES
                                       : SUMMARY_RING_BYTES;
    uint32_t bytes = (uint32_t)getpagesize();
    while (bytes < MIN(wanted, LARGEST_RING_BYTES))
        bytes *= 2;
    return bytes;
}

static struct error *configure(struct syscall_tracer *tracer)
{
    const struct syscall_tracer_setup *setup = &tracer->setup;
    const struct target *target = setup->target;
    struct tracer_settings settings = {
        .shortest = setup->sink->filter.shortest,
        .wake_bytes = ring_bytes(setup) / 8,
        .held_pid = target->is_workload ? (uint32_t)setup->workload->pid : 0,
        .everything = target->system_wide,
        .inherit = !target->options->no_inherit,
        .counts = setup->sink->tally != NULL,
        .paths = setup->options->paths,
        .lines = setup->sink->line != NULL,
        .failures_only = setup->sink->filter.failures_only,
        .percentiles = setup->options->percentiles,
        .usage = setup->options->usage,
        .name_cgroups = setup->options->cgroups,
        .some_cpus = target->options->cpus.count > 0,
        .others_selected = !setup->options->selection->included.count,
    };
    TRY(choose_cgroups(target->options->cgroups, &settings));
    struct tracer_bpf *object = tracer->object;
    object->rodata->settings = settings;
    object->rodata->copying = (struct copy_settings){
        .payload = setup->options->payload, .is_enabled = settings.lines || settings.paths};
    bpf_items_plan(setup->options->selection,
                   &(struct copy_options){
                       .descriptors = true, .memory = true, .payload = setup->options->payload},
                   object->bss->plans);
    bpf_program__set_autoload(object->progs.on_signal_taken, setup->sink->signal);
    bpf_program__set_autoload(object->progs.on_signal_sent, setup->sink->signal);
    bpf_program__set_autoload(object->progs.on_switch, settings.usage);
    bpf_map__set_max_entries(object->maps.ring, ring_bytes(setup));
    /* The buckets of a map are allocated and cleared even if it stays empty. */
    if (!settings.lines)
        bpf_map__set_max_entries(object->maps.records, TRACER_MOST_THREADS / 64);
    if (!settings.paths)
        bpf_map__set_max_entries(object->maps.path_ids, 1);
    if (!settings.counts) {
        bpf_map__set_max_entries(object->maps.even_counts, 1);
        bpf_map__set_max_entries(object->maps.odd_counts, 1);
    }
    return NULL;
}

static struct error *watch(struct syscall_tracer *tracer, uint64_t kind, int id)
{
    uint64_t key = kind | (uint32_t)id;
    if (bpf_map_update_elem(bpf_map__fd(tracer->object->maps.watched), &key, &(uint8_t){1},
                            BPF_ANY))
        return error_system(errno, "cannot tell the kernel what to trace");
    return NULL;
}

static struct error *watch_target(struct syscall_tracer *tracer)
{
    const struct target *target = tracer->setup.target;
    const struct target_options *options = target->options;
    TRY(watch(tracer, WATCH_IGNORED, getpid()));
    vector_for_each (pid, tracer->setup.options->ignored_pids)
        TRY(watch(tracer, WATCH_IGNORED, *pid));
    vector_for_each (cpu, &options->cpus)
        TRY(watch(tracer, WATCH_CPU, *cpu));
    /* A whole process is watched as such, to catch a thread that it starts while we attach. */
    vector_for_each (thread, &target->threads) {
        if (int_list_contains(&options->tids, thread->tid))
            TRY(watch(tracer, WATCH_THREAD, thread->tid));
        else
            TRY(watch(tracer, WATCH_PROCESS, thread->pid));
    }
    return NULL;
}

static struct error *walk_tasks(struct syscall_tracer *tracer, enum walk_purpose purpose)
{
    tracer->object->bss->walk_purpose = purpose;
    AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(tracer->object->links.walk_tasks));
    char nothing;
    while (fd < 0 || read(fd, &nothing, 1) < 0) {
        if (fd < 0 || (errno != EAGAIN && errno != EINTR))
            return error_system(errno, "cannot walk the kernel's tasks");
    }
    return NULL;
}

static int take_record(void *context, void *data, UNUSED size_t size)
{
    struct syscall_tracer *tracer = context;
    bpf_results_take_record(&tracer->results, data);
    return --tracer->records_left ? 0 : -EINTR;
}

/* Whether the ring was emptied. */
static bool take_records(struct syscall_tracer *tracer)
{
    tracer->records_left = RECORDS_AT_A_TIME;
    return ring_buffer__consume(tracer->ring) >= 0;
}

/* The programs find the call that a thread already sleeps in, and /proc has its arguments. */
static struct error *attach(struct syscall_tracer *tracer)
{
    const struct target *target = tracer->setup.target;
    if (tracer->setup.sink->line && !target->is_workload)
        thread_views_take(&tracer->views, target, VIEW_CONTENTS);
    TRY(watch_target(tracer));
    TRY(walk_tasks(tracer, WALK_ATTACH));
    vector_for_each (view, &tracer->views.list) {
        if (thread_view_call(view) && thread_view_holds(view))
            u64_table_get(&tracer->results.found_calls, (uint64_t)view->tid)->pointer =
                &view->position.call;
    }
    return NULL;
}

static struct error *load(struct syscall_tracer *tracer)
{
    CLEANUP(bpf_loader_deinit) struct bpf_loader loader;
    TRY(bpf_loader_begin(&loader));
    tracer->barrier_inner_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, 4, 1, NULL);
    LIBBPF_OPTS(bpf_map_create_opts, outer, .inner_map_fd = (uint32_t)tracer->barrier_inner_fd);
    if (tracer->barrier_inner_fd >= 0)
        tracer->barrier_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, NULL, 4, 4, 1, &outer);
    if (tracer->barrier_fd < 0)
        return error_system(errno, "cannot make a BPF map");
    tracer->object = tracer_bpf__open_opts(&loader.options);
    if (!tracer->object)
        return error_system(errno, "cannot open the BPF programs");
    TRY(configure(tracer));
    TRY(bpf_loader_load(&loader, tracer->object->skeleton, "Linux 5.16"));
    tracer->ring =
        ring_buffer__new(bpf_map__fd(tracer->object->maps.ring), take_record, tracer, NULL);
    if (!tracer->ring)
        return error_system(errno, "cannot map the BPF ring");
    return attach(tracer);
}

static struct error *open_tracer(const struct syscall_tracer_setup *setup,
                                 struct syscall_tracer **result)
{
    struct syscall_tracer *tracer = NEW(struct syscall_tracer);
    *tracer = (struct syscall_tracer){
        .setup = *setup, .results.sink = setup->sink, .barrier_fd = -1, .barrier_inner_fd = -1};
    struct error *error = load(tracer);
    if (error)
        destroy(tracer);
    else
        *result = tracer;
    return error;
}

static struct error *start(struct syscall_tracer *tracer)
{
    return workload_release(tracer->setup.workload);
}

/* The kernel ends an update of a map of maps only when every running program has returned. */
static void wait_for_programs(struct syscall_tracer *tracer)
{
    bpf_map_update_elem(tracer->barrier_fd, &(uint32_t){0}, &tracer->barrier_inner_fd, BPF_ANY);
}

static void warn_of_failure(struct syscall_tracer *tracer, struct error *error)
{
    if (error)
        warnings_add(tracer->setup.warnings, "lost", "the result is incomplete: %s",
                     error->message);
    error_destroy(error);
}

static void take_counts(struct syscall_tracer *tracer, uint32_t epoch)
{
    const struct tracer_bpf *object = tracer->object;
    int fd = bpf_map__fd(epoch & 1 ? object->maps.odd_counts : object->maps.even_counts);
    int failure =
        bpf_results_take_counts(&tracer->results, fd, object->bss->count_slots[epoch & 1]);
    if (failure)
        warn_of_failure(tracer, error_system(failure, "cannot read the kernel's counts"));
}

static void switch_counts(struct syscall_tracer *tracer)
{
    tracer->results.crowded = false;
    __atomic_store_n(&tracer->object->bss->added_counts, 0, __ATOMIC_SEQ_CST);
    uint32_t epoch = __atomic_fetch_add(&tracer->object->bss->epoch, 1, __ATOMIC_SEQ_CST);
    wait_for_programs(tracer);
    /* The names that the counts refer to lie within one length of the ring. */
    size_t rounds = ring_bytes(&tracer->setup) / (RECORDS_AT_A_TIME * sizeof(struct signal_record));
    while (!take_records(tracer) && rounds--)
        continue;
    take_counts(tracer, epoch);
}

static bool run(struct syscall_tracer *tracer, int wake_fd, uint64_t timeout_ns)
{
    struct pollfd waits[] = {
        {.fd = wake_fd, .events = POLLIN},
        {.fd = bpf_map__fd(tracer->object->maps.ring), .events = POLLIN},
    };
    /* The programs wake us only when the ring is filling, so that a line costs them no wake-up. */
    if (take_records(tracer) && tracer->records_left == RECORDS_AT_A_TIME)
        ppoll(waits, ARRAY_SIZE(waits), &(struct timespec){0, (long)MIN(timeout_ns, POLL_NS)},
              NULL);
    if (tracer->results.crowded || tracer->object->bss->added_counts > TRACER_MOST_COUNTS / 8)
        switch_counts(tracer);
    return false;
}

/* The kernel skips a program that is already running on the same CPU. */
static uint64_t skipped_runs(const struct tracer_bpf *object)
{
    uint64_t skipped = 0;
    struct bpf_program *program;
    bpf_object__for_each_program(program, object->obj) skipped += bpf_loader_skipped_runs(program);
    return skipped;
}

static void collect(struct syscall_tracer *tracer)
{
    if (!tracer->setup.sink->tally)
        return;
    warn_of_failure(tracer, walk_tasks(tracer, WALK_DESCRIBE));
    switch_counts(tracer);
    if (tracer->setup.sink->lost)
        *tracer->setup.sink->lost = tracer->object->bss->losses.counts +
                                    tracer->results.unattributed + skipped_runs(tracer->object);
}

static void warn_of_losses(struct syscall_tracer *tracer)
{
    struct warnings *warnings = tracer->setup.warnings;
    struct tracer_losses losses = tracer->object->bss->losses;
    uint64_t counts = losses.counts + tracer->results.unattributed;
    uint64_t skipped = skipped_runs(tracer->object);
    if (losses.threads)
        warnings_add(warnings, "map-full",
                     "%llu threads were not traced, because the kernel's map of %d was full; "
                     "narrow the target, or use --no-bpf-summary",
                     losses.threads, TRACER_MOST_THREADS);
    if (counts)
        warnings_add(
            warnings, "map-full",
            "up to %" PRIu64 " calls were not counted, because the kernel's map filled "
            "faster than it was read; narrow the trace with -e, or leave out --percentiles",
            counts);
    if (losses.lines)
        warnings_add(warnings, "lost",
                     "%llu lines were lost, because the buffer was full%s; raise -m, or narrow the "
                     "trace with -e",
                     losses.lines, tracer->setup.sink->tally ? " (the tables count them)" : "");
    if (losses.paths)
        warnings_add(
            warnings, "lost",
            "up to %llu calls are under [unknown], because the buffer had no room for their "
            "paths; raise -m",
            losses.paths);
    if (skipped)
        warnings_add(warnings, "lost",
                     "the kernel skipped %" PRIu64 " events while it was busy "
                     "with another",
                     skipped);
}

static void finish(struct syscall_tracer *tracer)
{
    __atomic_store_n(&tracer->object->bss->stopped, 1, __ATOMIC_SEQ_CST);
    /* After a workload that left nothing behind, both waits can be saved. */
    if (tracer->object->bss->live_threads) {
        wait_for_programs(tracer);
        while (!take_records(tracer))
            continue;
        warn_of_failure(tracer, walk_tasks(tracer, WALK_FINISH));
    }
    while (!take_records(tracer))
        continue;
    if (tracer->setup.sink->tally)
        take_counts(tracer, tracer->object->bss->epoch);
    warn_of_losses(tracer);
    tracer_bpf__detach(tracer->object);
}

static size_t count_threads(const struct syscall_tracer *tracer)
{
    return (size_t)tracer->object->bss->live_threads;
}

const struct syscall_tracer_kind bpf_tracer_kind = {
    .open = open_tracer,
    .start = start,
    .run = run,
    .count_threads = count_threads,
    .collect = collect,
    .finish = finish,
    .destroy = destroy,
};
