/* Narrows a recording to some times of some threads, which a first pass over it finds. Every result
 * is then made as usual. */
#pragma once

#include "pipeline/scan/recording.h"

struct narrowing {
    const char *during;      /* a span's name, or BEGIN..END */
    uint64_t least_duration; /* of those spans */
    bool critical_path;
    bool of_spans; /* the result holds spans, and without `during` they are the ones to be long */
    bool force;
};

bool narrowing_is_empty(const struct narrowing *narrowing);
/* The `narrow` of a recording_set, for a struct narrowing. `path` is the recording's own. */
MUST_CHECK struct error *narrowing_apply(const void *narrowing, struct recording *recording,
                                         const char *path);

/* Reads the recording at `path` once more, apart from the catalog and its warnings. `what` needs
 * that, and is named if it is a pipe. */
MUST_CHECK struct error *read_beforehand(const struct catalog *catalog, const char *path,
                                         bool force, const char *what, recording_user *use,
                                         void *context);
