/* Fields as dimensions of a profile: a tracepoint's, and those of sample_fields.h. */
#pragma once

#include "analysis/profile/sample_fields.h"

/* The field of this event that "FIELD", "EVENT.FIELD" or "SYSTEM:EVENT.FIELD" names, or NULL. */
const struct trace_field *field_find(const struct event_desc *event, const char *name);

/* Where the value of one of a profile's fields comes from, for one event. Both may be NULL. */
struct field_origin {
    const struct trace_field *traced;
    const struct sample_field *derived;
};

/* One worker's way from samples to the texts of some fields. A zeroed one is ready. */
struct field_reader {
    size_t branch; /* which of the sample's to read, in a profile of branches */
    VECTOR(struct field_origin) origins; /* by event, then by name */
    VECTOR(bool) bound;                  /* by event */
    struct parent_finder parents;
    struct output scratch;
    struct interner seen; /* the values of a sample: texts with their terminators, and numbers */
    VECTOR(uint32_t) set_of_seen;
};

/* The id, in the profile's `field_sets`, of an array with a name_id for each of its `fields`. A
 * field that the event lacks is empty. */
uint32_t field_reader_read(struct field_reader *reader, struct worker *worker,
                           const struct sample *sample, struct profile *profile);
void field_reader_deinit(struct field_reader *reader);

/* The id of the set that differs from `set` only in the number of one field. */
uint32_t field_set_replace(struct profile *profile, uint32_t set, size_t field, uint64_t number);
