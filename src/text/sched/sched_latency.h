/* The table of `sched latency`: each command's time on a CPU, and its waits for one. */
#pragma once

#include "analysis/sched/task_history.h"

enum latency_key {
    LATENCY_AVERAGE,
    LATENCY_LONGEST,
    LATENCY_COUNT,
    LATENCY_RUNTIME,
    LATENCY_TID,
    LATENCY_KEY_COUNT,
};

/* As --sort takes them. */
extern const char *const latency_key_names[LATENCY_KEY_COUNT];

struct latency_style {
    int_list keys; /* of enum latency_key; ties go by all of them, in their own order */
    bool by_thread;
};

void sched_latency_print(struct output *output, const struct task_history *history,
                         const struct latency_style *style);
