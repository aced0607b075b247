/* All that unwinding knows about a processor: its registers, and the code that has no CFI. */
#pragma once

#include "base/arch.h"
#include "unwind/layout.h"
#include "unwind/row.h"

struct rule;

struct architecture {
    enum arch arch;
    unsigned machine; /* of ELF */
    unsigned word_size;
    /* DWARF numbers. `return_column` is the link register where there is one. */
    unsigned stack_pointer, frame_pointer, instruction_pointer, return_column;
    /* For each DWARF number up to the instruction pointer's, the kernel's number. */
    const uint8_t *kernel_numbers;
    uint64_t all_registers, needed_registers;
    /* Whether the saved frame pointer and return address are always the top of a frame, so that
     * following them also gives the caller's stack pointer. */
    bool frame_record_is_on_top;
    /* The widths that an address may have, widest first, ending with 0. The bits above may hold a
     * pointer authentication code. */
    uint8_t address_bits[6];

    /* Each gives the row for code that it recognizes at a link address. The first overrides the
     * file's CFI and may be NULL; the second serves where there is none. */
    bool (*overriding_row)(const struct layout *layout, uint64_t address, struct cfi_row *row);
    bool (*fallback_row)(const struct layout *layout, uint64_t address, bool is_return,
                         struct cfi_row *row);
    /* Whether the byte at a link address can be the last of a call. */
    bool (*ends_call)(const struct layout *layout, uint64_t address);
    /* Works a rule out from the instructions. May be NULL. */
    bool (*read_rule)(const struct layout *layout, uint64_t address, bool is_return,
                      struct rule *rule);
};

/* NULL for one that cannot be unwound. */
const struct architecture *architecture_find(enum arch arch);
const struct architecture *architecture_of_file(const struct layout *layout);
