/* A process with V8 in it, and what the files of this folder read from its heap. Objects move, so
 * each is checked by its type, and what a frame says is checked against the code that runs it. */
#pragma once

#include "runtime/stepping.h"
#include "runtime/v8/layout.h"

#define V8_TAG 1
#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_ITEMS 16
#define V8_NO_TYPE 0xffff

struct script_lines {
    uint64_t key;
    VECTOR(uint32_t) starts; /* of each line but the first */
};

struct seen_code {
    uint64_t key; /* where its instructions start */
    uint64_t identity, since;
};

struct v8_heap {
    struct runtime_process *process;
    struct remote *memory;
    const struct v8_layout *layout;
    struct code_names functions, compiled;
    TABLE(struct script_lines) scripts;
    size_t script_lines;
    u64_table code_starts; /* by an address in the code */
    u64_table owners;      /* by bytecode: the function's shared part */
    u64_table unread;      /* by scope: since when its names could not be read */
    TABLE(struct seen_code) seen;
};

static inline bool v8_is_object(uint64_t value)
{
    return value % STACK_WORD == V8_TAG;
}

static inline uint64_t v8_member(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    return v8_is_object(object) ? remote_u64(heap->memory, object - V8_TAG + offset) : 0;
}

/* A small integer. */
static inline int32_t v8_number(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    return (int32_t)(v8_member(heap, object, offset) >> 32);
}

/* An object that has moved has its new address in place of its map, without the tag. */
static inline uint16_t v8_type_of(const struct v8_heap *heap, uint64_t object)
{
    uint64_t map = v8_member(heap, object, 0);
    uint16_t type;
    return v8_is_object(map) &&
                   remote_read(heap->memory, map - V8_TAG + V8_MAP_TYPE, &type, sizeof type)
               ? type
               : V8_NO_TYPE;
}

static inline bool v8_is(const struct v8_heap *heap, uint64_t object, enum v8_type type)
{
    return v8_type_of(heap, object) == heap->layout->types[type];
}

/* functions.c */

/* A closure's shared part, or 0. */
uint64_t v8_shared_of(const struct v8_heap *heap, uint64_t closure);
/* Whether the shared part is that of a function with this bytecode. */
bool v8_owns_bytecode(const struct v8_heap *heap, uint64_t shared, uint64_t bytecode);
/* The number of the function's frame, or 0. */
uint32_t v8_name_function(struct v8_heap *heap, uint64_t shared);
uint32_t v8_name_pattern(const struct v8_heap *heap);
void v8_forget_scripts(struct v8_heap *heap);

/* code.c */

struct v8_code {
    uint64_t start, object;
    uint64_t bytecode; /* of baseline code; else 0 */
    uint64_t shared;   /* of optimised code; else 0 */
    uint64_t identity;
    bool is_pattern; /* it is a compiled regular expression */
};

/* False for an address that is in no code on the heap. */
bool v8_find_code(struct v8_heap *heap, uint64_t address, struct v8_code *code);
/* For optimised code. None if they cannot be read. */
void v8_name_optimised(struct v8_heap *heap, const struct v8_code *code, uint64_t address,
                       struct inlined_names *names);
/* Whether this code was already at its address well before the moment that is asked about. */
bool v8_code_is_settled(struct v8_heap *heap, const struct v8_code *code);
