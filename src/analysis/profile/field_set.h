/* Tracepoint fields as dimensions of a profile. */
#pragma once

#include "analysis/profile/profile.h"

/* Names that stand for something that is worked out: the whole printed trace output, what ended a
 * wait, and the process's command line. */
#define FIELD_TRACE "trace"
#define FIELD_WAKER "waker"
#define FIELD_COMMAND_LINE "cmdline"

#define WAKER_UNKNOWN "[unknown]"
#define WORDS_UNKNOWN "[arguments unknown]"

/* The field of this event that "FIELD", "EVENT.FIELD" or "SYSTEM:EVENT.FIELD" names, or NULL. */
const struct trace_field *field_find(const struct event_desc *event, const char *name);

/* Appends a tracepoint sample's printed form, naming kernel addresses. */
void worker_print_trace(struct worker *worker, const struct sample *sample, struct output *output);

/* One worker's way from samples to the texts of some fields. A zeroed one is ready. */
struct field_reader {
    VECTOR(const struct trace_field *) fields; /* by event, then by name */
    VECTOR(bool) bound;                        /* by event */
    struct output scratch;
    struct interner seen; /* the texts of a sample, each with its terminator */
    VECTOR(uint32_t) set_of_seen;
};

/* The id, in the profile's `field_sets`, of an array with a name_id for each of its `fields`. A
 * field that the event lacks is empty. */
uint32_t field_reader_read(struct field_reader *reader, struct worker *worker,
                           const struct sample *sample, struct profile *profile);
void field_reader_deinit(struct field_reader *reader);
