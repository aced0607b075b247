#include "capture/events/event_set.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/parallel.h"
#include "capture/events/event_open.h"
#include "capture/events/probe_anchors.h"
#include "host/threads.h"
#include "probe/probe_event.h"
#include "probe/temporary.h"
#include "tracepoint/tracefs.h"

/* Descriptors that the command needs for other things. */
#define SPARE_FILES 16
#define MOST_ATTEMPTS 4
#define MOST_GROUP_ATTEMPTS 50
#define ATTACH_PATIENCE_NS (250 * NS_PER_MS)

struct opening {
    struct event_set *set;
    event_spec_list *specs;
    struct target *target;
    const struct event_set_options *options;
    struct warnings *warnings;
    bool *proven;        /* for each event: the kernel has accepted it, so it no longer changes */
    int_list cgroup_fds; /* for each event */
    struct error *last_denial;
};

static void opening_deinit(struct opening *opening)
{
    free(opening->proven);
    vector_for_each (fd, &opening->cgroup_fds)
        closep(fd);
    vector_deinit(&opening->cgroup_fds);
    error_destroy(opening->last_denial);
}

static void close_from(struct event_set *set, size_t first)
{
    /* Members go before their leaders, or each would be scheduled once more on its own. */
    while (set->descriptors.count > first)
        close(set->descriptors.items[--set->descriptors.count].fd);
}

static void obey_limits(struct perf_event_attr *attr, struct warnings *warnings)
{
    int64_t rate = attr->freq ? perf_event_setting("max_sample_rate", 0) : 0;
    if (rate > 0 && attr->sample_freq > (uint64_t)rate) {
        warnings_add(warnings, "frequency",
                     "sampling at %" PRId64 " Hz instead of %" PRIu64
                     ", because kernel.perf_event_max_sample_rate allows no more",
                     rate, (uint64_t)attr->sample_freq);
        attr->sample_freq = (uint64_t)rate;
    }
    int64_t depth = attr->sample_max_stack ? perf_event_setting("max_stack", 0) : 0;
    if (depth > 0 && attr->sample_max_stack > depth) {
        warnings_add(warnings, "max_stack",
                     "stacks end at %" PRId64 " frames instead of %u, because "
                     "kernel.perf_event_max_stack allows no more",
                     depth, attr->sample_max_stack);
        attr->sample_max_stack = (uint16_t)depth;
    }
}

/* Only samples can be paired, so a count needs no more than the probe itself. */
static bool is_paired(const event_spec_list *specs, const struct event_spec *spec)
{
    vector_for_each (other, specs) {
        if (other->probe && (probe_events_pair_up(spec->probe, other->probe) ||
                             probe_events_pair_up(other->probe, spec->probe)))
            return spec->attr.sample_type & PERF_SAMPLE_RAW;
    }
    return false;
}

static struct error *make_probe(struct opening *opening, struct event_spec *spec)
{
    const struct target *target = opening->target;
    struct probe_request request = {
        .text = spec->probe,
        .is_paired = is_paired(opening->specs, spec),
        .subject = {target_first_task(target->options), target->command},
        .warnings = &opening->set->omissions};
    CLEANUP(made_probe_deinit) struct made_probe made = {0};
    TRY(temporary_probes_add(&opening->set->probes, &request, &made));
    made_probe_deinit(
        &(struct made_probe){spec->tracepoint, spec->probe_filter, spec->probed_file});
    spec->tracepoint = TAKE(made.tracepoint);
    spec->probe_filter = TAKE(made.filter);
    spec->probed_file = TAKE(made.path);
    uint64_t id;
    TRY(tracefs_id(spec->tracepoint, &id));
    spec->attr.config = id;
    return NULL;
}

static struct error *prepare_spec(struct opening *opening, struct event_spec *spec)
{
    if (spec->tool && !opening->options->skip_unsupported)
        return error_usage("%s can only be counted; use it with 'stint stat'", spec->name);
    if (spec->probe)
        TRY(make_probe(opening, spec));
    obey_limits(&spec->attr, opening->warnings);
    event_settle_core_type(spec);
    /* No exec will start an event that belongs to no task. */
    if (spec->uncore && spec->attr.enable_on_exec)
        spec->attr.disabled = spec->attr.enable_on_exec = false;
    return NULL;
}

/* One name is for all events. Of several, each is for one event, and an empty one means none. */
static struct error *open_cgroups(struct opening *opening)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    const char *typed = opening->target->options->cgroups;
    AUTO_FREE char *copy = typed ? xstrdup(typed) : NULL;
    for (char *rest = copy; rest;)
        string_list_add(&names, strsep(&rest, ","));
    size_t events = 1;
    vector_for_each (spec, opening->specs) {
        if (spec->is_unconfined) {
            vector_push(&opening->cgroup_fds, -1);
            continue;
        }
        size_t index = names.count == 1 ? 0 : spec->ordinal - 1;
        int fd = -1;
        if (index < names.count && *names.items[index] && !spec->uncore && !spec->tool) {
            TRY(target_open_cgroup(names.items[index], &fd));
            free(spec->cgroup);
            spec->cgroup = xstrdup(names.items[index]);
        }
        vector_push(&opening->cgroup_fds, fd);
        events = MAX(events, spec->ordinal);
    }
    if (names.count <= events)
        return NULL;
    return error_usage("-G names %zu cgroups for %zu events; repeat an event for each cgroup",
                       names.count, events);
}

static bool opens_each_cpu(const struct opening *opening)
{
    return opening->options->per_cpu || opening->target->system_wide ||
           opening->target->options->cpus.count;
}

static size_t files_needed(const struct opening *opening)
{
    size_t cpus = opens_each_cpu(opening) ? opening->target->cpus.count : 1, needed = SPARE_FILES;
    vector_for_each (spec, opening->specs) {
        size_t its_cpus = spec->is_unconfined ? opening->target->online.count
                          : spec->needs_cpu   ? spec->cpus.count
                          : spec->cpus.count  ? MIN(spec->cpus.count, cpus)
                                              : cpus;
        needed +=
            spec->uncore ? spec->cpus.count : its_cpus * MAX(opening->target->threads.count, 1);
        needed += spec->cgroup != NULL;
    }
    return needed;
}

static uint64_t raise_file_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) ? limit.rlim_cur : raised.rlim_cur;
}

static struct error *too_few_files(size_t needed)
{
    return error_create("these events need about %zu open files, and the limit is %" PRIu64
                        "; raise it with 'ulimit -n %zu'",
                        needed, raise_file_limit(), needed);
}

static struct error *keep_descriptor(struct opening *opening, size_t event, int fd,
                                     const struct event_place *place)
{
    const struct event_spec *spec = &opening->specs->items[event];
    vector_push(&opening->set->descriptors,
                (struct event_descriptor){fd, event, place->cpu, place->thread});
    if (ioctl(fd, PERF_EVENT_IOC_ID, &vector_last(&opening->set->descriptors)->id))
        return error_system(errno, "cannot identify the event %s", spec->name);
    if (opening->options->on_open)
        TRY(opening->options->on_open(opening->options->context,
                                      vector_last(&opening->set->descriptors)));
    AUTO_FREE char *both = spec->filter && spec->probe_filter
                               ? xasprintf("(%s) && (%s)", spec->filter, spec->probe_filter)
                               : NULL;
    const char *filter = both ?: spec->filter ?: spec->probe_filter;
    if (!filter || !ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter))
        return NULL;
    return error_usage("the kernel refuses the filter '%s' for %s; 'stint list -v %s' names its "
                       "fields",
                       filter, spec->name, spec->tracepoint ? spec->tracepoint : spec->name);
}

static int open_event(struct opening *opening, size_t event, const struct event_place *place)
{
    struct event_spec *spec = &opening->specs->items[event];
    if (opening->proven[event])
        return event_open(&spec->attr, place);
    bool had_kernel = !spec->attr.exclude_kernel;
    int fd = event_open_with_fallbacks(spec, place, opening->warnings);
    opening->proven[event] = fd >= 0;
    opening->set->user_only |= had_kernel && spec->attr.exclude_kernel;
    return fd;
}

static size_t group_end(const event_spec_list *specs, size_t leader)
{
    size_t end = leader + 1;
    while (end < specs->count && specs->items[end].leader == leader)
        end++;
    return end;
}

enum outcome {
    OUTCOME_DONE,
    OUTCOME_GONE,    /* the thread or the CPU is no longer there */
    OUTCOME_REGROUP, /* a weak group was broken up */
};

static bool place_is_gone(const struct event_place *place, int cause)
{
    if (cause == ENODEV && place->cpu >= 0)
        return !file_read_number(1, "/sys/devices/system/cpu/cpu%d/online", place->cpu);
    return cause == ESRCH ||
           (cause != EMFILE && place->thread > 0 && thread_has_ended(place->thread, false));
}

/* The kernel gives the same errno for such a cgroup as for an event that it lacks. */
static bool cgroup_lacks_events(const struct event_place *place)
{
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .disabled = true};
    AUTO_CLOSE int fd = place->cgroup_fd < 0 ? -1 : event_open(&clock, place);
    return fd == -ENOENT;
}

static struct error *handle_refusal(struct opening *opening, size_t event,
                                    const struct event_place *place, int cause,
                                    enum outcome *outcome)
{
    struct event_spec *spec = &opening->specs->items[event];
    if (cause == EMFILE)
        return too_few_files(MAX(files_needed(opening), raise_file_limit()) + SPARE_FILES);
    if (cause == ENOENT && cgroup_lacks_events(place))
        return error_create(
            "the cgroup %s takes no perf events yet; turn on any controller, as with "
            "'echo +pids >/sys/fs/cgroup/cgroup.subtree_control'",
            spec->cgroup);
    if (place_is_gone(place, cause)) {
        *outcome = OUTCOME_GONE;
    } else if (cause == EACCES && opening->target->options->user) {
        /* Not every process of a user is open to that user. */
        error_destroy(opening->last_denial);
        opening->last_denial = event_explain_refusal(spec, place, cause);
        *outcome = OUTCOME_GONE;
    } else if (spec->weak_group && place->group_fd >= 0 && cause == EINVAL) {
        for (size_t i = spec->leader, end = group_end(opening->specs, i); i < end; i++)
            opening->specs->items[i].leader = i;
        *outcome = OUTCOME_REGROUP;
    } else if (opening->options->skip_unsupported && !opening->proven[event] &&
               event_is_unsupported(cause) && !(cause == EINVAL && place->group_fd >= 0)) {
        spec->unsupported = true;
    } else {
        return event_explain_refusal(spec, place, cause);
    }
    return NULL;
}

/* In one place a group is opened whole or not at all. */
static struct error *open_group_at(struct opening *opening, size_t leader, pid_t thread, int cpu,
                                   enum outcome *outcome)
{
    struct event_place place = {thread, cpu, .group_fd = -1};
    size_t before = opening->set->descriptors.count;
    *outcome = OUTCOME_DONE;
    unsigned attempts = 0;
    for (size_t next = leader, end = group_end(opening->specs, leader); next < end && !*outcome;) {
        size_t i = next++;
        if (opening->specs->items[i].unsupported || opening->specs->items[i].tool)
            continue;
        place.cgroup_fd = opening->cgroup_fds.items[i];
        int fd = open_event(opening, i, &place);
        /* If the thread forks after its leader is opened, the kernel may swap its events with the
         * child's copies, and then refuses a member. Opening the group again mends that. */
        if (fd == -EINVAL && place.group_fd >= 0 && thread > 0 &&
            ++attempts < MOST_GROUP_ATTEMPTS) {
            close_from(opening->set, before);
            place.group_fd = -1;
            next = leader;
            continue;
        }
        TRY(fd < 0 ? handle_refusal(opening, i, &place, -fd, outcome)
                   : keep_descriptor(opening, i, fd, &place));
        if (place.group_fd < 0 && fd >= 0)
            place.group_fd = fd;
    }
    if (*outcome)
        close_from(opening->set, before);
    return NULL;
}

/* The member that confines its group to some CPUs, or else the leader. */
static const struct event_spec *narrowest_member(const event_spec_list *specs, size_t leader)
{
    for (size_t i = leader, end = group_end(specs, leader); i < end; i++) {
        if (specs->items[i].cpus.count)
            return &specs->items[i];
    }
    return &specs->items[leader];
}

static bool group_needs_cpu(const event_spec_list *specs, size_t leader)
{
    for (size_t i = leader, end = group_end(specs, leader); i < end; i++) {
        if (specs->items[i].needs_cpu)
            return true;
    }
    return false;
}

static struct error *open_group(struct opening *opening, size_t leader, pid_t thread)
{
    const struct event_spec *narrowest = narrowest_member(opening->specs, leader);
    if ((thread < 0) != (narrowest->uncore || opening->target->system_wide))
        return NULL;
    int any = -1;
    const int_list *cpus =
        narrowest->is_unconfined ? &opening->target->online
        : thread < 0 || opens_each_cpu(opening) || group_needs_cpu(opening->specs, leader)
            ? &opening->target->cpus
            : &(int_list){&any, 1};
    vector_for_each (cpu, cpus) {
        if (*cpu >= 0 && narrowest->cpus.count && !int_list_contains(&narrowest->cpus, *cpu))
            continue;
        enum outcome outcome;
        TRY(open_group_at(opening, leader, thread, *cpu, &outcome));
        if (outcome == OUTCOME_REGROUP)
            TRY(open_group_at(opening, leader, thread, *cpu, &outcome));
    }
    return NULL;
}

/* With a thread of -1, opens the events that belong to no task. */
static struct error *open_thread(struct opening *opening, pid_t thread)
{
    for (size_t i = 0; i < opening->specs->count; i = group_end(opening->specs, i))
        TRY(open_group(opening, i, thread));
    return NULL;
}

/* The threads that the target has now, and lacked when it was listed. */
static target_thread_list list_newcomers(const struct target *target)
{
    target_thread_list now = {0};
    target_list_threads(target, &now);
    size_t known = 0, kept = 0;
    vector_for_each (thread, &now) {
        while (known < target->threads.count && target->threads.items[known].tid < thread->tid)
            known++;
        if (known == target->threads.count || target->threads.items[known].tid != thread->tid)
            now.items[kept++] = *thread;
    }
    now.count = kept;
    return now;
}

static struct error *open_threads(struct opening *opening, const target_thread_list *threads)
{
    if (files_needed(opening) > raise_file_limit())
        return too_few_files(files_needed(opening));
    vector_for_each (thread, threads)
        TRY(open_thread(opening, thread->tid));
    return NULL;
}

/* A thread that begins while we attach has inherited the events if its creator had them by then,
 * and nothing says whether it did. Attaching to it could count it twice, so start again, which
 * takes back whatever was inherited. */
static struct error *attach(struct opening *opening)
{
    struct target *target = opening->target;
    bool inherited = false;
    vector_for_each (spec, opening->specs)
        inherited |= spec->attr.inherit;
    size_t before = opening->set->descriptors.count;
    uint64_t start = monotonic_ns();
    TRY(open_threads(opening, &target->threads));
    for (int attempt = 1; !target->is_workload; attempt++) {
        AUTO_VECTOR target_thread_list newcomers = list_newcomers(target);
        if (!newcomers.count)
            break;
        vector_for_each (thread, &newcomers)
            vector_push(&target->threads, *thread);
        target_threads_sort(&target->threads);
        if (!inherited)
            return open_threads(opening, &newcomers);
        if (attempt == MOST_ATTEMPTS || monotonic_ns() - start > ATTACH_PATIENCE_NS) {
            warnings_add(opening->warnings, "attach",
                         "%zu thread%s began while stint attached; one whose creator was not "
                         "attached yet is not observed",
                         newcomers.count, newcomers.count == 1 ? "" : "s");
            break;
        }
        close_from(opening->set, before);
        target->threads.count = 0;
        target_list_threads(target, &target->threads);
        TRY(open_threads(opening, &target->threads));
    }
    return NULL;
}

static struct error *check_coverage(struct opening *opening)
{
    bool observes = false;
    vector_for_each (descriptor, &opening->set->descriptors)
        observes |= !opening->specs->items[descriptor->event].is_unconfined;
    if (observes) {
        if (opening->last_denial)
            warnings_add(opening->warnings, "attach",
                         "some processes of the user are closed to stint, and are not observed");
        return NULL;
    }
    if (opening->last_denial)
        return TAKE(opening->last_denial);
    vector_for_each (spec, opening->specs) {
        if (spec->unsupported || spec->tool)
            continue;
        return spec->cpus.count && opening->target->options->cpus.count
                   ? error_usage("the chosen CPUs do not have the event %s", spec->name)
                   : error_create("the target exited before stint could attach to it");
    }
    return NULL;
}

static int compare_descriptors(const void *left, const void *right)
{
    const struct event_descriptor *a = left, *b = right;
    if (a->event != b->event)
        return COMPARE(a->event, b->event);
    return a->cpu != b->cpu ? COMPARE(a->cpu, b->cpu) : COMPARE(a->thread, b->thread);
}

struct error *event_set_open(struct event_set *set, event_spec_list *specs, struct target *target,
                             const struct event_set_options *options, struct warnings *warnings)
{
    *set = (struct event_set){0};
    CLEANUP(opening_deinit)
    struct opening opening = {set,     specs,    target,
                              options, warnings, .proven = xcalloc(specs->count + 1, sizeof(bool))};
    raise_file_limit();
    vector_for_each (spec, specs)
        TRY(prepare_spec(&opening, spec));
    TRY(open_cgroups(&opening));
    TRY(open_thread(&opening, -1));
    if (!target->system_wide) {
        TRY(attach(&opening));
        probe_anchors_open(specs, target, &set->anchors, &set->omissions);
    }
    vector_for_each (omission, &set->omissions.list)
        warnings_add(warnings, omission->code, "%s", omission->message);
    vector_sort(&set->descriptors, compare_descriptors);
    return check_coverage(&opening);
}

struct error *event_set_enable(struct event_set *set)
{
    /* Leaders come last, so that a group starts as one. */
    for (size_t i = set->descriptors.count; i--;) {
        if (ioctl(set->descriptors.items[i].fd, PERF_EVENT_IOC_ENABLE, 0))
            return error_system(errno, "cannot start the events");
    }
    return NULL;
}

void event_set_disable(struct event_set *set)
{
    vector_for_each (descriptor, &set->descriptors)
        ioctl(descriptor->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void event_set_deinit(struct event_set *set)
{
    close_from(set, 0);
    vector_deinit(&set->descriptors);
    vector_for_each (fd, &set->anchors)
        close(*fd);
    vector_deinit(&set->anchors);
    warnings_deinit(&set->omissions);
    set->omissions = (struct warnings){0};
    temporary_probes_destroy(TAKE(set->probes));
}
