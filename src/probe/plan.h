/* Works out the lines that make a defined probe, and names its events as perf does. */
#pragma once

#include "probe/places.h"
#include "probe/registry.h"

#define USUAL_MOST_PLACES 128

/* Where a site came from. */
struct probe_origin {
    const char *point; /* in the user's words */
    /* In a binary: the link addresses of the function that holds the site, and of the site. */
    uint64_t start, address;
    bool is_entry; /* the user named the function, and no line or offset */
};

struct probe_plan {
    struct probe_target *target;
    const struct probe_sites *existing;
    struct warnings *warnings;
    uint64_t most_places;    /* for one definition */
    bool number_taken_names; /* a name in use gets _1, _2 and so on, instead of failing */
    /* One event, even for places whose functions differ. A return has the result in
     * the field `ret`, if that can be fetched. call_sites_plan comes next. */
    bool for_one_run;

    struct probe_sites sites;
    VECTOR(struct probe_origin) origins; /* for each site */
    bool result_is_untyped;
};

/* Adds the sites of a definition. Changes nothing in the kernel. */
MUST_CHECK struct error *probe_plan_add(struct probe_plan *plan,
                                        const struct probe_definition *definition);
void probe_plan_deinit(struct probe_plan *plan);
