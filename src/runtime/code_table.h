/* The code that heap walks have described, by which their frames are named. A zeroed one is empty.
 * One thread at a time. */
#pragma once

#include "runtime/runtime.h"

struct position_key {
    uint64_t code, position;
};

struct named_position {
    struct position_key key;
    uint32_t number;
};

struct code_table {
    u64_table descriptions;
    struct arena arena;
    TABLE(struct named_position) positions;
    uint64_t generation; /* rises when it has grown too large, and forgets everything */
};

/* `description` is a struct code_description, as far as its size says. */
void code_table_add(struct code_table *table, struct bytes description);
bool code_table_has(const struct code_table *table, uint64_t code);
/* `result` is that of a heap_walk, from `message_kind` on. False if the walk was broken, or some of
 * its code is not known; the stack is then empty. */
bool code_table_name_walk(struct code_table *table, struct frame_names *names, struct bytes result,
                          struct language_stack *stack);
void code_table_deinit(struct code_table *table);
