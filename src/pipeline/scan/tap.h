/* For views of a recording's records themselves. Call these before reading. */
#pragma once

#include "pipeline/scan/recording.h"

/* Gets each record in the order of the file, on the thread that reads. A compressed one has the
 * position of the record that holds it. */
struct record_tap {
    void (*take)(void *context, struct record record, uint64_t position);
    void *context;
};

/* Of a pipe, the records that describe it have passed already. */
void recording_tap(struct recording *recording, struct record_tap tap);
/* A file of `perf stat record` has no samples, and is otherwise refused. */
void recording_accept_counts(struct recording *recording);
