/* Names the code that the kernel generated before a capture began, such as BPF programs. Listing it
 * is slow, so that is done on a thread, and only once a sample has passed through kernel code that
 * no record describes. A zeroed one is ready. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/output.h"
#include "event/side_record.h"
#include "image/kernel/generated.h"

struct kernel_names {
    interval_list described; /* the kernel itself, then its modules */
    uint64_t samples;
    bool is_needed, has_thread;
    pthread_t thread;
    atomic_bool is_listed;
    generated_function_list functions;
};

/* For an MMAP record of the kernel or a module. */
void kernel_names_note_mapping(struct kernel_names *names, const struct mmap_record *mmap);
/* For a sample that was taken in the kernel. */
void kernel_names_note_sample(struct kernel_names *names, const struct event_desc *event,
                              struct record record);
/* Adds a KSYMBOL record for each function once they are listed, which the last call waits for. */
void kernel_names_copy(struct kernel_names *names, const struct perf_event_attr *attr,
                       struct output *output, bool is_last);
void kernel_names_deinit(struct kernel_names *names);
