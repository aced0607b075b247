#include "capture/sample/sampling.h"

#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/parse.h"
#include "capture/events/event_open.h"
#include "event/record.h"
#include "host/capabilities.h"
#include "host/threads.h"
#include "unwind/unwind.h"

/* Programs repeat at round periods, and a round rate would meet them at the same few points each
 * time. These two spread evenly over the usual periods, from 50 us to 20 ms, within 0.1 s. */
#define DEFAULT_FREQUENCY 3970
#define SAMPLES_PER_THOUSAND 967
#define WAKER_TRACEPOINT "sched:sched_waking"
#define DWARF_STACK_SIZE 8192
/* x86 has several latencies for a sample. */
#define SAMPLE_WEIGHTS (ARCH_NATIVE == ARCH_X86_64 ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT)

/* The kernel copies only as much of a stack as exists, but reserves the whole size in the ring for
 * every sample. A burst of 500 samples fits in the large ring. */
#define AUTO_STACK_SIZE 61440
#define MODEST_AUTO_STACK_SIZE 36864
#define RING_FOR_TRACEPOINTS ((size_t)8 << 20)
#define RING_FOR_STACKS ((size_t)32 << 20)
#define ALL_RINGS ((size_t)512 << 20)
/* With a ring this small, samples with stack copies come at a lower rate unless one was asked for.
 */
#define TIGHT_RING ((size_t)1 << 20)
#define TIGHT_FREQUENCY SAMPLES_PER_THOUSAND

static const struct {
    const char *name;
    int clock;
} clocks[] = {
    {"monotonic", CLOCK_MONOTONIC},
    {"mono", CLOCK_MONOTONIC},
    {"monotonic_raw", CLOCK_MONOTONIC_RAW},
    {"raw", CLOCK_MONOTONIC_RAW},
    {"realtime", CLOCK_REALTIME},
    {"real", CLOCK_REALTIME},
    {"boottime", CLOCK_BOOTTIME},
    {"boot", CLOCK_BOOTTIME},
    {"tai", CLOCK_TAI},
};

static struct error *choose_clock(const char *typed, int *clock)
{
    *clock = CLOCK_MONOTONIC;
    if (!typed)
        return NULL;
    const char *name = strncasecmp(typed, "CLOCK_", 6) ? typed : typed + 6;
    uint64_t number;
    bool is_number = parse_unsigned(name, &number);
    for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
        *clock = clocks[i].clock;
        if (is_number ? number == (uint64_t)*clock : !strcasecmp(name, clocks[i].name))
            return NULL;
    }
    return error_usage(
        "unknown clock '%s'; use monotonic, monotonic_raw, realtime, boottime or tai", typed);
}

static bool copies_stack(const struct event_spec *spec)
{
    return spec->call_graph.mode == CALL_GRAPH_DWARF || spec->call_graph.mode == CALL_GRAPH_AUTO;
}

static bool is_tracepoint(const struct event_spec *spec)
{
    return spec->attr.type == PERF_TYPE_TRACEPOINT || spec->probe;
}

static struct error *add_event(event_spec_list *specs, const char *text, size_t *index)
{
    *index = specs->count;
    return event_specs_parse(text, specs);
}

static void rename_event(struct event_spec *spec, const char *name)
{
    free(spec->name);
    spec->name = xstrdup(name);
}

/* Whether an event that the user asked for serves. */
static bool records_wakers(const event_spec_list *specs, const struct sampling_options *options)
{
    vector_for_each (spec, specs) {
        if (!strcmp(spec->name, WAKER_TRACEPOINT) && !spec->filter && !options->period &&
            !options->frequency && options->call_graph.mode == CALL_GRAPH_AUTO)
            return true;
    }
    return false;
}

static struct error *add_off_cpu_events(struct sampling_plan *plan, event_spec_list *specs,
                                        const struct sampling_options *options,
                                        struct warnings *warnings)
{
    if (options->wall && options->off_cpu)
        return error_usage("--wall already has the time off the CPU; leave out --off-cpu");
    if (options->wall)
        TRY(add_event(specs, "cpu-clock/name=" WALL_EVENT_NAME "/", &plan->off_cpu_event));
    else if (!specs->count)
        TRY(event_specs_add_default(specs));

    /* A switch happens in the kernel. Without privilege only its record can be had, with no stack.
     */
    struct perf_event_attr trial = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES, .disabled = true};
    int fd = event_open(&trial, &EVENT_PLACE_SELF);
    if (fd >= 0)
        close(fd);
    else
        warnings_add(warnings, "off_cpu_stacks",
                     "time off the CPU is counted for each thread, but its stacks need privilege; "
                     "run as root, or set kernel.perf_event_paranoid to 1");
    TRY(add_event(specs, fd >= 0 ? "context-switches/period=1/" : "cpu-migrations/period=1/u",
                  &plan->switch_event));
    rename_event(&specs->items[plan->switch_event], OFF_CPU_EVENT_NAME);
    plan->off_cpu_event = options->wall ? plan->off_cpu_event : plan->switch_event;
    if (fd >= 0 && error_discard(add_event(specs, "sched:sched_wakeup/period=1,call-graph=no/",
                                           &plan->wakeup_event))) {
        plan->wakeup_event = NO_EVENT;
        warnings_add(warnings, "off_cpu_wakeups",
                     "the wait for a CPU after a wake-up counts as [off-cpu], because the "
                     "sched_wakeup tracepoint cannot be read; run as root to tell them apart");
    }
    if (plan->wakeup_event != NO_EVENT && !records_wakers(specs, options))
        TRY(add_event(specs, WAKER_TRACEPOINT "/period=1/", &plan->waker_event));
    if (plan->wakeup_event != NO_EVENT && threads_in_pid_namespace())
        TRY(add_event(specs, "sched:sched_switch/period=1,call-graph=no/", &plan->id_event));
    return NULL;
}

/* Tasks and mappings must be followed on every CPU, and from the very start. A task may also run a
 * new program outside the chosen CPUs or cgroups, and then enter them. */
static struct error *add_trackers(struct sampling_plan *plan, event_spec_list *specs,
                                  const struct sampling_options *options,
                                  const struct target *target)
{
    if (specs->items[0].cpus.count || options->may_pause || specs->items[0].sample_read)
        TRY(add_event(specs, "dummy:u", &plan->tracker));
    plan->name_event = plan->tracker;
    if (target->cpus.count >= target->online.count && !target->options->cgroups)
        return NULL;
    TRY(add_event(specs, "dummy:u", &plan->name_event));
    specs->items[plan->name_event].is_unconfined = true;
    return NULL;
}

static void settle_call_graph(const struct sampling_plan *plan, event_spec_list *specs,
                              size_t event, struct call_graph_spec global)
{
    struct event_spec *spec = &specs->items[event];
    struct call_graph_spec *own = &spec->call_graph;
    bool is_off_cpu =
        event == plan->switch_event || event == plan->off_cpu_event || event == plan->waker_event;
    if (own->mode == CALL_GRAPH_UNSET) {
        /* As in perf, a term that sizes a stack asks for one. */
        bool implied = own->stack_size || own->max_stack || is_off_cpu;
        own->mode = global.mode ? global.mode : implied ? CALL_GRAPH_AUTO : CALL_GRAPH_NO;
    }
    own->stack_size = own->stack_size ? own->stack_size : global.stack_size;
    own->max_stack = own->max_stack ? own->max_stack : global.max_stack;
    if (is_off_cpu && own->mode != CALL_GRAPH_FP && own->mode != CALL_GRAPH_NO)
        own->mode = CALL_GRAPH_AUTO;
    /* Its kernel frames tell a timer from the task that it interrupted. */
    if (event == plan->waker_event && own->mode == CALL_GRAPH_NO)
        own->mode = CALL_GRAPH_FP;
    if (own->mode == CALL_GRAPH_AUTO && !unwind_needed_registers(ARCH_NATIVE))
        own->mode = CALL_GRAPH_FP;
    bool read_by_leader = spec->leader != event && specs->items[spec->leader].sample_read;
    if (event_is(&spec->attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY) || read_by_leader)
        own->mode = CALL_GRAPH_NO;
    /* A precise address is from an earlier moment than the stack, and may be in another function.
     */
    if (spec->falls_back_to_clock && own->mode != CALL_GRAPH_NO)
        spec->most_precise = false;
}

/* Each ring has one more page than this, for its head and tail. */
static size_t largest_ring_allowed(size_t cpus)
{
    struct rlimit limit;
    if (capability_is_global(CAP_IPC_LOCK) || perf_event_setting("paranoid", 2) < 0 ||
        getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    size_t each = (size_t)perf_event_setting("mlock_kb", 516) * 1024 + limit.rlim_cur / cpus;
    return each - MIN(each, (size_t)getpagesize());
}

static size_t size_rings(const event_spec_list *specs, const struct sampling_options *options,
                         size_t cpus, struct warnings *warnings)
{
    size_t wanted = RING_FOR_SAMPLES, page = (size_t)getpagesize();
    vector_for_each (spec, specs) {
        if (copies_stack(spec) || is_tracepoint(spec))
            wanted = MAX(wanted, copies_stack(spec) ? RING_FOR_STACKS : RING_FOR_TRACEPOINTS);
    }
    size_t share = MIN(ALL_RINGS, (size_t)sysconf(_SC_PHYS_PAGES) * page / 16) / cpus;
    size_t most = MIN(largest_ring_allowed(cpus),
                      options->ring_bytes ? SIZE_MAX : MAX(share, RING_FOR_SAMPLES));
    wanted = options->ring_bytes ? options->ring_bytes : wanted;
    size_t size = page;
    while (size < wanted && size * 2 <= most)
        size *= 2;
    if (size < options->ring_bytes)
        warnings_add(warnings, "buffers",
                     "the buffers are %zu KB for each CPU, less than -m asks, because of the limit "
                     "on locked memory; raise it with 'ulimit -l'",
                     size >> 10);
    return size;
}

static void set_call_graph(struct event_spec *spec, bool may_copy, size_t ring_bytes,
                           struct warnings *warnings)
{
    struct perf_event_attr *attr = &spec->attr;
    struct call_graph_spec graph = spec->call_graph;
    if (graph.mode == CALL_GRAPH_NO)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    /* Stated, so that a reader knows at what depth a chain was cut. */
    attr->sample_max_stack = (uint16_t)MIN(perf_event_setting("max_stack", 0), UINT16_MAX);
    if (graph.max_stack && graph.mode != CALL_GRAPH_AUTO)
        attr->sample_max_stack = (uint16_t)graph.max_stack;
    if (graph.mode == CALL_GRAPH_LBR) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS |
                                   BRANCH_HW_INDEX;
    }
    if (!copies_stack(spec))
        return;
    if (graph.walk != WALK_BY_COPY || !may_copy) {
        attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        attr->sample_regs_user = attr->sample_stack_user = 0;
        attr->exclude_callchain_user = true;
        return;
    }
    bool is_auto = graph.mode == CALL_GRAPH_AUTO;
    size_t usual = !is_auto                             ? DWARF_STACK_SIZE
                   : ring_bytes >= RING_FOR_TRACEPOINTS ? AUTO_STACK_SIZE
                                                        : MODEST_AUTO_STACK_SIZE;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user =
        is_auto ? unwind_needed_registers(ARCH_NATIVE) : unwind_all_registers(ARCH_NATIVE);
    attr->sample_stack_user =
        graph.stack_size ? graph.stack_size : (uint32_t)MIN(usual, ring_bytes / 2);
    if (!graph.stack_size && attr->sample_stack_user < usual)
        warnings_add(warnings, "buffers",
                     "buffers of %zu KB hold stack copies of only %zu KB, so deeper stacks are "
                     "truncated; raise -m, or the limit on locked memory with 'ulimit -l'",
                     ring_bytes >> 10, ring_bytes >> 11);
    /* With auto, the kernel's user chain stands in when unwinding falls behind. */
    attr->exclude_callchain_user = !is_auto;
}

/* The kernel's limit is a round number too. */
static uint64_t default_frequency(const struct event_spec *spec, size_t ring_bytes)
{
    int64_t wanted =
        copies_stack(spec) && ring_bytes < TIGHT_RING ? TIGHT_FREQUENCY : DEFAULT_FREQUENCY;
    int64_t limit = perf_event_setting("max_sample_rate", wanted);
    return (uint64_t)(limit >= wanted ? wanted : MAX(limit * SAMPLES_PER_THOUSAND / 1000, 1));
}

static void set_rate(struct event_spec *spec, const struct sampling_options *options,
                     size_t ring_bytes)
{
    struct perf_event_attr *attr = &spec->attr;
    bool counts_each =
        is_tracepoint(spec) || event_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    bool has_own = spec->period || spec->frequency;
    uint64_t period = has_own ? spec->period : options->period;
    uint64_t frequency = has_own ? spec->frequency : options->frequency;
    if (!period && !frequency && counts_each)
        period = 1;
    if (!period && !frequency)
        frequency = default_frequency(spec, ring_bytes);
    attr->freq = !period;
    attr->sample_period = period ? period : frequency;
    /* With this field the kernel samples every software event, whatever the period. */
    if (period <= 1 || event_is_clock(attr) || event_uses_counter(attr))
        attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static void set_attributes(const struct sampling_plan *plan, event_spec_list *specs, size_t event,
                           const struct sampling_options *options, const struct target *target)
{
    struct event_spec *spec = &specs->items[event];
    struct perf_event_attr *attr = &spec->attr;
    const struct event_spec *leader = &specs->items[spec->leader];
    bool traces = is_tracepoint(spec) || options->sample_raw;
    bool has_wakers = event == plan->off_cpu_event && plan->wakeup_event != NO_EVENT;
    attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                        (specs->count > 1 ? PERF_SAMPLE_IDENTIFIER : 0) |
                        (traces || has_wakers ? PERF_SAMPLE_RAW : 0) |
                        (options->sample_address ? PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC : 0) |
                        (options->sample_weight ? SAMPLE_WEIGHTS : 0) |
                        (options->cgroups ? PERF_SAMPLE_CGROUP : 0);
    if (traces || options->sample_cpu || target->system_wide || target->options->cpus.count)
        attr->sample_type |= PERF_SAMPLE_CPU;
    if (options->branches && event_uses_counter(attr) && !is_tracepoint(spec)) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = options->branches;
    }
    attr->inherit_stat = options->thread_counts && sampling_saves(plan, event);
    attr->read_format = SAMPLED_READ_FORMAT;
    attr->sample_id_all = attr->use_clockid = true;
    attr->clockid = plan->clock;
    attr->inherit = !options->no_inherit && !target->system_wide;
    attr->disabled = spec == leader;
    attr->enable_on_exec = spec == leader && target->is_workload &&
                           (!plan->starts_paused || sampling_runs_in_pause(plan, event));
    if (leader->sample_read) {
        bool grouped =
            spec != leader || (event + 1 < specs->count && specs->items[event + 1].leader == event);
        attr->sample_type |= PERF_SAMPLE_READ;
        attr->read_format |= grouped ? PERF_FORMAT_GROUP : 0;
    }
    if (event == plan->name_event) {
        attr->mmap = attr->mmap2 = attr->build_id = attr->comm = attr->comm_exec = attr->task =
            true;
        attr->ksymbol = true;
        attr->cgroup = options->cgroups;
        attr->mmap_data = options->sample_address;
    }
    attr->context_switch =
        event == plan->tracker && (options->switch_events || plan->switch_event != NO_EVENT);
}

static struct error *check_event(const struct event_spec *spec, size_t ring_bytes)
{
    if (spec->call_graph.mode == CALL_GRAPH_LBR &&
        (is_tracepoint(spec) || spec->attr.type == PERF_TYPE_SOFTWARE))
        return error_create("%s cannot take LBR call chains, which need a hardware event; use -g",
                            spec->name);
    if (spec->attr.sample_stack_user >= ring_bytes)
        return error_usage("a stack copy of %u bytes does not fit in buffers of %zu; raise -m, or "
                           "the limit on locked memory with 'ulimit -l'",
                           spec->attr.sample_stack_user, ring_bytes);
    return NULL;
}

static struct error *check_branches(const event_spec_list *specs)
{
    bool has_branches = false;
    vector_for_each (spec, specs) {
        if (spec->call_graph.mode == CALL_GRAPH_LBR)
            return error_usage(
                "--call-graph lbr takes the branch recorder that -b and -j need; use -g");
        has_branches |= spec->attr.sample_type & PERF_SAMPLE_BRANCH_STACK;
    }
    return has_branches ? NULL
                        : error_create("-b and -j need a hardware event, and %s is not one; 'stint "
                                       "list' names those that this machine has",
                                       specs->items[0].name);
}

struct error *sampling_prepare(struct sampling_plan *plan, event_spec_list *specs,
                               const struct sampling_options *options, const struct target *target,
                               struct warnings *warnings)
{
    *plan = (struct sampling_plan){.switch_event = NO_EVENT,
                                   .wakeup_event = NO_EVENT,
                                   .waker_event = NO_EVENT,
                                   .id_event = NO_EVENT,
                                   .off_cpu_event = NO_EVENT,
                                   .starts_paused = options->starts_paused,
                                   .has_command_lines =
                                       (options->wall || options->off_cpu) && !target->system_wide};
    if (options->period && options->frequency)
        return error_usage("-c and -F both set the rate; give one of them");
    TRY(choose_clock(options->clock, &plan->clock));
    if (options->wall || options->off_cpu)
        TRY(add_off_cpu_events(plan, specs, options, warnings));
    if (!specs->count)
        TRY(event_specs_add_default(specs));
    TRY(add_trackers(plan, specs, options, target));

    for (size_t event = 0; event < specs->count; event++)
        settle_call_graph(plan, specs, event, options->call_graph);
    plan->ring_bytes = size_rings(specs, options, MAX(target->cpus.count, 1), warnings);
    for (size_t event = 0; event < specs->count; event++) {
        set_attributes(plan, specs, event, options, target);
        plan->is_bursty |=
            is_tracepoint(&specs->items[event]) || copies_stack(&specs->items[event]);
    }
    if (options->branches)
        TRY(check_branches(specs));
    return sampling_fit(plan, specs, options, warnings);
}

struct error *sampling_fit(const struct sampling_plan *plan, event_spec_list *specs,
                           const struct sampling_options *options, struct warnings *warnings)
{
    vector_for_each (spec, specs) {
        const struct event_spec *leader = &specs->items[spec->leader];
        set_rate(spec, options, plan->ring_bytes);
        /* A second copy for each switch would lose waits for the sake of their wakers. */
        set_call_graph(spec, (size_t)(spec - specs->items) != plan->waker_event, plan->ring_bytes,
                       warnings);
        if (leader->sample_read && spec != leader)
            spec->attr.freq = spec->attr.sample_period = 0;
        TRY(check_event(spec, plan->ring_bytes));
    }
    return NULL;
}

bool sampling_needs_more_than(const event_spec_list *specs, size_t ring_bytes)
{
    vector_for_each (spec, specs) {
        if (copies_stack(spec) && ring_bytes < TIGHT_RING)
            return true;
    }
    return false;
}

bool sampling_runs_in_pause(const struct sampling_plan *plan, size_t event)
{
    return event == plan->tracker || event == plan->name_event || event == plan->switch_event ||
           !sampling_saves(plan, event);
}

bool sampling_saves(const struct sampling_plan *plan, size_t event)
{
    return event == plan->off_cpu_event ||
           (event != plan->switch_event && event != plan->wakeup_event &&
            event != plan->waker_event && event != plan->id_event);
}

bool sampling_rewrites(const struct sampling_plan *plan, const event_spec_list *specs, size_t event)
{
    return specs->items[event].call_graph.mode == CALL_GRAPH_AUTO || event == plan->off_cpu_event ||
           event == plan->switch_event;
}

struct perf_event_attr sampling_saved_attr(const struct perf_event_attr *attr)
{
    struct perf_event_attr saved = *attr;
    saved.sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    saved.sample_regs_user = saved.sample_stack_user = saved.sample_max_stack = 0;
    saved.exclude_callchain_user = false;
    return saved;
}
