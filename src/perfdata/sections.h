/* The parts of a file that surround its records. stint reads neither: they are for perf. */
#pragma once

#include "base/output.h"
#include "perfdata/info.h"

/* What the sections are made from. A zeroed one is empty. */
struct sections {
    struct recording_info info;
    struct output features[FEATURE_END];
    struct file_section places[FEATURE_END]; /* of those that have been written */
    struct interner paths;
    VECTOR(struct build_id) build_ids; /* by path; of size 0 once a path has had two */
    uint64_t first_time, last_time;
};

/* `description` is a recording's description, as pipe records. */
MUST_CHECK struct error *sections_init(struct sections *sections, struct bytes description);
void sections_note_mapping(struct sections *sections, struct record record);
/* Appends the ids, attributes and features that are known from the start to `output`, which holds
 * the header, and enters them in that. */
void sections_write_events(struct sections *sections, struct file_header *header,
                           struct output *output);
/* Appends a record that perf can read as the table of those features, if the header says that the
 * data ends just before it. Without the table perf refuses an unfinished file's tracepoints. */
void sections_write_interim_table(const struct sections *sections, struct file_header *header,
                                  struct output *output);
/* Appends the table that follows the data and the remaining features, and enters them in the
 * header. */
void sections_write_features(struct sections *sections, struct file_header *header,
                             struct output *output);
void sections_deinit(struct sections *sections);
