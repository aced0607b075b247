/* perf's event syntax, turned into what perf_event_open needs to select each event. How it is
 * sampled or counted is left to the caller. PMUs come from /sys, or from SYSFS_PATH if set. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vector.h"
#include "event/event_desc.h"

enum call_graph_mode {
    CALL_GRAPH_UNSET,
    CALL_GRAPH_NO,
    CALL_GRAPH_FP,
    CALL_GRAPH_DWARF,
    CALL_GRAPH_LBR,
    CALL_GRAPH_AUTO,
};

enum walk_place {
    WALK_BY_COPY,       /* the sample carries a copy of the stack */
    WALK_BEFORE_SAMPLE, /* BPF walks it */
    WALK_AFTER_SAMPLE,
};

struct call_graph_spec {
    enum call_graph_mode mode;
    uint32_t stack_size, max_stack; /* 0 when not given */
    enum walk_place walk;           /* of CALL_GRAPH_AUTO; the sampler chooses */
};

/* The value of --call-graph: fp[,DEPTH], dwarf[,SIZE], auto[,SIZE], lbr or no. */
MUST_CHECK struct error *call_graph_parse(const char *text, struct call_graph_spec *call_graph);

/* Figures that stat measures itself, without the kernel's events. */
enum tool_event {
    TOOL_NONE,
    TOOL_DURATION,
    TOOL_USER_TIME,
    TOOL_SYSTEM_TIME,
};

/* Owns its strings; one that does not apply is NULL. */
struct event_spec {
    char *name; /* as perf shows it */
    /* type, configs, breakpoint fields and modifiers. `size` is set when it is opened. */
    struct perf_event_attr attr;
    char *tracepoint; /* "system:name" */
    /* "uprobe:PATH:SYMBOL", "sdt_PROVIDER:NAME" and the like. Opening it makes the probe, and
     * fills in `tracepoint`, attr.config and the next two. */
    char *probe;
    char *probed_file;
    char *probe_filter; /* which of its hits count; it applies beside `filter` */
    char *filter;
    char *pmu;
    int_list cpus; /* the only CPUs that have it (a hybrid core type, an uncore PMU); or empty */
    bool uncore;   /* it counts for a part of the machine, never for a task */
    bool is_unconfined; /* it is opened on every CPU and in no cgroup, whatever -C and -G say */
    enum tool_event tool;
    /* Which event of the command line it came from, from 1. A glob, a hybrid CPU or an uncore
     * PMU with several units makes many of one. */
    size_t ordinal;

    size_t leader; /* the index of its group's leader; its own when it stands alone */
    char *group_name;

    struct call_graph_spec call_graph;
    uint64_t period, frequency; /* from terms; 0 when not given */
    bool most_precise;          /* :P */
    bool sample_read;           /* :S */
    bool weak_group;            /* :W */
    bool privilege_chosen;      /* :u, :k or :h was given, so it never falls back to user only */
    bool falls_back_to_clock;   /* the default event: cpu-clock if the machine has no cycles */

    bool is_timed; /* with its neighbour it times spans, so their cost is to be measured */
    struct event_cost cost;

    char *unit;       /* for counting */
    double scale;     /* 0 means 1 */
    bool is_level;    /* its value is a present state, such as bytes in a cache, and not a sum */
    bool per_package; /* every CPU of a package reads the same counter */

    /* Set when it is opened. */
    char *cgroup;
    bool unsupported;
    bool needs_cpu; /* only the CPU on which it is opened selects its core type */
};

typedef VECTOR(struct event_spec) event_spec_list;

/* The first of the events that were typed as one with this one. */
static inline size_t event_specs_first_alike(const event_spec_list *specs, size_t event)
{
    size_t first = 0;
    while (specs->items[first].ordinal != specs->items[event].ordinal)
        first++;
    return first;
}

/* Appends the events of one -e value. */
MUST_CHECK struct error *event_specs_parse(const char *text, event_spec_list *specs);
/* Appends one probe, whose text may hold any character and so has no terms. */
void event_specs_add_probe(event_spec_list *specs, const char *text);
/* Appends the default sampling event: cycles on every core type, else cpu-clock. */
MUST_CHECK struct error *event_specs_add_default(event_spec_list *specs);
/* --filter: applies to the events from index `first` on, which must be able to take one. */
MUST_CHECK struct error *event_specs_set_filter(event_spec_list *specs, size_t first,
                                                const char *filter);
/* --all-user and --all-kernel, for the events that do not say where they count. */
MUST_CHECK struct error *event_specs_confine(event_spec_list *specs, bool to_user, bool to_kernel);
/* Opening events edits them, so each further run needs its own. */
event_spec_list event_specs_copy(const event_spec_list *specs);
void event_spec_deinit(struct event_spec *spec);
void event_specs_deinit(event_spec_list *specs);

/* The generic event that an attribute selects, without the core type of a hybrid CPU. */
static inline bool event_is(const struct perf_event_attr *attr, uint32_t type, uint32_t config)
{
    return attr->type == type && (uint32_t)attr->config == config;
}

/* Whether it takes one of a PMU's few counters. */
static inline bool event_uses_counter(const struct perf_event_attr *attr)
{
    return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
           attr->type != PERF_TYPE_BREAKPOINT;
}

static inline bool event_is_clock(const struct perf_event_attr *attr)
{
    return event_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) ||
           event_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
}
