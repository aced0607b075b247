/* The perf_event_open descriptors of some events on a target, for counting or for sampling. */
#pragma once

#include "base/warnings.h"
#include "capture/target/target.h"
#include "spec/event_spec.h"

struct event_descriptor {
    int fd;
    size_t event; /* its index among the specs */
    int cpu;      /* -1 for any */
    pid_t thread; /* -1 for any */
    uint64_t id;  /* the kernel's, as samples carry it */
};

struct event_set_options {
    bool per_cpu;          /* a descriptor for each CPU, which inherited rings need */
    bool skip_unsupported; /* an event that the machine lacks gets no descriptors, and no error */
    /* Called for each descriptor before any task can have inherited it. May be NULL. */
    struct error *(*on_open)(void *context, const struct event_descriptor *descriptor);
    void *context;
};

struct event_set {
    VECTOR(struct event_descriptor) descriptors; /* by event, then CPU, then thread */
    bool user_only; /* the kernel was left out, for want of privilege */
    struct temporary_probes *probes;
    int_list anchors;          /* see probe_anchors.h */
    struct warnings omissions; /* what the probes miss, for a recording to keep */
};

/* Opens each event with the attributes that the caller has completed, in its groups and cgroups and
 * with its filter. Where the kernel refuses, it falls back and edits the spec to say what was
 * really opened: less precise, user only (the name gains :u), cpu-clock, or without an attribute
 * that an old kernel lacks. A thread that exits meanwhile is skipped. It raises the soft limit on
 * open files. An error names the one thing to change. Threads that began meanwhile join
 * `target`. Call event_set_deinit even after an error. */
MUST_CHECK struct error *event_set_open(struct event_set *set, event_spec_list *specs,
                                        struct target *target,
                                        const struct event_set_options *options,
                                        struct warnings *warnings);
MUST_CHECK struct error *event_set_enable(struct event_set *set);
void event_set_disable(struct event_set *set);
/* Closes the descriptors and removes the probes. */
void event_set_deinit(struct event_set *set);
