/* The names that one process gave to its JIT code, from a perf map and from a jitdump. A zeroed one
 * is empty. One thread at a time.
 *
 * Code that only the map names keeps its address as its offset. Each piece of code in the dump gets
 * offsets of its own, above all user addresses, because it may share its address with others. */
#pragma once

#include "base/arena.h"
#include "image/image.h"
#include "image/jit/jit_lines.h"
#include "image/range_index.h"

#define MOST_JIT_FUNCTIONS ((size_t)1 << 24)

struct jit_stream {
    VECTOR(uint8_t) unfinished; /* the start of a line or record */
    bool given_up;
};

struct jit_code {
    struct jit_stream streams[2]; /* by enum jit_format */
    struct arena names;
    bool no_demangle;    /* the names in the dump */
    const char *problem; /* what was wrong with the input, or NULL */

    struct range_index map_ranges;
    VECTOR(const char *) map_names;

    struct range_index dump_ranges;
    VECTOR(uint64_t) dump_times; /* ascending, one for each range */
    VECTOR(struct symbol) dump_symbols;
    VECTOR(struct jit_line_run) dump_runs; /* one for each symbol */
    struct jit_lines dump_lines;
    VECTOR(struct bytes) dump_frames; /* one for each symbol: its .eh_frame, in `names` */
    struct bytes next_frame;          /* for the code that is loaded next */
    bool dump_unwinds;
    bool has_dump_header, dump_swap, dump_has_own_clock;
};

/* `piece` may end anywhere. */
void jit_code_append(struct jit_code *code, enum jit_format format, struct bytes piece);
uint64_t jit_code_offset(struct jit_code *code, uint64_t address, uint64_t time,
                         struct interval *valid);
/* Whether the dump puts more than one piece of code at this address. */
bool jit_code_is_reused(struct jit_code *code, uint64_t address);
bool jit_code_find(struct jit_code *code, uint64_t offset, struct symbol *symbol);
bool jit_code_find_line(const struct jit_code *code, uint64_t offset, struct source_frame *frame);
struct jit_unwinding jit_code_find_unwinding(const struct jit_code *code, uint64_t offset);
/* Starts again, but keeps the names that were handed out. */
void jit_code_forget(struct jit_code *code, enum jit_format format);
void jit_code_deinit(struct jit_code *code);

static inline bool jit_code_is_empty(const struct jit_code *code)
{
    return !code->map_names.count && !code->dump_symbols.count;
}
