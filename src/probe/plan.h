/* Works out the lines that make a defined probe, and names its events as perf does. */
#pragma once

#include "probe/places.h"
#include "probe/registry.h"

#define USUAL_MOST_PLACES 128

struct probe_plan {
    struct probe_target *target;
    const struct probe_sites *existing;
    struct warnings *warnings;
    uint64_t most_places;    /* for one definition */
    bool number_taken_names; /* a name in use gets _1, _2 and so on, instead of failing */
    bool one_event;          /* even for places whose functions or arguments differ */

    struct probe_sites sites;
    VECTOR(const char *) points; /* for each site, where it is in the user's words */
};

/* Adds the sites of a definition. Changes nothing in the kernel. */
MUST_CHECK struct error *probe_plan_add(struct probe_plan *plan,
                                        const struct probe_definition *definition);
void probe_plan_deinit(struct probe_plan *plan);
