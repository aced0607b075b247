#include "capture/sample/drain.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/parallel.h"
#include "capture/events/event_open.h"
#include "capture/sample/snapshot.h"
#include "host/threads.h"
#include "perfdata/encode.h"

/* Rings wake us only when half full. This also bounds how late a new binary is opened. */
#define TICK_MS 25
#define JIT_INTERVAL (10 * NS_PER_MS)
#define HAND_OVER_SIZE ((size_t)192 << 10)
#define LARGEST_READ 16384

static void hand_over(struct recorder *recorder)
{
    const struct record_sink *sink = recorder->sink;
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
    size_t start =
        record_begin(pending, record.type,
                     record.misc | (recorder->behind ? STACK_FELL_BEHIND << MISC_FAULT_SHIFT : 0));
    output_bytes(pending, record.data + RECORD_HEADER_SIZE,
                 (size_t)(size_word - record.data) - RECORD_HEADER_SIZE);
    output_u64(pending, kept);
    output_bytes(pending, sample->user_stack.data, kept);
    if (kept)
        output_u64(pending, sample->user_stack.size);
    output_bytes(pending, rest, (size_t)(record.data + record.size - rest));
    record_end(pending, start);
}

static void take_sample(struct recorder *recorder, struct record record)
{
    const struct event_desc *event = event_table_identify(&recorder->info.events, record);
    struct sample sample;
    if (LIKELY(event))
        binaries_note_sample(&recorder->binaries,
                             (int32_t)load_u32(record.data + event->sample.tid, false));
    recorder->saw_kernel |=
        (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    if (event && event->flagged && sample_decode(&sample, event, record) && sample.user_stack.size)
        add_trimmed(recorder, &sample);
    else
        output_bytes(&recorder->pending, record.data, record.size);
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
    if (record.type == PERF_RECORD_MMAP2 || record.type == PERF_RECORD_EXIT)
        jit_follower_note(&recorder->jit, &side);
    if (record.type == PERF_RECORD_FORK)
        binaries_note_fork(&recorder->binaries, &side);
    recorder->lost += record.type == PERF_RECORD_LOST ? side.lost.count : 0;
    recorder->rings.were_full |= record.type == PERF_RECORD_LOST;
    recorder->throttled += record.type == PERF_RECORD_THROTTLE;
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

static void list_processes(const struct target *target, int_list *pids)
{
    if (target->system_wide)
        threads_list_processes(pids);
    vector_for_each (thread, &target->threads) {
        if (!target->is_workload)
            vector_push(pids, thread->pid);
    }
    int_list_sort_unique(pids);
}

/* The events already run, so that nothing that starts meanwhile is missed. */
static void take_snapshot(struct recorder *recorder)
{
    const struct perf_event_attr *attr = &recorder->options.specs->items[0].attr;
    AUTO_OUTPUT struct output records = OUTPUT_MEMORY;
    if (!recorder->events.user_only)
        snapshot_kernel(&records, attr);
    if (recorder->options.sampling.cgroups)
        snapshot_cgroups(&records, attr);
    take_made_up(recorder, &records);
    AUTO_VECTOR int_list pids = {0};
    list_processes(&recorder->target, &pids);
    size_t unreadable = 0;
    vector_for_each (pid, &pids) {
        unreadable +=
            !snapshot_process(&records, attr, *pid, recorder->options.sampling.sample_address);
        take_made_up(recorder, &records);
        rings_drain(&recorder->rings, take_record, recorder);
    }
    if (unreadable)
        warnings_add(recorder->warnings, "unreadable_maps",
                     "the mappings of %zu processes cannot be read, so their samples will have no "
                     "names; run as root",
                     unreadable);
}

/* Of the processes that -p names. */
static struct cpu_time attached_cpu_time(const struct target *target)
{
    struct cpu_time total = {0};
    vector_for_each (pid, &target->options->pids) {
        struct thread_stat stat;
        if (thread_read_stat(*pid, true, &stat)) {
            total.user += stat.user_ns;
            total.system += stat.system_ns;
        }
    }
    return total;
}

/* Lets a reader say how much of the run was in the kernel, where this user could not sample. */
static void add_cpu_time(struct recorder *recorder)
{
    struct cpu_time time = attached_cpu_time(&recorder->target);
    time.user -= MIN(time.user, recorder->cpu_time_at_start.user);
    time.system -= MIN(time.system, recorder->cpu_time_at_start.system);
    if (recorder->target.is_workload)
        time = reaped_children_time();
    encode_extension(&recorder->pending, EXTENSION_CPU_TIME, &time, sizeof time);
}

/* A value, an id and a count of losses; for a group, after its size and for each member. */
static uint64_t read_lost(int fd, const struct event_spec *spec, struct warnings *warnings)
{
    const struct perf_event_attr *attr = &spec->attr;
    uint64_t values[LARGEST_READ / 8];
    size_t place = attr->read_format & PERF_FORMAT_GROUP ? 3 : 2;
    bool is_known = attr->sample_period &&
                    event_read(fd, spec, values, sizeof values, warnings) > (ssize_t)(8 * place) &&
                    attr->read_format & FORMAT_LOST;
    return is_known ? values[place] : 0;
}

/* The kernel reports a loss with the ring's next record, and there may be none. */
static void add_final_losses(struct recorder *recorder)
{
    uint64_t total = 0;
    const struct perf_event_attr *first = &recorder->options.specs->items[0].attr;
    vector_for_each (descriptor, &recorder->events.descriptors) {
        const struct event_spec *spec = &recorder->options.specs->items[descriptor->event];
        uint64_t lost = read_lost(descriptor->fd, spec, recorder->warnings);
        if (!lost)
            continue;
        bool saved = sampling_saves(&recorder->plan, descriptor->event);
        size_t start = record_begin(&recorder->pending, PERF_RECORD_LOST_SAMPLES, 0);
        output_u64(&recorder->pending, lost);
        encode_trailer(&recorder->pending, saved ? &spec->attr : first, saved ? descriptor->id : 0);
        record_end(&recorder->pending, start);
        total += lost;
    }
    recorder->lost = MAX(recorder->lost, total);
}

/* A burst fills a ring in a millisecond, less than a busy CPU's time slice. The thread only copies
 * what the kernel has written and then sleeps, so it cannot starve anything. */
void drain_hurry(const struct recorder *recorder, bool on)
{
    if (!recorder->hurries)
        return;
    struct sched_param priority = {.sched_priority = on};
    if (sched_setscheduler(0, on ? SCHED_FIFO | SCHED_RESET_ON_FORK : SCHED_OTHER, &priority) ||
        !on)
        setpriority(PRIO_PROCESS, (id_t)gettid(), on ? -15 : recorder->usual_niceness);
}

struct error *drain_begin(struct recorder *recorder)
{
    /* Events come from now on, and the way to the first drain must not wait for a CPU either. */
    recorder->hurries = recorder->plan.is_bursty && sched_getscheduler(0) == SCHED_OTHER;
    recorder->usual_niceness = getpriority(PRIO_PROCESS, (id_t)gettid());
    drain_hurry(recorder, true);
    recorder->cpu_time_at_start = attached_cpu_time(&recorder->target);
    recorder->started = clock_ns(recorder->plan.clock);
    if (recorder->target.is_workload)
        return NULL;
    if (!recorder->options.sampling.delay_ms)
        return event_set_enable(&recorder->events);
    vector_for_each (descriptor, &recorder->events.descriptors) {
        if (descriptor->event == recorder->plan.tracker)
            ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    return NULL;
}

static struct error *drain_until_end(struct recorder *recorder)
{
    const struct record_sink *sink = recorder->sink;
    uint64_t delay = (uint64_t)recorder->options.sampling.delay_ms * NS_PER_MS;
    uint64_t enable_at = delay ? monotonic_ns() + delay : UINT64_MAX;
    uint64_t names_at = 0;
    for (bool enough = false; !enough && !recorder->stop_wanted && !stop_check(&recorder->stop);) {
        uint64_t now = monotonic_ns();
        if (now >= enable_at) {
            TRY(event_set_enable(&recorder->events));
            enable_at = UINT64_MAX;
        }
        cpu_watch_look(&recorder->cpus, recorder->warnings);
        if (recorder->stop.requested)
            recorder->switch_wanted = true;
        recorder->stop.requested = false;
        rings_drain(&recorder->rings, take_record, recorder);
        /* Names go into the same part of a recording as the samples that need them. */
        if (now >= names_at) {
            jit_follower_copy(&recorder->jit, &recorder->pending, false);
            names_at = now + JIT_INTERVAL;
        }
        hand_over(recorder);
        TRY(sink->end_round(sink->context, &enough));
        if (!enough)
            rings_wait(&recorder->rings, recorder->stop.fd,
                       (int)MIN(TICK_MS, (enable_at - now) / NS_PER_MS + 1));
    }
    return NULL;
}

struct error *recorder_run(struct recorder *recorder, const struct record_sink *sink)
{
    recorder->sink = sink;
    drain_hurry(recorder, true);
    take_snapshot(recorder);
    struct error *error = drain_until_end(recorder);
    event_set_disable(&recorder->events);
    recorder->ended = clock_ns(recorder->plan.clock);
    rings_drain(&recorder->rings, take_record, recorder);
    drain_hurry(recorder, false);
    jit_follower_copy(&recorder->jit, &recorder->pending, true);
    jit_follower_warn(&recorder->jit, recorder->warnings);
    cpu_watch_finish(&recorder->cpus, recorder->warnings);
    add_final_losses(recorder);
    if (recorder->events.user_only)
        add_cpu_time(recorder);
    hand_over(recorder);
    return error;
}
