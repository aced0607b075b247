#include "capture/sample/multiplexing.h"

#include <math.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/parallel.h"
#include "base/table.h"
#include "capture/events/event_open.h"

/* Between two readings lies this many times what one costs. */
#define READING_PAUSE 200
#define SHORTEST_PAUSE (10 * NS_PER_MS)
/* A round of turns can outlast several readings, so the scale is that of about this much time. */
#define MEMORY_NS 1e9
/* The kernel's usual turn. A sample in a mere sliver of one must not stand for all that was missed.
 */
#define TURN_NS 4e6
/* The descriptors of one event do not all start and stop at the same instant. */
#define NOTABLE_SHARE 0.01
#define NOTABLE_TIME NS_PER_MS

struct times {
    uint64_t enabled_ns, running_ns;
};

static bool follows_tasks(const struct multiplexing *multiplexing, const struct event_spec *spec)
{
    return !multiplexing->target->system_wide && !spec->uncore;
}

/* Newer kernels drop a child's last enabled time from its events on the CPUs that it did not end
 * on. For brief children that is nearly all of it, so it is measured apart. Before Linux 6.2
 * there is no need, and no way: software events are timed separately from hardware events. */
static void open_clocks(struct multiplexing *multiplexing, const struct event_spec *like)
{
    struct utsname system;
    if (uname(&system) || strverscmp(system.release, "6.2") < 0)
        return;
    const struct perf_event_attr *leader = &multiplexing->specs->items[like->leader].attr;
    const struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
                                         .disabled = true,
                                         .inherit = leader->inherit,
                                         .exclude_kernel = true,
                                         .enable_on_exec = leader->enable_on_exec};
    multiplexing->clocks_inherit = attr.inherit;
    vector_for_each (thread, &multiplexing->target->threads) {
        int fd = event_open(&attr, &(struct event_place){thread->tid, -1, -1, -1});
        if (fd >= 0)
            vector_push(&multiplexing->clocks, fd);
    }
}

void multiplexing_init(struct multiplexing *multiplexing)
{
    bool any = false;
    const struct event_spec *of_tasks = NULL;
    vector_for_each (spec, multiplexing->specs) {
        any |= event_uses_counter(&spec->attr);
        if (event_uses_counter(&spec->attr) && follows_tasks(multiplexing, spec))
            of_tasks = spec;
    }
    for (size_t i = 0; any && i < multiplexing->specs->count; i++)
        vector_push(&multiplexing->shares, (struct counter_share){.scale = 1});
    if (of_tasks)
        open_clocks(multiplexing, of_tasks);
}

void multiplexing_set_enabled(const struct multiplexing *multiplexing, bool enabled)
{
    vector_for_each (fd, &multiplexing->clocks)
        ioctl(*fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static uint64_t read_clocks(const struct multiplexing *multiplexing)
{
    uint64_t sum = 0, reading[2]; /* a count, then the running time */
    vector_for_each (fd, &multiplexing->clocks)
        sum += read(*fd, reading, sizeof reading) == sizeof reading ? reading[1] : 0;
    return sum;
}

/* A task's event also stands still while the task is on a CPU that lacks it. So the core types of
 * one event are summed, under the first of them. */
static size_t summed_under(const struct multiplexing *multiplexing, size_t event)
{
    const struct event_spec *specs = multiplexing->specs->items;
    if (!follows_tasks(multiplexing, &specs[event]) || !specs[event].cpus.count)
        return event;
    return event_specs_first_alike(multiplexing->specs, event);
}

/* Whether the event's times can tell a turn without the counter from one on another CPU. */
static bool covers_every_cpu(const struct multiplexing *multiplexing, size_t event)
{
    const struct event_spec *spec = &multiplexing->specs->items[event];
    if (!follows_tasks(multiplexing, spec))
        return true;
    if (multiplexing->target->options->cpus.count)
        return false;
    size_t cpus = 0;
    vector_for_each (other, multiplexing->specs)
        cpus += other->ordinal == spec->ordinal ? other->cpus.count : 0;
    return !spec->cpus.count || cpus >= multiplexing->target->cpus.count;
}

/* The times of each event. A thread has a descriptor on each CPU: all are enabled for the same
 * time, and they run in turn. The least of their enabled times leaves no gap that the order of the
 * readings alone could make. */
static void read_times(const struct multiplexing *multiplexing, struct times *sums)
{
    uint64_t clock = read_clocks(multiplexing); /* first, for the same reason */
    AUTO_TABLE u64_table least_enabled = {0};   /* by event and thread or CPU; plus 1 */
    vector_for_each (descriptor, &multiplexing->events->descriptors) {
        const struct event_spec *spec = &multiplexing->specs->items[descriptor->event];
        struct sampled_reading reading;
        if (!event_uses_counter(&spec->attr) ||
            !event_read_sampled(descriptor->fd, spec, &reading, multiplexing->warnings))
            continue;
        size_t event = summed_under(multiplexing, descriptor->event);
        int place = descriptor->thread < 0 ? descriptor->cpu : descriptor->thread;
        struct u64_entry *least =
            u64_table_get(&least_enabled, (uint64_t)event << 32 | (uint32_t)place);
        least->value = MIN(least->value - 1, reading.enabled_ns) + 1;
        sums[event].running_ns += reading.running_ns;
    }
    vector_for_each (least, &least_enabled)
        sums[least->key >> 32].enabled_ns += least->value - 1;
    for (size_t event = 0; event < multiplexing->specs->count; event++) {
        const struct event_spec *spec = &multiplexing->specs->items[event];
        if (follows_tasks(multiplexing, spec) && spec->attr.inherit >= multiplexing->clocks_inherit)
            sums[event].enabled_ns = MAX(sums[event].enabled_ns, clock);
    }
}

static double running_share(const struct counter_share *share)
{
    return (double)share->running_ns / (double)(share->running_ns + share->missed_ns);
}

static bool took_turns(const struct counter_share *share)
{
    return share->missed_ns >= NOTABLE_TIME && running_share(share) <= 1 - NOTABLE_SHARE;
}

static void update_share(struct counter_share *share, struct times now)
{
    uint64_t missed = now.enabled_ns - MIN(now.enabled_ns, now.running_ns);
    double new_missed = (double)(MAX(missed, share->missed_ns) - share->missed_ns);
    double new_running = (double)(MAX(now.running_ns, share->running_ns) - share->running_ns);
    share->missed_ns = MAX(missed, share->missed_ns);
    share->running_ns = MAX(now.running_ns, share->running_ns);
    uint64_t time = monotonic_ns();
    double kept = exp(-(double)(time - share->read_at) / MEMORY_NS);
    share->read_at = time;
    share->recently_missed = kept * share->recently_missed + new_missed;
    share->recently_running = kept * share->recently_running + new_running;
    share->scale =
        1 +
        (took_turns(share) ? share->recently_missed / MAX(share->recently_running, TURN_NS) : 0);
}

void multiplexing_update(struct multiplexing *multiplexing, bool is_last)
{
    size_t count = multiplexing->shares.count;
    if (!count || (!is_last && monotonic_ns() < multiplexing->reading_due))
        return;
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    AUTO_FREE struct times *sums = xcalloc(count, sizeof *sums);
    read_times(multiplexing, sums);
    for (size_t event = 0; event < count; event++) {
        if (event_uses_counter(&multiplexing->specs->items[event].attr) &&
            covers_every_cpu(multiplexing, event))
            update_share(&multiplexing->shares.items[event],
                         sums[summed_under(multiplexing, event)]);
    }
    uint64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    uint64_t now = monotonic_ns();
    multiplexing->first_reading = multiplexing->first_reading ?: now;
    /* A scale must not serve for longer than the time that it was measured over. */
    uint64_t pause = MIN(READING_PAUSE * cost, now - multiplexing->first_reading);
    multiplexing->reading_due = now + MAX(pause, SHORTEST_PAUSE);
}

void multiplexing_warn(const struct multiplexing *multiplexing)
{
    for (size_t event = 0; event < multiplexing->shares.count; event++) {
        const struct counter_share *share = &multiplexing->shares.items[event];
        const struct event_spec *spec = &multiplexing->specs->items[event];
        if (!took_turns(share))
            continue;
        const char *effect = !share->running_ns ? "it has no samples"
                             : spec->attr.sample_type & PERF_SAMPLE_READ
                                 ? "the counts that its samples read are too low"
                                 : "its periods are scaled up and its totals are estimates";
        warnings_add(multiplexing->warnings, "multiplexed",
                     "%s had a counter for %.0f%% of the time, so %s; record fewer hardware events "
                     "at once",
                     spec->name, 100 * running_share(share), effect);
    }
}

void multiplexing_deinit(struct multiplexing *multiplexing)
{
    vector_for_each (fd, &multiplexing->clocks)
        close(*fd);
    vector_deinit(&multiplexing->clocks);
    vector_deinit(&multiplexing->shares);
}
