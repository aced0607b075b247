/* Turns the walker's word of a wake-up that another task or an interrupt made into the sample that
 * the target's own event would have taken. A zeroed one has no events. One thread. */
#pragma once

#include "capture/walks/walker.h"
#include "event/sample.h"

struct seen_wake {
    int32_t woken, waker;
    bool is_fresh;
};

struct wake_event {
    const struct event_desc *event;     /* NULL if it is not recorded */
    const struct perf_event_attr *attr; /* of its samples once they are joined */
    const struct trace_format *format;
    const struct trace_field *woken, *waker;
    VECTOR(struct seen_wake) seen; /* by CPU: the event's own latest sample */
};

struct foreign_wakeups {
    struct trace_formats *formats;
    struct wake_event events[WAKE_KINDS];
};

/* `events` has one for each spec, and outlives it. */
MUST_CHECK struct error *foreign_wakeups_init(struct foreign_wakeups *wakeups,
                                              const event_spec_list *specs,
                                              const struct event_table *events);
/* Older kernels do show a task's events its wake-ups, and then the message repeats a sample. */
void foreign_wakeups_note_sample(struct foreign_wakeups *wakeups, enum wake_kind kind,
                                 const struct sample *sample);
/* Appends the sample for a message, unless there has been one. */
void foreign_wakeups_take(struct foreign_wakeups *wakeups, const struct sample *carrier,
                          struct output *records);
void foreign_wakeups_deinit(struct foreign_wakeups *wakeups);

/* A recording has no names for strangers, so such a sample has its waker's after the tracepoint's
 * fields, which makes it longer than any of the kernel's. */
#define FOREIGN_FIELDS_SIZE 60
#define FOREIGN_NAME_SIZE 16

/* NULL for a sample of the kernel's. */
static inline const char *foreign_waker_name(struct bytes raw)
{
    return raw.size == FOREIGN_FIELDS_SIZE + FOREIGN_NAME_SIZE
               ? (const char *)raw.data + FOREIGN_FIELDS_SIZE
               : NULL;
}
