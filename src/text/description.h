/* What a recording says of itself, as text: its header, its events and its counts of records. */
#pragma once

#include "base/json.h"
#include "pipeline/scan/recording.h"

/* "type: 1, size: 128, ...", where `assign` is the ": ". Fields that are 0 are left out. */
void attr_print(struct output *output, const struct perf_event_attr *attr, const char *assign);

void header_print(struct output *output, const struct recording *recording);
void header_json(struct json *json, const char *key, const struct recording *recording);

/* `samples` has a count for each event. The recording has been read to its end. */
void record_counts_print(struct output *output, const struct recording *recording,
                         const uint64_t *samples);
void record_counts_json(struct json *json, const struct recording *recording,
                        const uint64_t *samples);
