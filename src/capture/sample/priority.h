/* The priority of the thread that drains the rings. A burst fills a ring in a millisecond, less
 * than a busy CPU's time slice. That thread only copies what the kernel has written and then
 * sleeps, so it cannot starve anything. A zeroed one changes nothing. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct priority {
    bool is_wanted;
    int usual_niceness;
};

/* A policy that the user chose for stint is left as it is. */
struct priority priority_for(bool is_bursty);
/* Of the calling thread. */
void priority_raise(struct priority priority);
void priority_lower(struct priority priority);
/* From the calling thread to another, which would else need a turn on a CPU to raise its own. */
void priority_hand_over(struct priority priority, pthread_t thread);
