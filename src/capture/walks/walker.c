#include "capture/walks/walker.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "capture/bpf/loader.h"
#include "capture/events/event_open.h"
#include "tracepoint/tracefs.h"
#include "unwind/exchange.h"

#include "capture/bpf/heap_keys.h"
#include "capture/syscalls/bpf_items.h"
#include "capture/walker.skeleton.h"
#include "capture/walks/heap_plans.h"

struct walker {
    struct sampler_setup setup;
    bool reports_wakes;
    struct walker_bpf *object;
    struct cpu_counts *counts;
    size_t cpus;
    struct perf_event_attr message_attr;
    struct event_set messages;
    int_list links;
};

/* The kernel drops a tracepoint's sample if a program is attached to the event and cannot run,
 * because it interrupted another. So these, which fire in interrupts and are never preempted, get a
 * program beside the event. */
static const char *const interrupt_tracepoints[] = {
    "sched:sched_wak*",
    "sched:sched_migrate_task",
    "sched:sched_process_free",
    "sched:sched_stat_*",
    "irq:*",
    "irq_vectors:*",
    "ipi:*",
    "timer:*timer_expire_*",
    "timer:*timer_start",
    "timer:*timer_cancel",
    "block:block_rq_*",
    "napi:*",
    "net:netif_receive_skb",
};

static const char *const wake_tracepoints[WAKE_KINDS] = {
    [WAKE_WAKING] = "sched:sched_waking",
    [WAKE_WAKEUP] = "sched:sched_wakeup",
    [WAKE_WAKEUP_NEW] = "sched:sched_wakeup_new",
};

static bool is_tracepoint(const struct event_spec *spec)
{
    return spec->attr.type == PERF_TYPE_TRACEPOINT || spec->probe;
}

static bool is_named(const struct event_spec *spec, const char *glob)
{
    return spec->tracepoint && !spec->probe && !fnmatch(glob, spec->tracepoint, 0);
}

enum call_side call_side_of(const struct event_spec *spec, const struct sampling_options *options)
{
    if (options->syscalls && is_named(spec, "raw_syscalls:sys_enter"))
        return CALL_ENTRY;
    return options->copies.memory && is_named(spec, "raw_syscalls:sys_exit") ? CALL_EXIT
                                                                             : CALL_NEITHER;
}

enum wake_kind wake_kind_of(const struct event_spec *spec)
{
    enum wake_kind kind = 0;
    while (kind < WAKE_KINDS && (spec->filter || !is_named(spec, wake_tracepoints[kind])))
        kind++;
    return kind;
}

enum walk_place walker_place_for(const struct event_spec *spec,
                                 const struct sampling_options *options)
{
    if (spec->call_graph.mode != CALL_GRAPH_AUTO || spec->call_graph.stack_size || spec->uncore)
        return WALK_BY_COPY;
    /* A program runs before the kernel decides which of a tracepoint's hits to sample. */
    bool skips_hits = spec->attr.freq || spec->attr.sample_period != 1 ||
                      (spec->filter && !call_side_of(spec, options));
    if (is_tracepoint(spec) && skips_hits)
        return WALK_BY_COPY;
    for (size_t i = 0; i < ARRAY_SIZE(interrupt_tracepoints); i++) {
        if (is_named(spec, interrupt_tracepoints[i]))
            return WALK_AFTER_SAMPLE;
    }
    return WALK_BEFORE_SAMPLE;
}

static bool is_probe(const struct event_spec *spec)
{
    return spec->probe || (spec->tracepoint && tracefs_is_probe(spec->tracepoint));
}

/* NULL for an event that needs none. */
static struct bpf_program *program_for(const struct walker *walker, const struct event_spec *spec)
{
    const struct walker_bpf *object = walker->object;
    const struct sampling_options *options = walker->setup.options;
    enum call_side side = call_side_of(spec, options);
    if (side && (options->syscall_contents || spec->call_graph.walk == WALK_BEFORE_SAMPLE))
        return side == CALL_ENTRY ? object->progs.on_call_entry : object->progs.on_call_exit;
    if (spec->call_graph.walk != WALK_BEFORE_SAMPLE)
        return spec->call_graph.walk == WALK_AFTER_SAMPLE ? object->progs.after_tracepoint : NULL;
    if (!is_tracepoint(spec))
        return object->progs.on_overflow;
    return is_probe(spec) ? object->progs.on_probe : object->progs.on_tracepoint;
}

static struct bpf_program *wake_program_for(const struct walker *walker,
                                            const struct event_spec *spec)
{
    const struct walker_bpf *object = walker->object;
    struct bpf_program *const programs[WAKE_KINDS + 1] = {
        [WAKE_WAKING] = object->progs.on_waking,
        [WAKE_WAKEUP] = object->progs.on_wakeup,
        [WAKE_WAKEUP_NEW] = object->progs.on_wakeup_new,
    };
    return walker->reports_wakes ? programs[wake_kind_of(spec)] : NULL;
}

/* The verifier takes milliseconds for each, so only those that are needed are loaded. */
static void choose_programs(struct walker *walker, struct walker_settings *settings)
{
    struct bpf_program *program;
    bpf_object__for_each_program(program, walker->object->obj)
        bpf_program__set_autoload(program, false);
    bpf_program__set_autoload(walker->object->progs.on_exec, walker->setup.plan->has_command_lines);
    vector_for_each (spec, walker->setup.specs) {
        program = program_for(walker, spec);
        if (program)
            bpf_program__set_autoload(program, true);
        if (spec->call_graph.walk != WALK_BY_COPY) {
            bpf_program__set_autoload(walker->object->progs.on_mappings_changed, true);
            settings->walks_calls |= program == walker->object->progs.on_call_entry;
        }
        program = wake_program_for(walker, spec);
        if (program) {
            bpf_program__set_autoload(program, true);
            settings->wake_has_stack[wake_kind_of(spec)] |= spec->call_graph.mode != CALL_GRAPH_NO;
        }
    }
}

static struct error *map_array(const struct bpf_map *map, size_t size, void **mapping)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    if (start == MAP_FAILED)
        return error_system(errno, "cannot map the BPF map %s", bpf_map__name(map));
    *mapping = start;
    return NULL;
}

static struct error *load(struct walker *walker)
{
    const struct sampler_setup *setup = &walker->setup;
    CLEANUP(bpf_loader_deinit) struct bpf_loader loader;
    TRY(bpf_loader_begin(&loader));
    struct walker_bpf *object = walker->object = walker_bpf__open_opts(&loader.options);
    int cpus = libbpf_num_possible_cpus();
    if (!object || cpus <= 0)
        return error_system(errno, "cannot open the BPF programs");
    walker->cpus = (size_t)cpus;
    struct walker_settings settings = {
        .copy_budget = setup->plan->ring_bytes / 2,
        .desks = (uint32_t)cpus * DESKS_PER_CPU + SPARE_DESKS,
        .everything = setup->target->system_wide,
    };
    object->rodata->copying = (struct copy_settings){
        .payload = setup->options->copies.payload, .is_enabled = setup->options->syscall_contents};
    if (setup->options->syscalls)
        bpf_items_plan(setup->options->syscalls, &setup->options->copies, object->bss->plans);
    choose_programs(walker, &settings);
    object->rodata->settings = settings;
    bpf_map__set_max_entries(object->maps.desks, settings.desks);
    bpf_map__set_max_entries(object->maps.counts, (uint32_t)cpus);
    TRY(bpf_loader_load(&loader, object->skeleton, "Linux 6.1"));
    return map_array(object->maps.counts, walker->cpus * sizeof *walker->counts,
                     (void **)&walker->counts);
}

struct error *walker_load(const struct sampler_setup *setup, bool reports_wakes,
                          struct walker **result)
{
    struct walker *walker = NEW(struct walker);
    *walker = (struct walker){.setup = *setup, .reports_wakes = reports_wakes};
    struct error *error = load(walker);
    if (error)
        walker_destroy(walker);
    else
        *result = walker;
    return error;
}

void walker_destroy(struct walker *walker)
{
    vector_for_each (link, &walker->links)
        closep(link);
    vector_deinit(&walker->links);
    event_set_deinit(&walker->messages);
    if (walker->counts)
        munmap(walker->counts, walker->cpus * sizeof *walker->counts);
    walker_bpf__destroy(walker->object);
    free(walker);
}

static struct error *attach_to(const struct walker *walker, const struct event_spec *spec, int fd)
{
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program_for(walker, spec))))
        return error_system(errno, "cannot attach a BPF program to %s", spec->name);
    return NULL;
}

/* Each descriptor of a counter or a timer has a program of its own, which its children inherit. */
struct error *walker_on_open(void *context, const struct event_descriptor *descriptor)
{
    const struct walker *walker = context;
    const struct event_spec *spec = &walker->setup.specs->items[descriptor->event];
    return spec->call_graph.walk == WALK_BEFORE_SAMPLE && !is_tracepoint(spec)
               ? attach_to(walker, spec, descriptor->fd)
               : NULL;
}

/* Since Linux 6.10 a child's copy of an event takes the tracepoint's program along when it ends, so
 * the program is held by an idle event that no child inherits. A probe's must be on the target,
 * because opening it puts the breakpoint into the process. */
static struct error *attach_through_holder(struct walker *walker, const struct event_spec *spec,
                                           const struct event_descriptor *descriptor)
{
    if (descriptor->thread < 0)
        return attach_to(walker, spec, descriptor->fd);
    struct perf_event_attr attr = {
        .type = spec->attr.type, .config = spec->attr.config, .disabled = true};
    int fd =
        event_open(&attr, &(struct event_place){.thread = is_probe(spec) ? descriptor->thread : 0,
                                                .cpu = -1,
                                                .cgroup_fd = -1,
                                                .group_fd = -1});
    if (fd < 0)
        return error_system(-fd, "cannot open %s for a BPF program", spec->name);
    vector_push(&walker->links, fd);
    return attach_to(walker, spec, fd);
}

static struct error *attach_beside(struct walker *walker, const struct event_spec *spec,
                                   const struct bpf_program *program)
{
    int link = bpf_raw_tracepoint_open(strchr(spec->tracepoint, ':') + 1, bpf_program__fd(program));
    if (link < 0)
        return error_system(errno, "cannot attach a BPF program to %s", spec->name);
    vector_push(&walker->links, link);
    return NULL;
}

/* A tracepoint has its programs once, for all descriptors. Those beside it are attached after its
 * events, and so run after them. */
static struct error *attach_tracepoints(struct walker *walker, const struct event_set *events)
{
    AUTO_TABLE u64_table walked = {0}, woken = {0};
    vector_for_each (descriptor, &events->descriptors) {
        const struct event_spec *spec = &walker->setup.specs->items[descriptor->event];
        if (!is_tracepoint(spec))
            continue;
        if (program_for(walker, spec) && !u64_table_get(&walked, spec->attr.config)->value++)
            TRY(spec->call_graph.walk != WALK_AFTER_SAMPLE
                    ? attach_through_holder(walker, spec, descriptor)
                    : attach_beside(walker, spec, program_for(walker, spec)));
        if (wake_program_for(walker, spec) && !u64_table_get(&woken, spec->attr.config)->value++)
            TRY(attach_beside(walker, spec, wake_program_for(walker, spec)));
    }
    return NULL;
}

static struct error *open_way_into(struct walker *walker, const struct ring *ring, int ring_fd)
{
    int fd = event_open(
        &walker->message_attr,
        &(struct event_place){.thread = -1, .cpu = ring->cpu, .cgroup_fd = -1, .group_fd = -1});
    if (fd < 0)
        return error_system(-fd, "cannot open an event for BPF on CPU %d", ring->cpu);
    vector_push(&walker->messages.descriptors,
                (struct event_descriptor){.fd = fd, .cpu = ring->cpu, .thread = -1});
    if (ioctl(fd, PERF_EVENT_IOC_ID, &vector_last(&walker->messages.descriptors)->id) ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) ||
        bpf_map_update_elem(bpf_map__fd(walker->object->maps.rings), &ring->cpu, &fd, BPF_ANY))
        return error_system(errno, "cannot let BPF write to the buffer of CPU %d", ring->cpu);
    return NULL;
}

struct error *walker_connect(struct walker *walker, const struct ring_sampler *sampler)
{
    const struct perf_event_attr *first = &walker->setup.specs->items[0].attr;
    walker->message_attr = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW,
        .sample_id_all = true,
        .use_clockid = first->use_clockid,
        .clockid = first->clockid,
    };
    const struct event_set *events = &sampler->events;
    vector_for_each (ring, &sampler->rings.list)
        TRY(open_way_into(walker, ring, events->descriptors.items[ring->watched].fd));
    uint64_t lowest = UINT64_MAX, highest = 0;
    vector_for_each (descriptor, &events->descriptors) {
        lowest = MIN(lowest, descriptor->id);
        highest = MAX(highest, descriptor->id);
    }
    walker->object->bss->first_event_id = lowest;
    walker->object->bss->last_event_id = highest;
    return attach_tracepoints(walker, events);
}

void walker_enable(struct walker *walker, bool enabled)
{
    __atomic_store_n(&walker->object->bss->is_enabled, enabled, __ATOMIC_SEQ_CST);
}

const struct perf_event_attr *walker_message_attr(const struct walker *walker)
{
    return &walker->message_attr;
}

const struct event_set *walker_message_events(const struct walker *walker)
{
    return &walker->messages;
}

struct cpu_counts *walker_counts(const struct walker *walker)
{
    return walker->counts;
}

struct error *walker_map_rules(const struct walker *walker, struct rule_bucket **rules)
{
    return map_array(walker->object->maps.rules, RULE_TABLE_SIZE, (void **)rules);
}

bool walker_walk_heap(struct walker *walker, const struct heap_process *process)
{
    __atomic_store_n(&walker->object->bss->has_heap_plans, true, __ATOMIC_SEQ_CST);
    return heap_plans_add(bpf_map__fd(walker->object->maps.heap_plans), process);
}

void walker_forget_code(struct walker *walker)
{
    const size_t size = DESCRIBED_SLOTS * sizeof(uint64_t);
    void *slots = NULL;
    if (error_discard(map_array(walker->object->maps.described, size, &slots)))
        return;
    memset(slots, 0, size);
    munmap(slots, size);
}

uint64_t walker_skipped_events(const struct walker *walker)
{
    const struct walker_bpf *object = walker->object;
    return bpf_loader_skipped_runs(object->progs.on_tracepoint) +
           bpf_loader_skipped_runs(object->progs.on_call_entry) +
           bpf_loader_skipped_runs(object->progs.on_call_exit) +
           bpf_loader_skipped_runs(object->progs.on_probe);
}
