/* What a table can be grouped by. A new key is one function and one row in sort_key.c, or in
 * sample_keys.c if it is worked out for each sample. */
#pragma once

#include "analysis/profile/frame_table.h"
#include "analysis/profile/profile.h"

#define MOST_SORT_KEYS 16

/* A key's value. Two are the same if both members are, so `text` is always an interned pointer. */
struct label {
    const char *text;
    int64_t number;
};

enum label_style {
    LABEL_TEXT,
    LABEL_LONG,     /* text whose column, if it is the last, is only as wide as its heading */
    LABEL_THREAD,   /* number:text */
    LABEL_CPU,      /* number */
    LABEL_QUANTITY, /* text that spells the number */
    LABEL_SYMBOL,   /* the number is a frame_id */
    LABEL_FIELD,    /* text, aligned to the right */
};

struct label_source {
    const struct profile *profile;
    const struct frame_table *frames;
    const struct profile_key *row; /* for a key that is not `per_frame` */
    struct frame_id frame;         /* for one that is */
    size_t field;
};

struct sort_key {
    const char *name;
    const char *heading;
    const char *json_name;
    enum label_style style;
    struct label (*label)(const struct label_source *source);
    const char *source; /* the profile's field that `label` reads, if any */
    bool is_summed;     /* a report shows the number times the entry's samples */
    bool per_frame;     /* under --children each frame of a stack has its own value */
    bool needs_cpu, needs_lines, needs_chains;
    size_t field; /* the index of `source` among the profile's fields */
};

struct sort_keys {
    struct sort_key keys[MOST_SORT_KEYS];
    size_t count;
};

/* Parses a list such as "comm,dso,sym", and turns on in the profile the dimensions that it needs.
 * A name that is no key is a tracepoint field if one of `events` has it. `events` may be NULL. */
MUST_CHECK struct error *sort_keys_parse(struct sort_keys *keys, const char *text,
                                         struct profile *profile, const struct event_table *events);
/* Adds one key, unless it is there already, and gives its index. */
MUST_CHECK struct error *sort_keys_add(struct sort_keys *keys, const char *name,
                                       struct profile *profile, const struct event_table *events,
                                       size_t *index);
/* Has the profile keep a field of sample_fields.h, or a tracepoint's. Gives its index. */
size_t profile_keep_field(struct profile *profile, const char *name);
/* Whether one of `events`, which may be NULL, has a field of this name. */
bool events_have_field(const struct event_table *events, const char *name);
/* The part of enum frame_detail that the keys need. */
unsigned sort_keys_detail(const struct sort_keys *keys);
/* Whether any key shows a function or a line. */
bool sort_keys_need_names(const struct sort_keys *keys);
bool sort_keys_have(const struct sort_keys *keys, const char *name);

/* For the functions that give labels. */
struct label label_of_text(const struct label_source *source, const char *text);
struct label label_of_field(const struct label_source *source);
struct label label_of_object(const struct label_source *source);
struct label label_of_symbol(const struct label_source *source);
struct label label_of_line(const struct label_source *source);
/* The keys of sample_keys.c. Ends with a zeroed row. */
extern const struct sort_key sample_keys[];

/* As perf's column shows it; not yet escaped. */
void label_print(const struct sort_key *key, struct label label, const struct frame_table *frames,
                 struct output *output);
int label_compare(const struct sort_key *key, struct label a, struct label b);
