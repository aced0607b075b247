/* The variables that are visible at a probe, from DWARF or BTF, and how a probe fetches them. */
#pragma once

#include "base/arena.h"
#include "base/output.h"
#include "base/vector.h"

/* A type is a number that only its `type_reader` understands. Typedefs are seen through. */
struct type_shape {
    enum {
        SHAPE_OTHER,
        SHAPE_INTEGER,
        SHAPE_FLOAT,
        SHAPE_POINTER,
        SHAPE_ARRAY,
        SHAPE_RECORD,
    } kind;
    uint64_t size;
    bool is_signed;
    uint64_t target; /* what is pointed to, the element, or the record itself */
};

struct type_member {
    uint64_t type, bit_offset;
    unsigned bit_size; /* 0 unless it is a bit field */
};

struct type_reader {
    struct type_shape (*shape)(void *context, uint64_t type);
    /* Looks inside unnamed members too. */
    bool (*member)(void *context, uint64_t record, const char *name, struct type_member *member);
    /* May be given a typedef. */
    void (*write_name)(void *context, uint64_t type, struct output *output);
};

struct fetch {
    enum {
        FETCH_NOTHING,
        FETCH_VALUE,    /* `base` is the value itself */
        FETCH_RELATIVE, /* in memory at `base` plus `offset` */
        FETCH_ABSOLUTE, /* at the kernel symbol `base`, or with "" in the file, plus `offset` */
    } kind;
    const char *base;
    int64_t offset;
};

enum variable_role {
    VARIABLE_PARAMETER,
    VARIABLE_LOCAL,
    VARIABLE_GLOBAL,
    VARIABLE_RESULT
};

struct variable {
    const char *name; /* the result is named $retval */
    enum variable_role role;
    uint64_t type;
    struct fetch fetch;
};

/* A zeroed scope is one of which nothing is known. Inner variables come first. */
struct scope {
    const struct type_reader *types;
    void *context;
    VECTOR(struct variable) variables;
    string_list omitted; /* what $params and $vars could not fetch */
    string_list floats;  /* what was fetched as its bits, unasked */
    bool is_narrow;      /* pointers and registers have 32 bits, of which the kernel fetches 64 */
    struct arena arena;
};

void scope_deinit(struct scope *scope);
/* Whether an argument as the user typed it can be had only with debug information. */
bool argument_needs_scope(const char *argument);
/* Writes " NAME=FETCH:TYPE" for an argument, or several for $params and $vars. */
MUST_CHECK struct error *scope_write_argument(struct scope *scope, const char *argument,
                                              struct output *output);
/* Whether the function is known to return nothing. */
bool scope_lacks_result(const struct scope *scope);
/* The kernel's name for the type of the function's result, such as s32; NULL if unknown. Fails if
 * there is no result in the register that $retval reads. */
MUST_CHECK struct error *scope_result_type(struct scope *scope, const char **type);
