/* The first pass over a pprof profile. Samples refer to tables that may come after them, so they
 * are put aside, in a temporary file if they are many. */
#pragma once

#include "import/importer.h"
#include "import/protobuf_reader.h"

struct value_type {
    uint64_t type, unit; /* strings */
};

struct pprof_tables {
    VECTOR(struct value_type) types;
    uint64_t default_type;
    uint64_t period;
    struct value_type period_type;
    VECTOR(const char *) strings;
    number_list comments;                     /* strings */
    u64_table mappings, locations, functions; /* by id: a struct cursor over the message */
    u64_table label_keys;

    struct arena arena;
    size_t kept_bytes;
    struct output first_samples, later_samples;
};

MUST_CHECK struct error *pprof_tables_read(struct pprof_tables *tables, const struct stream *input);
/* Gives the samples again, once. */
void pprof_tables_replay(struct pprof_tables *tables, struct protobuf_stream *samples);
/* Terminated; NULL if there is no such string. */
const char *pprof_tables_string(const struct pprof_tables *tables, uint64_t index);
void pprof_tables_deinit(struct pprof_tables *tables);
