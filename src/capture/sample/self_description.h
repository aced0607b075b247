/* Describes a capture and this machine, as the records that start a perf.data pipe. */
#pragma once

#include "base/output.h"
#include "capture/events/event_set.h"
#include "capture/sample/sampling.h"

struct capture_facts {
    const event_spec_list *specs;
    const struct event_set *events;
    const struct sampling_plan *plan;
    char **command_line;
};

/* `saved` has the events as the file does, after they have been rewritten. */
MUST_CHECK struct error *describe_capture(const struct capture_facts *facts,
                                          struct output *captured, struct output *saved);
