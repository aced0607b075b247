/* Stretches of time, for each of some threads. A zeroed one is empty. */
#pragma once

#include "base/table.h"
#include "base/vector.h"

struct times_of_thread {
    uint64_t key; /* the tid */
    interval_list times;
};

struct thread_times {
    TABLE(struct times_of_thread) threads;
};

/* In any order. They may overlap. */
void thread_times_add(struct thread_times *times, int32_t tid, struct interval time);
/* After the last addition. From then on it is safe across threads. */
void thread_times_settle(struct thread_times *times);
/* Those of the thread's stretches that meet `time`, in order. Borrowed. */
interval_list thread_times_within(const struct thread_times *times, int32_t tid,
                                  struct interval time);
void thread_times_deinit(struct thread_times *times);

/* Sorts them, and joins those that overlap or touch. */
void interval_list_join(interval_list *list);
