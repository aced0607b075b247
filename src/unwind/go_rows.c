#include "unwind/go_rows.h"

/* These move from a goroutine's stack to their thread's, where they are the first frame. */
static bool enters_thread_stack(const char *function)
{
    static const char *const names[] = {"runtime.systemstack", "runtime.mcall", "runtime.morestack",
                                        "runtime.asmcgocall"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (!strcmp(function, names[i]))
            return true;
    }
    return false;
}

bool go_find_row(const struct go_table *table, const struct architecture *architecture,
                 uint64_t address, bool is_return, struct cfi_row *row)
{
    struct go_frame frame;
    /* A call from C returns to the first byte of a function, which nothing has called. */
    if (!go_table_frame_layout(table, address, &frame) &&
        !(is_return && go_table_frame_layout(table, address + 1, &frame)))
        return false;
    /* Go's own tracebacks end at a signal, but ours go on to the code that it interrupted. */
    if ((frame.is_first && strcmp(frame.function, "runtime.sigtramp") != 0) ||
        (is_return && enters_thread_stack(frame.function))) {
        *row = root_row(architecture->return_column);
        return true;
    }
    /* A call from C builds a frame of the same size on the goroutine's stack. */
    bool is_callback = is_return && !strcmp(frame.function, "runtime.cgocallback");
    bool by_frame_pointer = frame.moves_stack && !is_callback;
    /* Only at a call is the prologue known to have saved the frame pointer. */
    bool has_record = architecture->arch == ARCH_X86_64 && is_return && frame.size;
    if (by_frame_pointer ? !has_record
                         : architecture->arch != ARCH_X86_64 && architecture->arch != ARCH_I386)
        return false;
    int32_t word = (int32_t)architecture->word_size;
    *row = (struct cfi_row){
        .cfa = {.base = architecture->stack_pointer, .offset = (int32_t)frame.size + word},
        .return_column = architecture->return_column};
    row->registers[row->return_column] = (struct recovery){RECOVERY_AT_OFFSET, -word};
    if (by_frame_pointer) {
        row->cfa.base = architecture->frame_pointer;
        row->cfa.offset = 2 * word;
    }
    if (has_record)
        row->registers[architecture->frame_pointer] =
            (struct recovery){RECOVERY_AT_OFFSET, -2 * word};
    return true;
}
