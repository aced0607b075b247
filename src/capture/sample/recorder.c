#include "capture/sample/recorder.h"

#include "base/parallel.h"
#include "capture/sample/found_threads.h"
#include "capture/sample/gap_watch.h"
#include "capture/sample/multiplexing.h"
#include "capture/sample/pause_log.h"
#include "capture/sample/payload.h"
#include "capture/sample/runtime_follower.h"
#include "capture/sample/sampler.h"
#include "capture/sample/self_description.h"
#include "capture/sample/snapshot.h"
#include "capture/symbols/binaries.h"
#include "capture/symbols/jit_follower.h"
#include "capture/symbols/kernel_names.h"
#include "host/threads.h"
#include "image/store/cache.h"
#include "perfdata/encode.h"
#include "perfdata/info.h"
#include "unwind/exchange.h"

/* Rings wake us only when half full. This also bounds how late a new binary is opened. */
#define TICK (25 * NS_PER_MS)
#define LEISURELY_TICK (100 * NS_PER_MS)
#define JIT_INTERVAL (10 * NS_PER_MS)
#define HAND_OVER_SIZE ((size_t)192 << 10)

struct recorder {
    struct recorder_options options;
    struct sampling_plan plan;
    const struct sampler_kind *kind;
    void *sampler; /* NULL once it has finished */
    struct output description, saved_description;
    struct recording_info info;
    struct payload_filter payload;
    struct binaries binaries;
    struct jit_follower jit;
    struct runtime_follower runtimes;
    struct kernel_names kernel_names;
    struct output moved_text; /* records that are taken after the next drain */
    struct output early_snapshot;
    struct record_sink sink;
    struct output pending;
    struct recorder_totals totals;
    struct pause_log pauses;
    struct priority priority;
    struct gap_watch gaps;
    struct found_threads found;
    struct walk_exchange exchange;
    struct multiplexing multiplexing;
    uint64_t names_due, drained_until;
    bool has_snapshot, behind, saw_kernel;
};

static const struct sampler_kind *const sampler_kinds[] = {
#define SAMPLER(name) &name##_sampler_kind,
#include "capture/sample/samplers.def"
#undef SAMPLER
};

static struct error *open_sampler(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    const struct sampler_setup setup = {.specs = options->specs,
                                        .plan = &recorder->plan,
                                        .options = &options->sampling,
                                        .target = options->target,
                                        .warnings = options->warnings,
                                        .exchange = &recorder->exchange,
                                        .names = runtime_set_names(recorder->runtimes.set)};
    for (size_t i = 0;; i++) {
        recorder->kind = sampler_kinds[i];
        struct error *error = recorder->kind->open(&setup, &recorder->sampler);
        if (!error || i + 1 == ARRAY_SIZE(sampler_kinds))
            return error;
        error_destroy(error);
    }
}

struct error *recorder_open(const struct recorder_options *options, struct recorder **recorder)
{
    CLEANUP(recorder_destroyp) struct recorder *made = NEW(struct recorder);
    made->options = *options;
    made->description = made->saved_description = made->pending = made->moved_text =
        made->early_snapshot = OUTPUT_MEMORY;
    pause_log_init(&made->pauses);
    binaries_init(&made->binaries, options->warnings);
    TRY(sampling_prepare(&made->plan, options->specs, &options->sampling, options->target,
                         options->warnings));
    runtime_follower_init(&made->runtimes, made->plan.clock);
    TRY(open_sampler(made));
    made->runtimes.announce = made->kind->walk_heap;
    made->runtimes.context = made->sampler;
    struct capture_facts facts = {.specs = options->specs,
                                  .events = made->kind->events(made->sampler),
                                  .plan = &made->plan,
                                  .command_line = options->command_line};
    made->gaps = (struct gap_watch){.tasks = {.target = options->target,
                                              .workload = options->workload,
                                              .warnings = options->warnings},
                                    .user_only = facts.events->user_only,
                                    .follows_switches = options->sampling.wall,
                                    .is_saved = options->is_saved};
    made->multiplexing = (struct multiplexing){.specs = options->specs,
                                               .events = facts.events,
                                               .target = options->target,
                                               .warnings = options->warnings};
    multiplexing_init(&made->multiplexing);
    made->priority = priority_for(made->plan.is_bursty && !options->target->options->is_leisurely);
    TRY(describe_capture(&facts, &made->description, &made->saved_description));
    vector_for_each (omission, &facts.events->omissions.list)
        encode_warning(&made->pending, omission);
    vector_for_each (omission, &options->target->omissions.list)
        encode_warning(&made->pending, omission);
    recording_info_init(&made->info, false);
    TRY(recording_info_add_records(&made->info, output_contents(&made->description)));
    recording_info_bind_formats(&made->info);
    if (!options->sampling.payload)
        payload_filter_init(&made->payload, &made->info.events);
    *recorder = TAKE(made);
    return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
    if (recorder->sampler)
        recorder->kind->destroy(recorder->sampler);
    binaries_deinit(&recorder->binaries);
    exchange_deinit(&recorder->exchange);
    found_threads_deinit(&recorder->found);
    pause_log_deinit(&recorder->pauses);
    gap_watch_deinit(&recorder->gaps);
    multiplexing_deinit(&recorder->multiplexing);
    jit_follower_deinit(&recorder->jit);
    runtime_follower_deinit(&recorder->runtimes);
    kernel_names_deinit(&recorder->kernel_names);
    output_deinit(&recorder->moved_text);
    output_deinit(&recorder->early_snapshot);
    payload_filter_deinit(&recorder->payload);
    recording_info_deinit(&recorder->info);
    output_deinit(&recorder->description);
    output_deinit(&recorder->saved_description);
    output_deinit(&recorder->pending);
    free(recorder);
}

/* The records that we make up have its layout. */
static const struct perf_event_attr *first_attr(const struct recorder *recorder)
{
    return &recorder->options.specs->items[0].attr;
}

static void hand_over(struct recorder *recorder)
{
    const struct record_sink *sink = &recorder->sink;
    if (recorder->pending.size)
        sink->add(sink->context, &recorder->pending);
    recorder->pending.size = 0;
    recorder->behind = sink->is_behind && sink->is_behind(sink->context);
}

/* Keeps only the part of the stack copy that the kernel filled; none of it if unwinding is behind.
 */
static void add_trimmed(struct recorder *recorder, const struct sample *sample)
{
    struct output *pending = &recorder->pending;
    struct record record = sample->record;
    const uint8_t *size_word = sample->user_stack.data - 8;
    const uint8_t *rest = sample->user_dump.data + sample->user_dump.size;
    uint64_t kept = recorder->behind ? 0 : align_up(sample->user_stack.size, 8);
    size_t start = record_begin(pending, record.type,
                                recorder->behind ? misc_with_fault(record.misc, STACK_FELL_BEHIND)
                                                 : record.misc);
    output_bytes(pending, record.data + RECORD_HEADER_SIZE,
                 (size_t)(size_word - record.data) - RECORD_HEADER_SIZE);
    output_u64(pending, kept);
    output_bytes(pending, sample->user_stack.data, kept);
    if (kept)
        output_u64(pending, sample->user_stack.size);
    output_bytes(pending, rest, (size_t)(record.data + record.size - rest));
    record_end(pending, start);
}

static void add_sample(struct recorder *recorder, const struct event_desc *event,
                       struct record record)
{
    struct sample sample;
    if (event && event->flagged && event->attr.sample_stack_user &&
        sample_decode(&sample, event, record) && sample.user_stack.size)
        add_trimmed(recorder, &sample);
    else
        output_bytes(&recorder->pending, record.data, record.size);
}

static void scale_period(uint8_t *field, double scale)
{
    uint64_t period = (uint64_t)((double)load_u64(field, false) * scale + 0.5);
    memcpy(field, &period, sizeof period);
}

static void take_sample(struct recorder *recorder, struct record record)
{
    const struct event_desc *event = event_table_identify(&recorder->info.events, record);
    if (LIKELY(event))
        binaries_note_sample(&recorder->binaries,
                             (int32_t)load_u32(record.data + event->sample.tid, false));
    double scale = event ? multiplexing_scale(&recorder->multiplexing, event->index) : 1;
    if (event && event->whole == recorder->gaps.unsampled.event)
        unsampled_note_sample(&recorder->gaps.unsampled, event, record, scale);
    if ((record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL && event) {
        recorder->saw_kernel = true;
        kernel_names_note_sample(&recorder->kernel_names, event, record);
    }
    size_t start = recorder->pending.size;
    if (!event || !runtime_follower_rewrite(&recorder->runtimes, event, record, &recorder->pending))
        add_sample(recorder, event, record);
    if (UNLIKELY(scale > 1) && event->sample.period)
        scale_period((uint8_t *)recorder->pending.data + start + event->sample.period, scale);
    if (event && payload_filter_applies(&recorder->payload, event))
        payload_erase(&recorder->payload, event, (uint8_t *)recorder->pending.data + start);
}

static void take_side_record(struct recorder *recorder, struct record record)
{
    struct output *pending = &recorder->pending;
    output_bytes(pending, record.data, record.size);
    record.data = (const uint8_t *)pending->data + pending->size - record.size;
    struct side_record side;
    if (!side_record_decode(&side, &recorder->info.events, record))
        return;
    if (record.type == PERF_RECORD_MMAP2)
        binaries_note_mapping(&recorder->binaries, &side);
    if (record.type == PERF_RECORD_MMAP2 && side.time &&
        binaries_are_covered_by(&recorder->binaries, &side))
        snapshot_moved_text(&recorder->moved_text, first_attr(recorder), side.subject_pid,
                            side.time + 1);
    if (record.type == PERF_RECORD_MMAP)
        kernel_names_note_mapping(&recorder->kernel_names, &side.mmap);
    jit_follower_note(&recorder->jit, &side);
    runtime_follower_note(&recorder->runtimes, &side);
    if (record.type == PERF_RECORD_FORK)
        binaries_note_fork(&recorder->binaries, &side);
    task_log_add(&recorder->gaps.tasks, &side);
    recorder->totals.lost += record.type == PERF_RECORD_LOST ? side.lost.count : 0;
    recorder->totals.was_full |= record.type == PERF_RECORD_LOST;
    if (record.type == PERF_RECORD_COMM && record.misc & PERF_RECORD_MISC_COMM_EXEC &&
        recorder->plan.has_command_lines && !recorder->plan.sends_command_lines)
        snapshot_command_line(pending, side.subject_pid, side.comm, side.time);
    recorder->totals.throttled += record.type == PERF_RECORD_THROTTLE;
}

static void take_record(void *context, struct record record)
{
    struct recorder *recorder = context;
    if (LIKELY(record.type == PERF_RECORD_SAMPLE))
        take_sample(recorder, record);
    else
        take_side_record(recorder, record);
    if (UNLIKELY(recorder->pending.size >= HAND_OVER_SIZE))
        hand_over(recorder);
}

static void take_made_up(struct recorder *recorder, struct output *records)
{
    for (size_t at = 0; at < records->size;) {
        struct record record = record_at((const uint8_t *)records->data + at, false);
        take_record(recorder, record);
        at += record.size;
    }
    records->size = 0;
}

static void drain(struct recorder *recorder)
{
    recorder->kind->drain(recorder->sampler, take_record, recorder);
    take_made_up(recorder, &recorder->moved_text);
}

/* For a target that ends, or unmaps code, after its events start and before take_snapshot. */
static void take_early_snapshot(struct recorder *recorder)
{
    AUTO_VECTOR int_list pids = {0};
    if (!recorder->options.target->system_wide)
        target_list_processes(recorder->options.target, &pids);
    vector_for_each (pid, &pids)
        snapshot_process(&recorder->early_snapshot, first_attr(recorder), *pid,
                         recorder->options.sampling.sample_address);
}

/* The events already run, so that nothing that starts meanwhile is missed. */
static void take_snapshot(struct recorder *recorder)
{
    const struct perf_event_attr *attr = first_attr(recorder);
    AUTO_OUTPUT struct output records = OUTPUT_MEMORY;
    if (!recorder->gaps.user_only)
        snapshot_kernel(&records, attr);
    if (recorder->options.sampling.cgroups)
        snapshot_cgroups(&records, attr);
    take_made_up(recorder, &records);
    AUTO_TABLE u64_table seen = {0};
    snapshot_drop_repeats(&recorder->early_snapshot, &seen);
    take_made_up(recorder, &recorder->early_snapshot);
    AUTO_VECTOR int_list pids = {0};
    target_list_processes(recorder->options.target, &pids);
    size_t unreadable = 0;
    vector_for_each (pid, &pids) {
        unreadable +=
            !snapshot_process(&records, attr, *pid, recorder->options.sampling.sample_address);
        if (seen.count)
            snapshot_drop_repeats(&records, &seen);
        if (recorder->plan.has_command_lines)
            snapshot_command_line(&records, *pid, NULL, 0);
        take_made_up(recorder, &records);
        drain(recorder);
    }
    if (unreadable)
        warnings_add(recorder->options.warnings, "unreadable_maps",
                     "the mappings of %zu processes cannot be read, so their samples will have no "
                     "names; run as root",
                     unreadable);
}

static void look_at_threads(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    found_threads_look(&recorder->found, (struct found_setup){.target = options->target,
                                                              .options = &options->sampling,
                                                              .plan = &recorder->plan,
                                                              .specs = options->specs,
                                                              .events = &recorder->info.events,
                                                              .runtimes = recorder->runtimes.set,
                                                              .exchange = &recorder->exchange,
                                                              .is_saved = options->is_saved});
}

static void take_found_threads(struct recorder *recorder)
{
    AUTO_OUTPUT struct output records = OUTPUT_MEMORY;
    found_threads_encode(&recorder->found, &records);
    take_made_up(recorder, &records);
}

static struct error *enable(struct recorder *recorder, bool paused)
{
    TRY(recorder->kind->enable(recorder->sampler, paused));
    multiplexing_set_enabled(&recorder->multiplexing, !paused);
    return NULL;
}

static void note_turn(struct recorder *recorder, uint64_t time)
{
    if (recorder->plan.switch_event != NO_EVENT)
        pause_log_add(&recorder->pauses, time);
}

static struct error *begin(void *untyped)
{
    struct recorder *recorder = untyped;
    bool paused = recorder->plan.starts_paused;
    take_early_snapshot(recorder);
    look_at_threads(recorder);
    /* Events come from now on, and the way to the first drain must not wait for a CPU either. */
    priority_raise(recorder->priority);
    gap_watch_begin(&recorder->gaps, &recorder->info.events);
    recorder->totals.started = clock_ns(recorder->plan.clock);
    recorder->gaps.whole_since = recorder->options.has_parts ? 0 : recorder->totals.started;
    if (paused)
        gap_watch_set_paused(&recorder->gaps, true);
    else
        note_turn(recorder, recorder->totals.started);
    if (recorder->options.target->is_workload)
        return NULL;
    TRY(enable(recorder, paused));
    found_threads_confirm(&recorder->found, recorder->totals.started);
    return NULL;
}

/* A loss of no samples, which keeps a reader from pairing events across the pause. */
static void mark_pause(struct recorder *recorder, uint64_t time)
{
    const struct event_desc *tracker = recorder->info.events.list.items[recorder->plan.tracker];
    size_t start = record_begin(&recorder->pending, PERF_RECORD_LOST_SAMPLES, 0);
    output_u64(&recorder->pending, 0);
    encode_timed_trailer(&recorder->pending, &tracker->attr, tracker->ids.items[0], time);
    record_end(&recorder->pending, start);
}

static struct error *set_paused(void *untyped, bool paused)
{
    struct recorder *recorder = untyped;
    gap_watch_set_paused(&recorder->gaps, paused);
    uint64_t before = clock_ns(recorder->plan.clock);
    TRY(enable(recorder, paused));
    uint64_t time = paused ? clock_ns(recorder->plan.clock) : before;
    note_turn(recorder, time);
    if (paused)
        mark_pause(recorder, time);
    return NULL;
}

/* On the thread that drains, which may not be the one that began. */
static void start_draining(struct recorder *recorder)
{
    priority_raise(recorder->priority);
    take_snapshot(recorder);
    take_found_threads(recorder);
    if (recorder->options.target->is_workload && recorder->runtimes.announce)
        runtime_follower_expect_program(&recorder->runtimes);
    recorder->has_snapshot = true;
}

/* Frames that are read after their sample must be read soon, which needs no round for each drain.
 */
static void wait_for_round(struct recorder *recorder, int wake_fd, uint64_t timeout_ns)
{
    uint64_t now = monotonic_ns(), end = now + timeout_ns;
    while (runtime_follower_is_hurried(&recorder->runtimes) && now + LATE_FRAMES_INTERVAL < end) {
        recorder->kind->wait(recorder->sampler, wake_fd, LATE_FRAMES_INTERVAL);
        if (monotonic_ns() < now + LATE_FRAMES_INTERVAL)
            return;
        drain(recorder);
        now = monotonic_ns();
    }
    recorder->kind->wait(recorder->sampler, wake_fd, end - MIN(now, end));
}

static struct error *work(void *untyped, int wake_fd, uint64_t timeout_ns, UNUSED bool *gone)
{
    struct recorder *recorder = untyped;
    if (recorder->has_snapshot)
        wait_for_round(recorder, wake_fd,
                       recorder->options.target->options->is_leisurely ? LEISURELY_TICK
                                                                       : MIN(timeout_ns, TICK));
    else
        start_draining(recorder);
    multiplexing_update(&recorder->multiplexing, false);
    uint64_t drained_until = clock_ns(recorder->plan.clock);
    drain(recorder);
    gap_watch_tick(&recorder->gaps, drained_until, recorder->totals.lost, &recorder->pending);
    /* Names go into the same part of a recording as the samples that need them. */
    uint64_t now = monotonic_ns();
    if (now >= recorder->names_due) {
        jit_follower_copy(&recorder->jit, &recorder->pending, false);
        kernel_names_copy(&recorder->kernel_names, first_attr(recorder), &recorder->pending, false);
        runtime_follower_tick(&recorder->runtimes, &recorder->jit);
        runtime_follower_warn(&recorder->runtimes, false, recorder->options.warnings,
                              &recorder->pending);
        recorder->names_due = now + JIT_INTERVAL;
    }
    hand_over(recorder);
    TRY(recorder->sink.end_round(recorder->sink.context));
    recorder->totals.settled = recorder->drained_until;
    recorder->drained_until = drained_until;
    return NULL;
}

static struct error *finish(void *untyped)
{
    struct recorder *recorder = untyped;
    struct recorder_totals *totals = &recorder->totals;
    if (!recorder->has_snapshot)
        start_draining(recorder);
    multiplexing_set_enabled(&recorder->multiplexing, false);
    recorder->kind->disable(recorder->sampler);
    totals->ended = clock_ns(recorder->plan.clock);
    multiplexing_update(&recorder->multiplexing, true);
    multiplexing_warn(&recorder->multiplexing);
    drain(recorder);
    priority_lower(recorder->priority);
    jit_follower_copy(&recorder->jit, &recorder->pending, true);
    kernel_names_copy(&recorder->kernel_names, first_attr(recorder), &recorder->pending, true);
    jit_follower_warn(&recorder->jit, recorder->options.warnings);
    runtime_follower_tick(&recorder->runtimes, &recorder->jit);
    runtime_follower_warn(&recorder->runtimes, true, recorder->options.warnings,
                          &recorder->pending);
    struct sampler_totals last = recorder->kind->sum_up(recorder->sampler, &recorder->pending);
    totals->lost = MAX(totals->lost, last.lost);
    totals->was_full |= last.was_full;
    gap_watch_finish(&recorder->gaps, totals->ended, totals->lost, &recorder->pending);
    hand_over(recorder);
    /* A command may run on for long, and no probe must stay in it. */
    recorder->kind->destroy(TAKE(recorder->sampler));
    return NULL;
}

struct engine recorder_engine(struct recorder *recorder, struct record_sink sink)
{
    static const struct engine_kind kind = {
        .begin = begin, .set_paused = set_paused, .work = work, .finish = finish};
    recorder->sink = sink;
    return (struct engine){.kind = &kind, .object = recorder, .is_per_cpu = true};
}

const struct sampling_plan *recorder_plan(const struct recorder *recorder)
{
    return &recorder->plan;
}

const struct recorder_totals *recorder_totals(const struct recorder *recorder)
{
    return &recorder->totals;
}

struct pause_log *recorder_pauses(struct recorder *recorder)
{
    return &recorder->pauses;
}

struct walk_exchange *recorder_exchange(struct recorder *recorder)
{
    return &recorder->exchange;
}

struct runtime_set *recorder_runtimes(const struct recorder *recorder)
{
    return recorder->runtimes.set;
}

struct priority recorder_priority(const struct recorder *recorder)
{
    return recorder->priority;
}

struct bytes recorder_description(const struct recorder *recorder, bool as_saved)
{
    return output_contents(as_saved ? &recorder->saved_description : &recorder->description);
}

void recorder_lend_binaries(struct recorder *recorder, struct image_options *options)
{
    options->held = recorder->binaries.held;
}

static struct error *fill_cache(struct recorder *recorder)
{
    TRY(binaries_cache(&recorder->binaries, NULL));
    if (recorder->binaries.last_sampled != -1)
        TRY(cache_add_running_vdso(NULL));
    return recorder->saw_kernel ? cache_add_running_kernel(NULL) : NULL;
}

void recorder_fill_cache(struct recorder *recorder)
{
    CLEANUP(error_destroyp) struct error *error = fill_cache(recorder);
    if (error)
        warnings_add(recorder->options.warnings, "cache",
                     "the build-id cache was not filled, so names will be lost if the binaries "
                     "change: %s; use -N or --buildid-dir",
                     error->message);
}
