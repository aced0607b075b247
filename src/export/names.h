/* How exports name frames. Every format keeps valid text, and writes what it cannot hold as \xNN,
 * or in JSON as U+FFFD. */
#pragma once

#include "base/output.h"
#include "pipeline/stacks/spelling.h"

typedef void name_writer(struct output *output, const char *name);

/* As escape_text, and a semicolon becomes \x3b. */
void write_folded_name(struct output *output, const char *name);
/* With its quotes. */
void write_json_name(struct output *output, const char *name);

/* What stands for code without a symbol: its object in brackets, so that its addresses add up. The
 * caller frees it. */
char *unnamed_code_name(const char *object);

struct cached_location;

/* Spells stacks, looking each location up once. Set the first five members and leave the rest
 * zeroed. One thread at a time. */
struct name_cache {
    const struct catalog *catalog;
    name_writer *write;
    char separator;
    bool no_inline;
    uint64_t max_stack;

    struct interner names; /* as written */
    VECTOR(struct cached_location) locations;
    frame_list expansions, chain;
};

/* Sets `chain` to the ids in `names` of a stack's frames, from the root down. */
void name_cache_expand(struct name_cache *cache, struct stack_id id);
/* The same names, with the separator between them. */
void name_cache_write_stack(struct name_cache *cache, struct stack_id stack, struct output *output);
/* The function that holds a location, not yet escaped; NULL if it has no name. */
const char *name_cache_function(struct name_cache *cache, struct location_id location);
void name_cache_deinit(struct name_cache *cache);
