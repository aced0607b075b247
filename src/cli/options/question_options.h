/* The options with which `report` chooses what it counts, and in which columns. */
#pragma once

#include "cli/options/report_options.h"

enum percentage {
    PERCENTAGE_ABSOLUTE,
    PERCENTAGE_RELATIVE,
};

struct question_options {
    const char *event, *fields, *parent;
    enum choice branches;
    enum percentage percentage;
    bool memory, hierarchy, group, latency, cpu_modes, exclude_other, nanoseconds;
    uint64_t time_quantum;
    int_list parallelisms;
};

extern const struct option question_option_rows[];

/* What the options come to. It must not move. */
struct question {
    const struct question_options *options;
    const struct profile *profile;
    struct query query;
    struct sheet_plan plan;
    size_t parent_field, parallelism_field;
};

/* The flag, if any, that asks for something that the terminal's browser lacks. */
const char *question_text_flag(const struct question_options *options);

/* Decides by the events of the first recording, and sets the profile's dimensions. `usual_keys` may
 * be NULL. */
MUST_CHECK struct error *question_plan(struct question *question,
                                       const struct report_options *report, const char *usual_keys,
                                       struct profile *profile, const struct event_table *events);

/* Takes from `events` the first, and with --group those that are shown beside it. */
MUST_CHECK struct error *question_next_events(const struct question *question, int_list *events,
                                              int_list *together);
