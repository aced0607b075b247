/* perf_event_open for one event in one place, and what to do when the kernel refuses. */
#pragma once

#include <sys/types.h>

#include "base/warnings.h"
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
/* The same, but gives up as little as will make the kernel accept the event. After a success the
 * spec says what was opened, and the warnings say what that loses. */
int event_open_with_fallbacks(struct event_spec *spec, const struct event_place *place,
                              struct warnings *warnings);
/* Reads a descriptor. A pinned event that lost the hardware gives 0 bytes, and a warning. */
ssize_t event_read(int fd, const struct event_spec *spec, void *values, size_t size,
                   struct warnings *warnings);
/* Whether the errno means that this machine does not have the event. */
bool event_is_unsupported(int cause);
/* Why the kernel refused, with the one thing to change. */
MUST_CHECK struct error *event_explain_refusal(const struct event_spec *spec,
                                               const struct event_place *place, int cause);

/* The value of /proc/sys/kernel/perf_event_NAME, or `fallback`. */
int64_t perf_event_setting(const char *name, int64_t fallback);
