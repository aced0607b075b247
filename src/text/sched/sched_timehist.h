/* The lines and the summary of `sched timehist`. */
#pragma once

#include "analysis/sched/task_history.h"

struct timehist_style {
    bool wakeups, migrations, next, state, cpu_visual;
    uint64_t max_stack;
};

struct timehist_printer {
    struct output *output;
    const struct timehist_style *style;
    const struct catalog *catalog;
    unsigned cpus; /* how many `cpu_visual` draws */
};

void timehist_print_heading(const struct timehist_printer *printer);
/* For a task_history's `on_event`, with a printer as its context. */
void timehist_print_event(void *context, const struct history_event *event);
void timehist_print_summary(const struct timehist_printer *printer,
                            const struct task_history *history);
