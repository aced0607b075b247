/* Writes a recording as a CTF 1.8 trace, in a dialect that names its events and fields. Workers
 * encode whole packets, and their commits only append them. */
#pragma once

#include "export/ctf/ctf_class.h"
#include "export/ctf/ctf_streams.h"
#include "export/format.h"

/* An event that is not a sample. Its id is its place in the dialect's list. */
struct ctf_fixed_class {
    const char *name;
    struct ctf_field fields[6]; /* ends with a zeroed row */
};

struct ctf_dialect {
    const char *folder; /* within the export's, or NULL */
    const char *stream_prefix, *clock, *host_key, *release_key;
    const char *environment; /* lines that name the tracer */
    bool underscores;
    bool thread_context;                 /* each event starts with its tid and pid */
    const struct ctf_fixed_class *fixed; /* ends with a zeroed row; may be NULL */

    /* Names the class and adds its fields. `variant` is 0 unless that one has a selector. */
    void (*describe)(struct ctf_class *class, const struct recording_info *info,
                     const struct event_desc *event, uint32_t variant);
    uint32_t (*choose_variant)(const struct recording_info *info, int64_t selector, bool is_32_bit);
    /* These two may be NULL. `open` runs in each commit up to the first that has a packet, which
     * it is given; what `side_record` wrote to the worker's output is there for it. */
    void (*side_record)(struct worker *worker, const struct side_record *side);
    struct error *(*open)(void *context, struct worker *worker, struct ctf_streams *streams,
                          const struct ctf_packet *first);
    void *context;
};

MUST_CHECK struct error *ctf_trace_write(const struct export_job *job,
                                         const struct ctf_dialect *dialect);

/* For `side_record`: starts an event of a fixed class, and gives the place for its fields. */
struct output *ctf_begin_side_event(struct worker *worker, const struct side_record *side,
                                    uint32_t id);
/* For `side_record`: false once the trace is known to hold something earlier. */
bool ctf_may_be_empty(const struct worker *worker);
