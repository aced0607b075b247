#include "capture/events/event_open.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/parse.h"
#include "host/capabilities.h"

/* perf 6.1 refuses a recording with larger attributes. */
#define LARGEST_ATTR 128
#define LARGEST_READ 16384
/* The kernel's timer never fires sooner, yet its samples state the period that was asked for. */
#define SHORTEST_CLOCK_PERIOD 10000

int64_t perf_event_setting(const char *name, int64_t fallback)
{
    return file_read_number(fallback, "/proc/sys/kernel/perf_event_%s", name);
}

int event_open(const struct perf_event_attr *attr, const struct event_place *place)
{
    /* A copy, because the kernel writes its own size into one that it finds too large. */
    struct perf_event_attr sized = *attr;
    sized.size = MIN(sizeof sized, LARGEST_ATTR);
    /* A member runs when its leader does. Disabled, it would escape the check that a group fits. */
    if (place->group_fd >= 0)
        sized.disabled = sized.enable_on_exec = false;
    bool in_cgroup = place->cgroup_fd >= 0;
    long fd = syscall(SYS_perf_event_open, &sized, in_cgroup ? place->cgroup_fd : place->thread,
                      place->cpu, place->group_fd,
                      PERF_FLAG_FD_CLOEXEC | (in_cgroup ? PERF_FLAG_PID_CGROUP : 0));
    return fd < 0 ? -errno : (int)fd;
}

ssize_t event_read(int fd, const struct event_spec *spec, void *values, size_t size,
                   struct warnings *warnings)
{
    ssize_t count = read(fd, values, size);
    if (!count)
        warnings_add(warnings, "not_counted",
                     "%s is pinned and lost its counter, so its count is missing or too low; pin "
                     "fewer events",
                     spec->name);
    return count;
}

bool event_read_sampled(int fd, const struct event_spec *spec, struct sampled_reading *reading,
                        struct warnings *warnings)
{
    /* A value, the two times, an id and the losses. A group has its size where the value is, and
     * the value after the times. */
    uint64_t values[LARGEST_READ / 8];
    size_t lost = spec->attr.read_format & PERF_FORMAT_GROUP ? 5 : 4;
    if (event_read(fd, spec, values, sizeof values, warnings) < (ssize_t)(8 * lost))
        return false;
    *reading =
        (struct sampled_reading){.enabled_ns = values[1],
                                 .running_ns = values[2],
                                 .lost = spec->attr.read_format & FORMAT_LOST ? values[lost] : 0};
    return true;
}

static bool is_denial(int cause)
{
    return cause == EACCES || cause == EPERM;
}

static bool is_rejection(int cause)
{
    return cause == EINVAL || cause == EOPNOTSUPP || cause == E2BIG;
}

bool event_is_unsupported(int cause)
{
    return is_rejection(cause) || cause == ENOENT || cause == ENXIO || cause == ENODEV;
}

/* 0, or the errno with which the kernel refuses cycles with this upper half of `config`. */
static int try_core_type(uint64_t upper_half, int cpu)
{
    const struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE,
                                           .config = upper_half | PERF_COUNT_HW_CPU_CYCLES,
                                           .disabled = true,
                                           .exclude_kernel = true,
                                           .exclude_hv = true};
    AUTO_CLOSE int fd = event_open(&cycles, &(struct event_place){0, cpu, -1, -1});
    return fd < 0 ? -fd : 0;
}

void event_settle_core_type(struct event_spec *spec)
{
    struct perf_event_attr *attr = &spec->attr;
    uint64_t upper_half = attr->config & ~(uint64_t)UINT32_MAX;
    if ((attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE) || !upper_half ||
        !spec->cpus.count)
        return;
    int cpu = spec->cpus.items[0];
    if (event_is_unsupported(try_core_type(upper_half, cpu)) && !try_core_type(0, cpu)) {
        attr->config -= upper_half;
        spec->needs_cpu = true;
    }
}

static void drop_kernel_frames(struct event_spec *spec)
{
    if (spec->attr.exclude_kernel && spec->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
        spec->attr.exclude_callchain_kernel = true;
}

static void drop_kernel(struct event_spec *spec)
{
    if (!spec->privilege_chosen)
        spec->attr.exclude_kernel = spec->attr.exclude_hv = true;
    drop_kernel_frames(spec);
}

static void lower_precision(struct event_spec *spec)
{
    spec->attr.precise_ip -= spec->attr.precise_ip > 0;
}

static void drop_lost_count(struct event_spec *spec)
{
    spec->attr.read_format &= ~(uint64_t)FORMAT_LOST;
}

static void drop_branch_index(struct event_spec *spec)
{
    spec->attr.branch_sample_type &= ~(uint64_t)BRANCH_HW_INDEX;
}

static void use_plain_weight(struct event_spec *spec)
{
    if (spec->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
        spec->attr.sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
}

static void drop_sample_cgroup(struct event_spec *spec)
{
    spec->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_CGROUP;
}

static void drop_inherited_reads(struct event_spec *spec)
{
    if (spec->attr.sample_type & PERF_SAMPLE_READ)
        spec->attr.inherit = false;
}

static void drop_clock(struct event_spec *spec)
{
    spec->attr.use_clockid = false;
    spec->attr.clockid = 0;
}

#define DEFINE_DROP(bit)                                                                           \
    static void drop_##bit(struct event_spec *spec)                                                \
    {                                                                                              \
        spec->attr.bit = false;                                                                    \
    }
DEFINE_DROP(build_id)
DEFINE_DROP(text_poke)
DEFINE_DROP(cgroup)
DEFINE_DROP(bpf_event)
DEFINE_DROP(ksymbol)
DEFINE_DROP(namespaces)
DEFINE_DROP(context_switch)
DEFINE_DROP(comm_exec)
DEFINE_DROP(mmap2)
DEFINE_DROP(exclude_guest)

static void use_clock(struct event_spec *spec)
{
    if (!event_is(&spec->attr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) ||
        !(spec->falls_back_to_clock || spec->attr.sample_period))
        return;
    spec->attr.type = PERF_TYPE_SOFTWARE;
    spec->attr.config = PERF_COUNT_SW_CPU_CLOCK;
    spec->attr.precise_ip = 0;
}

#define NO_CGROUPS "cannot tell the cgroup of a sample; record one at a time with -G"

/* What can be given up, in the order it is tried. Each changes only the attributes. */
static const struct fallback {
    bool (*answers)(int cause);
    void (*apply)(struct event_spec *spec);
    const char *loss; /* NULL if no result is the poorer for it, or it is told otherwise */
} fallbacks[] = {
    {is_denial, drop_kernel},
    {is_rejection, drop_inherited_reads,
     "cannot read counters in the samples of new threads and children, so they are not observed"},
    {is_rejection, drop_lost_count},
    {is_rejection, use_plain_weight},
    {is_rejection, drop_build_id},
    {is_rejection, drop_text_poke},
    {is_rejection, drop_branch_index},
    {is_rejection, drop_sample_cgroup, NO_CGROUPS},
    {is_rejection, drop_cgroup, NO_CGROUPS},
    {is_rejection, drop_bpf_event},
    {is_rejection, drop_ksymbol},
    {is_rejection, drop_namespaces, "does not report namespaces"},
    {is_rejection, drop_context_switch, "does not report context switches"},
    {is_rejection, drop_clock, "cannot use the chosen clock for this event, so it uses its own"},
    {is_rejection, drop_comm_exec},
    {is_rejection, drop_mmap2},
    {is_rejection, drop_exclude_guest},
    /* Last, because AMD's IBS is precise only without exclude_guest. It says ENOENT to events other
     * than cycles. */
    {event_is_unsupported, lower_precision},
    {event_is_unsupported, lower_precision},
    {event_is_unsupported, lower_precision},
    {event_is_unsupported, use_clock},
};

/* A set of fallbacks has a bit for each row. */
static struct perf_event_attr relaxed(const struct event_spec *spec, uint32_t applied)
{
    struct event_spec copy = *spec;
    for (size_t i = 0; i < ARRAY_SIZE(fallbacks); i++) {
        if (applied >> i & 1)
            fallbacks[i].apply(&copy);
    }
    if (event_is_clock(&copy.attr) && !copy.attr.freq && copy.attr.sample_period)
        copy.attr.sample_period = MAX(copy.attr.sample_period, SHORTEST_CLOCK_PERIOD);
    return copy.attr;
}

static int open_relaxed(const struct event_spec *spec, uint32_t applied,
                        const struct event_place *place)
{
    struct perf_event_attr attr = relaxed(spec, applied);
    return event_open(&attr, place);
}

/* The bit of the first fallback that answers the errno and changes something, or 0. */
static uint32_t next_fallback(const struct event_spec *spec, uint32_t applied, int cause)
{
    struct perf_event_attr now = relaxed(spec, applied);
    for (size_t i = 0; i < ARRAY_SIZE(fallbacks); i++) {
        struct perf_event_attr next = relaxed(spec, applied | 1U << i);
        if (fallbacks[i].answers(cause) && memcmp(&now, &next, sizeof now) != 0)
            return 1U << i;
    }
    return 0;
}

/* EINVAL does not say which attribute was at fault, so take back each that was innocent. */
static uint32_t take_back_needless(const struct event_spec *spec, uint32_t applied,
                                   uint32_t doubtful, const struct event_place *place)
{
    for (size_t i = 0; i < ARRAY_SIZE(fallbacks); i++) {
        if (!(doubtful >> i & 1))
            continue;
        AUTO_CLOSE int fd = open_relaxed(spec, applied & ~(1U << i), place);
        if (fd >= 0)
            applied &= ~(1U << i);
    }
    return applied;
}

static void rename_spec(struct event_spec *spec, char *name)
{
    free(spec->name);
    spec->name = name;
}

/* The name with the modifier u, in the form that could be typed again. */
static char *user_only_name(const struct event_spec *spec)
{
    if (spec->attr.type == PERF_TYPE_TRACEPOINT || spec->attr.type == PERF_TYPE_BREAKPOINT)
        return xasprintf("%s:u", spec->name);
    return xasprintf("%s%su", spec->name, strpbrk(spec->name, ":/") ? "" : ":");
}

/* It keeps its core type, by which a reader joins it to the clock of the other CPUs. */
static char *clock_name(const struct event_spec *spec, const char *modifier)
{
    return spec->cpus.count ? xasprintf("%s/cpu-clock/%s", spec->pmu, modifier)
                            : xasprintf("cpu-clock%s%s", *modifier ? ":" : "", modifier);
}

/* What the event is called in a warning, if it happens only in the kernel; else NULL. */
static const char *kernel_only_subject(const struct event_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;
    if (event_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
        event_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS) ||
        event_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES))
        return "context switches and migrations";
    bool in_kernel =
        spec->tracepoint && !spec->probe && !after_prefix(spec->tracepoint, "syscalls:");
    return in_kernel ? "the kernel's tracepoints" : NULL;
}

static void adopt(struct event_spec *spec, uint32_t applied, struct warnings *warnings)
{
    struct perf_event_attr wanted = spec->attr;
    spec->attr = relaxed(spec, applied);
    spec->attr.size = MIN(sizeof spec->attr, LARGEST_ATTR);
    for (size_t i = 0; i < ARRAY_SIZE(fallbacks); i++) {
        if (applied >> i & 1 && fallbacks[i].loss)
            warnings_add(warnings, "old_kernel", "this kernel %s", fallbacks[i].loss);
    }
    if (spec->attr.sample_period != wanted.sample_period)
        warnings_add(warnings, "frequency",
                     "sampling every %d ns instead of %" PRIu64
                     ", because the kernel's clock events allow no less",
                     SHORTEST_CLOCK_PERIOD, (uint64_t)wanted.sample_period);
    if (spec->attr.type != wanted.type) {
        if (!spec->falls_back_to_clock)
            warnings_add(warnings, "fallback",
                         "this machine cannot sample %s, so cpu-clock is used", spec->name);
        rename_spec(spec, clock_name(spec, wanted.exclude_kernel ? "u"
                                           : wanted.exclude_user ? "k"
                                                                 : ""));
    } else if (spec->attr.precise_ip < wanted.precise_ip && !spec->most_precise) {
        warnings_add(warnings, "fallback", "%s has precision %u here, not %u", spec->name,
                     (unsigned)spec->attr.precise_ip, (unsigned)wanted.precise_ip);
    }
    if (spec->attr.exclude_kernel == wanted.exclude_kernel)
        return;
    const char *subject = kernel_only_subject(spec);
    if (subject)
        warnings_add(warnings, "user_only",
                     "%s show as none, because this user may not observe the kernel; "
                     "'sudo sysctl kernel.perf_event_paranoid=1' allows it",
                     subject);
    rename_spec(spec, user_only_name(spec));
}

int event_open_with_fallbacks(struct event_spec *spec, const struct event_place *place,
                              struct warnings *warnings)
{
    if (spec->most_precise && spec->attr.sample_period && spec->attr.type != PERF_TYPE_SOFTWARE)
        spec->attr.precise_ip = 3;
    drop_kernel_frames(spec);
    uint32_t applied = 0, doubtful = 0, latest = 0;
    int fd, denial = 0;
    while ((fd = open_relaxed(spec, applied, place)) < 0) {
        denial = is_denial(-fd) ? fd : denial;
        doubtful |= latest;
        uint32_t next = next_fallback(spec, applied, -fd);
        /* A PMU that cannot leave the kernel out is there, but closed to this user. */
        if (!next)
            return denial && fd == -EINVAL && spec->pmu ? denial : fd;
        applied |= next;
        latest = is_rejection(-fd) ? next : 0;
    }
    if (doubtful) {
        /* Closed first, because it would take a counter from its own group. */
        close(fd);
        applied = take_back_needless(spec, applied, doubtful, place);
        fd = open_relaxed(spec, applied, place);
    }
    if (fd >= 0)
        adopt(spec, applied, warnings);
    return fd;
}

/* The highest perf_event_paranoid that allows it. */
static int paranoia_allowing(const struct event_spec *spec, const struct event_place *place)
{
    if (spec->attr.type == PERF_TYPE_TRACEPOINT && spec->attr.sample_type & PERF_SAMPLE_RAW)
        return -1;
    if (place->thread < 0)
        return 0;
    bool cannot_exclude = spec->pmu && spec->attr.type >= PERF_TYPE_MAX && !spec->cpus.count;
    return cannot_exclude || (spec->privilege_chosen && !spec->attr.exclude_kernel) ? 1 : 2;
}

/* Debian and Ubuntu add levels above 2, which only CAP_SYS_ADMIN passes. Other kernels take such a
 * level for 2. */
static bool paranoia_bars_all(void)
{
    const struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE, .disabled = true, .exclude_kernel = true, .exclude_hv = true};
    if (perf_event_setting("paranoid", 2) <= 2 || capability_is_global(CAP_SYS_ADMIN))
        return false;
    AUTO_CLOSE int fd = event_open(&clock, &EVENT_PLACE_SELF);
    return fd == -EACCES;
}

static struct error *advise_denial(struct error *error, const struct event_spec *spec,
                                   const struct event_place *place)
{
    int64_t paranoia = perf_event_setting("paranoid", 2);
    bool is_privileged = may_monitor_performance(), bars_all = paranoia_bars_all();
    int allowing = is_privileged ? 2 : paranoia_allowing(spec, place);
    /* Root in a container gets EPERM from seccomp, whatever the setting. */
    if (bars_all ||
        (!is_privileged && paranoia > allowing && (geteuid() || error->number == EACCES)))
        return error_advise(error,
                            "kernel.perf_event_paranoid is %" PRId64
                            ", %sso run this with %s, or allow it with "
                            "'sudo sysctl kernel.perf_event_paranoid=%d'",
                            paranoia, is_privileged ? "at which CAP_PERFMON is not enough, " : "",
                            geteuid()  ? "sudo"
                            : bars_all ? "CAP_SYS_ADMIN"
                                       : "CAP_PERFMON",
                            allowing);
    if (geteuid() && !is_privileged && place->thread > 0 && error->number == EACCES)
        return error_advise(error, "thread %d is not this user's to observe, so run this with sudo",
                            place->thread);
    if (spec->tracepoint && error->number == EPERM)
        return error_advise(error, "the kernel keeps this tracepoint from perf events");
    return error_advise(error, "a container or a security policy forbids it; 'stint doctor' says "
                               "what to allow");
}

static const char *advice_for(const struct event_spec *spec, const struct event_place *place,
                              int cause)
{
    bool breakpoint = spec->attr.type == PERF_TYPE_BREAKPOINT;
    if (cause == ENOSYS)
        return "this kernel or container has no perf events; 'stint doctor' says more";
    if (cause == EBUSY)
        return "another program holds the counters, so end it first";
    if (cause == ENOSPC && breakpoint)
        return "the CPU has no debug register left, so use fewer breakpoints";
    if (!event_is_unsupported(cause))
        return "'stint doctor' says what works here";
    if (breakpoint)
        return "align the address to the length, and on x86 use w or rw instead of r";
    if (spec->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
        return spec->call_graph.mode == CALL_GRAPH_LBR
                   ? "it needs a CPU that records branches, so use --call-graph fp or dwarf"
                   : "-b and -j need a CPU that records such branches, which few virtual machines "
                     "offer";
    if (cause == EINVAL && place->group_fd >= 0)
        return "its group may not fit the counters, so split the group or add the modifier W";
    if (cause != ENOENT && spec->attr.sample_period)
        return "it may be one that cannot be sampled, so try it with 'stint stat'";
    return "this machine does not have it; 'stint list' names those it has";
}

struct error *event_explain_refusal(const struct event_spec *spec, const struct event_place *place,
                                    int cause)
{
    struct error *error = cause == ENOENT
                              ? error_create("cannot open the event %s", spec->name)
                              : error_system(cause, "cannot open the event %s", spec->name);
    error->number = cause;
    return is_denial(cause) ? advise_denial(error, spec, place)
                            : error_advise(error, "%s", advice_for(spec, place, cause));
}
