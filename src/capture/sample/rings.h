/* The kernel's ring buffers: one for each CPU, shared by all the events there. One thread. */
#pragma once

#include <poll.h>

#include "capture/events/event_set.h"
#include "event/side_record.h"

struct ring {
    struct perf_event_mmap_page *page;
    size_t size;   /* of its data */
    bool is_minor; /* its CPU takes no samples */
    int cpu;
    size_t watched;                /* the descriptor that is polled for it */
    uint64_t head, tail, released; /* during a drain */
    uint64_t next_time;
};

struct rings {
    VECTOR(struct ring) list;
    size_t page_size;
    size_t size; /* of those that take samples */
    const struct event_set *events;
    VECTOR(struct pollfd) polls;
    bool were_full;  /* some ring once had no room for a large record */
    uint8_t *joined; /* a record that wraps round the end */
};

/* The rings of the `sampled` CPUs get `size`, or less if the kernel will not lock that much. */
MUST_CHECK struct error *rings_map(struct rings *rings, const struct event_set *events,
                                   const int_list *sampled, size_t size);
/* Waits until a ring is half full, `other_fd` is readable, or the time is up. */
void rings_wait(struct rings *rings, int other_fd, uint64_t timeout_ns);
/* Hands on what each ring holds now. A record is valid only during its call. */
void rings_drain(struct rings *rings, void (*take)(void *context, struct record record),
                 void *context);
/* The same in time order across the rings, and only up to `until`. With that read from the clock
 * just before, no record comes after one that it caused. */
void rings_drain_in_order(struct rings *rings, const struct event_table *events, uint64_t until,
                          void (*take)(void *context, struct record record, int cpu),
                          void *context);
void rings_deinit(struct rings *rings);
