/* The table by which Go's runtime names its own frames, known as .gopclntab. It is untrusted, and
 * read in place. A zeroed one is empty. Safe across threads. */
#pragma once

#include "image/elf/elf_file.h"
#include "image/symbol_table.h"

struct go_table {
    bool swap;
    bool has_start_lines; /* the layout of Go 1.20 and later */
    uint8_t instruction_size;
    uint32_t count; /* of functions */
    uint64_t text;
    struct bytes names, units, files, programs, functions;
    struct bytes function_data; /* which has the inlined calls; empty if it was not found */
};

struct go_function {
    const char *name;
    uint64_t start, size; /* a link address */
};

/* A function's frame at one of its instructions. */
struct go_frame {
    const char *function;
    uint32_t size;    /* how far it has lowered the stack pointer */
    bool is_first;    /* of its stack */
    bool moves_stack; /* it sets the stack pointer, so `size` may not lead to its caller */
};

/* Leaves it empty, and returns false, unless Go 1.18 or later built the file. Accepts NULL. */
bool go_table_init(struct go_table *table, const struct elf_file *file);
/* `index` is below `count`. False if that entry is damaged. */
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function);
/* Whether the function at a link address was written in Go: it is not assembly or a wrapper. */
bool go_table_is_from_source(const struct go_table *table, uint64_t address);
bool go_table_frame_layout(const struct go_table *table, uint64_t address, struct go_frame *frame);
void go_table_add_symbols(const struct go_table *table, struct symbol_table *symbols);
/* As image_source_frames, at a link address. */
size_t go_table_frames(const struct go_table *table, uint64_t address, bool with_lines,
                       struct source_frame *frames, size_t most);
