/* What a scan has counted. */
#pragma once

#include "event/record.h"

struct tally {
    uint64_t by_type[RECORD_TOOL_END];
    uint64_t unknown;   /* records of other types */
    uint64_t malformed; /* too short for their type, or with impossible values */
    uint64_t lost_records, lost_samples;
    uint64_t aux_bytes;
    uint64_t cut_maps;              /* processes whose mappings the recorder gave up listing */
    uint64_t first_time, last_time; /* of the samples; both 0 if there are none */
    uint64_t first_wait;            /* the earliest start of a sample that has a length; else 0 */
};
