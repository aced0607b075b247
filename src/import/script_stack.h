/* Collects the frames of one sample of `perf script`. A frame waits here until the next arrives,
 * because a source line may follow it, and because an inlined one is in its caller's object. */
#pragma once

#include "import/importer.h"
#include "import/script_line.h"

struct waiting_frame {
    uint64_t address;
    size_t function, object, file, end; /* offsets in `texts` */
    uint32_t line;
    bool is_inlined;
};

struct script_stack {
    struct importer *importer;
    size_t depth;
    VECTOR(struct waiting_frame) waiting;
    struct output texts;
};

void script_stack_begin(struct script_stack *stack);
/* These two say why a frame cannot be used, or NULL. */
const char *script_stack_add(struct script_stack *stack, const struct script_frame *frame);
const char *script_stack_flush(struct script_stack *stack);
/* For the latest frame. False if there is none. */
bool script_stack_add_source(struct script_stack *stack, const struct script_source *source);
void script_stack_deinit(struct script_stack *stack);
