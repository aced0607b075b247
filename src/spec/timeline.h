/* The tracepoints that a timeline viewer needs, which `record --timeline` selects. */
#pragma once

#include "spec/event_spec.h"

struct timeline_event {
    const char *tracepoint; /* "system:name" */
    const char *views;      /* those that stay empty without it; NULL if it only adds detail */
};

/* Ends with a zeroed row. */
extern const struct timeline_event timeline_events[];

/* Appends those that this kernel has and the list lacks. Fails without sched:sched_switch. */
MUST_CHECK struct error *event_specs_add_timeline(event_spec_list *specs);
