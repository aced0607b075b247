/* The parts of a file that surround its records. stint reads neither: they are for perf. */
#pragma once

#include "base/output.h"
#include "perfdata/info.h"

/* What the sections are made from. A zeroed one is empty. */
struct sections {
    struct recording_info info;
    struct output features[FEATURE_END];
    struct interner paths;
    VECTOR(struct build_id) build_ids; /* by path; of size 0 once a path has had two */
    uint64_t first_time, last_time;
};

/* `description` is a recording's description, as pipe records. */
MUST_CHECK struct error *sections_init(struct sections *sections, struct bytes description);
void sections_note_mapping(struct sections *sections, struct record record);
/* Appends the ids and attributes that follow the header, and enters them in it. */
void sections_write_events(const struct sections *sections, struct file_header *header,
                           struct output *output);
/* Appends the feature sections that follow the data, and enters them in the header. */
void sections_write_features(struct sections *sections, struct file_header *header,
                             struct output *output);
void sections_deinit(struct sections *sections);
