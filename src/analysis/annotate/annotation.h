/* One function's instructions and source lines, each with the samples that fell in it. It borrows
 * names from the catalog and the frame table, and does not change once made.
 *
 *     hot_spots_init(&spots, profile, event, frames, query);
 *     annotation_build(&annotation, &spots, frame, NULL);
 */
#pragma once

#include "analysis/annotate/hot_spots.h"
#include "analysis/annotate/source_files.h"
#include "image/disassembler.h"

struct annotation_options {
    bool intel; /* the syntax of x86 */
    struct source_places sources;
};

struct annotated_line {
    const char *file;
    uint32_t number;
    const char *text;    /* NULL if the file cannot be read */
    const char *inlined; /* the inlined function that it belongs to, or NULL */
    struct amount amount;
};

struct annotated_instruction {
    uint64_t address;   /* as objdump shows it; without a binary, as the recording has it */
    struct bytes bytes; /* empty without disassembly, when only sampled addresses are listed */
    const char *mnemonic, *operands; /* empty without disassembly */
    enum target_kind target_kind;
    uint64_t target;
    const char *target_name;           /* "main+0x1c", or NULL */
    bool is_jumped_to;                 /* from within the function */
    const struct annotated_line *line; /* or NULL */
    struct amount amount;
};

struct annotation {
    const char *function, *object, *event;
    struct amount amount;                              /* of the instructions together */
    struct amount whole;                               /* of the event */
    VECTOR(struct annotated_instruction) instructions; /* by address */
    VECTOR(struct annotated_line *) lines;             /* the heaviest first */
    struct warnings notes;                             /* what is missing or in doubt, and why */
    struct arena arena;
};

/* `frame` is any frame of the table. For an inlined function this shows the hottest function that
 * holds it. It cannot fail: `notes` says what is missing. `options` may be NULL. */
void annotation_build(struct annotation *annotation, const struct hot_spots *spots,
                      struct frame_id frame, const struct annotation_options *options);
void annotation_deinit(struct annotation *annotation);
