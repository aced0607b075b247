/* The kernel says nothing of a thread that was asleep before a capture began. This makes up what it
 * would have given had the thread fallen asleep at that moment: the sample of its call's entry, and
 * the sample and the record of its switch. The samples have MISC_FOUND, and a period of 0.
 *
 * A zeroed one is empty. Call the functions in this order. One thread at a time. */
#pragma once

#include "capture/inspect/thread_view.h"
#include "capture/sample/sampling.h"
#include "event/event_desc.h"

/* All of it is borrowed. */
struct found_setup {
    const struct target *target;
    const struct sampling_options *options;
    const struct sampling_plan *plan;
    const event_spec_list *specs;
    const struct event_table *events; /* in the order of the specs */
    struct runtime_set *runtimes;
    struct walk_exchange *exchange;
    bool is_saved;
};

struct found_threads {
    struct found_setup setup;
    struct thread_views views;
    char *kallsyms;
    size_t kallsyms_size;
    uint64_t time;
};

/* Just before the events start. */
void found_threads_look(struct found_threads *found, struct found_setup setup);
/* Just after. It drops the threads that have run meanwhile, whose own events tell of them. */
void found_threads_confirm(struct found_threads *found, uint64_t time);
/* Appends the records, and leaves it empty. */
void found_threads_encode(struct found_threads *found, struct output *records);
void found_threads_deinit(struct found_threads *found);
