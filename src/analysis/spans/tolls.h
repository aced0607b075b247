/* Takes the cost of observing off the time of spans. Each event delays its thread, so a span has
 * the cost of its begin and of every event inside it. One thread at a time. */
#pragma once

#include "analysis/spans/timed_mark.h"

struct context_toll {
    uint64_t key; /* a context */
    struct toll toll;
    uint64_t preempted_at; /* or 0 */
    int32_t pid;
};

/* A zeroed one is ready. */
struct tolls {
    TABLE(struct context_toll) contexts;
    u64_table brevity; /* by name: by how many its spans within the cost outnumber the others */
    bool has_goroutines;
};

struct net_time {
    uint64_t duration;
    bool is_within_cost; /* what is left cannot be told from the cost, so `duration` is 1 */
};

void tolls_deinit(struct tolls *tolls);
/* Fills in the mark's `before`, and then adds what it stands for. Marks come in time order. */
void tolls_add(struct tolls *tolls, struct timed_mark *mark);
bool tolls_thread_lives(const struct tolls *tolls, int32_t tid);
struct net_time tolls_net_time(struct tolls *tolls, const struct timed_mark *begin,
                               const struct timed_mark *end);
