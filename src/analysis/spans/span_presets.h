/* The kinds of span that have a flag of their own. Each is one row of presets.def. */
#pragma once

#include "analysis/spans/span_rule.h"

/* One event's part in a pair. `fields` are for `refine`. */
struct span_part {
    const char *event; /* a glob over "system:name" */
    enum mark_role role;
    const char *key;
    span_refiner *refine; /* may be NULL */
    const char *fields[3];
    const char *result;
    uint8_t flags;
};

#define MOST_PARTS 2

struct preset {
    const char *title;         /* also its flag */
    const char *begins, *ends; /* what a capture records, with and without stacks */
    bool from_scheduler;       /* its spans are the runnable stretches of the scheduler's model */
    bool only_when_asked;      /* its spans are among another preset's, and would count twice */
    bool needs_all_cpus;       /* its events happen in whatever task is running */
    bool has_locks;            /* its begins say what kind of lock they wait for */
    bool is_brief; /* many spans are shorter than their events' cost, which is measured */
    /* The first form whose events a recording has is used. */
    struct span_part forms[2][MOST_PARTS];
};

extern const struct preset span_presets[PRESET_COUNT];
