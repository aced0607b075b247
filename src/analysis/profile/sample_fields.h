/* The fields of a profile that are worked out for each sample, and not read from a tracepoint. */
#pragma once

#include "analysis/profile/profile.h"
#include "pipeline/stacks/name_pattern.h"

/* The whole printed trace output, what ended a wait, and the process's command line. */
#define FIELD_TRACE "trace"
#define FIELD_WAKER "waker"
#define FIELD_COMMAND_LINE "cmdline"
/* No tracepoint's field can have one of these names. */
#define FIELD_PARENT "@parent"
#define FIELD_CGROUP "@cgroup"
#define FIELD_TIME "@time"
#define FIELD_PARALLELISM "@parallelism"
#define FIELD_WEIGHT "@weight"
#define FIELD_INSTRUCTION_LATENCY "@instruction latency"
#define FIELD_RETIRE_LATENCY "@retire latency"
#define FIELD_DATA_SOURCE "@data source"
#define FIELD_DATA_SYMBOL "@data symbol"
#define FIELD_DATA_OBJECT "@data object"
#define FIELD_CACHE_LINE "@cache line"
#define FIELD_PHYSICAL_ADDRESS "@physical address"
/* The first two are location_ids, so they do not outlive the catalog. */
#define FIELD_BRANCH_FROM "@from"
#define FIELD_BRANCH_TO "@to"
#define FIELD_BRANCH_FLAGS "@branch flags"

#define WAKER_UNKNOWN "[unknown]"
#define WORDS_UNKNOWN "[arguments unknown]"
#define PARENT_UNKNOWN "[other]"

/* One worker's memory of which function is each stack's parent. A zeroed one is ready. */
struct parent_finder {
    struct name_pattern pattern;
    u64_table of_location, of_stack;
};

void parent_finder_deinit(struct parent_finder *finder);

struct field_source {
    struct worker *worker;
    const struct sample *sample;
    const struct profile *profile;
    struct parent_finder *parents;
    size_t branch; /* which of the sample's, in a profile of branches */
};

/* It has one of the two functions. A profile keeps a number as its decimal digits. */
struct sample_field {
    const char *name;
    void (*print)(const struct field_source *source, struct output *output);
    uint64_t (*number)(const struct field_source *source);
    /* Some event needs one of these bits of sample_type, or else the recording has no `what`. */
    uint64_t needs;
    const char *what, *remedy;
};

/* What the processor says that it cost, as a load's latency in cycles; 0 if it does not say. */
uint64_t sample_weight(const struct sample *sample);

/* NULL for a tracepoint's field. */
const struct sample_field *sample_field_find(const char *name);
/* Fails, with the remedy, unless the recording has what the profile's mode and fields need. */
MUST_CHECK struct error *sample_fields_check(const struct profile *profile,
                                             const struct recording *recording);

/* Appends a tracepoint sample's printed form, naming kernel addresses. */
void worker_print_trace(struct worker *worker, const struct sample *sample, struct output *output);
