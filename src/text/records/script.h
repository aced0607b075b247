/* Samples as text, one after another in time order, in the layout of perf script. */
#pragma once

#include "pipeline/workers/pipeline.h"
#include "text/records/script_fields.h"

struct script_style {
    struct script_fields fields;
    bool hide_chains;
    bool no_inline;
    bool nanoseconds;
    bool since_first, since_previous; /* times count from that of this line */
    bool full_source_paths;
    uint64_t max_stack; /* 0 for all */
    bool show_tasks, show_mmaps, show_lost, show_switches, show_cgroups;
};

MUST_CHECK struct error *script_print(struct recording *recording, const struct filter *filter,
                                      const struct script_style *style, struct output *output);
