/* Erases a program's data from its samples. Newer kernels copy the buffer of write and of a few
 * other calls into their tracepoints, in the same way as the paths, which stay. */
#pragma once

#include "event/event_desc.h"

/* A zeroed one erases nothing. */
struct payload_filter {
    VECTOR(uint64_t) fields; /* by event, a bit for each field of its format that holds data */
};

void payload_filter_init(struct payload_filter *filter, const struct event_table *events);
void payload_filter_deinit(struct payload_filter *filter);

static inline bool payload_filter_applies(const struct payload_filter *filter,
                                          const struct event_desc *event)
{
    return event->index < filter->fields.count && filter->fields.items[event->index];
}

/* Makes those fields empty in a sample to which the filter applies. Its size stays the same. */
void payload_erase(const struct payload_filter *filter, const struct event_desc *event,
                   uint8_t *record);
