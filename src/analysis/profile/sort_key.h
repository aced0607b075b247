/* What a table can be grouped by. A new key is one function and one row in sort_key.c. */
#pragma once

#include "analysis/profile/frame_table.h"
#include "analysis/profile/profile.h"

#define MOST_SORT_KEYS 12

/* A key's value. Two are the same if both members are, so `text` is always an interned pointer. */
struct label {
    const char *text;
    int64_t number;
};

enum label_style {
    LABEL_TEXT,
    LABEL_LONG,   /* text whose column, if it is the last, is only as wide as its heading */
    LABEL_THREAD, /* number:text */
    LABEL_CPU,    /* number */
    LABEL_SYMBOL, /* the number is a frame_id */
    LABEL_FIELD,  /* text, aligned to the right */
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
    bool per_frame; /* under --children each frame of a stack has its own value */
    bool needs_cpu, needs_lines, needs_chains;
    size_t field; /* of a LABEL_FIELD: its index among the profile's fields */
};

struct sort_keys {
    struct sort_key keys[MOST_SORT_KEYS];
    size_t count;
};

/* Parses a list such as "comm,dso,sym", and turns on in the profile the dimensions that it needs.
 * A name that is no key is a tracepoint field if one of `events` has it. `events` may be NULL. */
MUST_CHECK struct error *sort_keys_parse(struct sort_keys *keys, const char *text,
                                         struct profile *profile, const struct event_table *events);
/* The part of enum frame_detail that the keys need. */
unsigned sort_keys_detail(const struct sort_keys *keys);
/* Whether any key shows a function or a line. */
bool sort_keys_need_names(const struct sort_keys *keys);
bool sort_keys_have(const struct sort_keys *keys, const char *name);

/* As perf's column shows it; not yet escaped. */
void label_print(const struct sort_key *key, struct label label, const struct frame_table *frames,
                 struct output *output);
int label_compare(const struct sort_key *key, struct label a, struct label b);
