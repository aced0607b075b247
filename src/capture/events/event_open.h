/* perf_event_open for one event in one place, and what to do when the kernel refuses. */
#pragma once

#include <sys/types.h>

#include "base/warnings.h"
#include "event/record.h"
#include "spec/event_spec.h"

struct event_place {
    pid_t thread;  /* 0 for the caller, -1 for any */
    int cpu;       /* -1 for any */
    int cgroup_fd; /* -1 for any */
    int group_fd;  /* -1 for a leader */
};

#define EVENT_PLACE_SELF ((struct event_place){0, -1, -1, -1})

/* The descriptor, or a negative errno. */
int event_open(const struct perf_event_attr *attr, const struct event_place *place);
/* Before Linux 6.6, Arm's PMUs refuse an event that names its core type. There, this takes the type
 * out of the attributes and leaves the choice to the CPU on which the event is opened. */
void event_settle_core_type(struct event_spec *spec);
/* Like event_open, but gives up as little as will make the kernel accept the event. After a success
 * the spec says what was opened, and the warnings say what that loses. */
int event_open_with_fallbacks(struct event_spec *spec, const struct event_place *place,
                              struct warnings *warnings);
/* Reads a descriptor. A pinned event that lost the hardware gives 0 bytes, and a warning. */
ssize_t event_read(int fd, const struct event_spec *spec, void *values, size_t size,
                   struct warnings *warnings);

/* What an event that samples is opened to tell. A kernel before 6.0 does not count losses. */
#define SAMPLED_READ_FORMAT                                                                        \
    (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID | FORMAT_LOST)

struct sampled_reading {
    uint64_t enabled_ns, running_ns, lost;
};

/* event_read for that format. A group that is read as one gives its leader's figures. */
bool event_read_sampled(int fd, const struct event_spec *spec, struct sampled_reading *reading,
                        struct warnings *warnings);

/* Whether the errno means that this machine does not have the event. */
bool event_is_unsupported(int cause);
/* Why the kernel refused, with the one thing to change. */
MUST_CHECK struct error *event_explain_refusal(const struct event_spec *spec,
                                               const struct event_place *place, int cause);

/* The value of /proc/sys/kernel/perf_event_NAME, or `fallback`. */
int64_t perf_event_setting(const char *name, int64_t fallback);
