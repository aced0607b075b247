/* V8, as node has it. Every frame hangs on the frame pointer. Optimised code is named by its
 * address, and other code by the bytecode in its frame, because a closure may have moved or died by
 * the time that it is read. */
#include "runtime/v8/heap.h"

/* The words of a frame, below its frame pointer. */
enum frame_slot {
    SLOT_CONTEXT = 1, /* in a frame of V8's own, a small number instead */
    SLOT_CLOSURE,
    SLOT_BYTECODE = 4,
    SLOT_FIRST_FEEDBACK,
    SLOT_LAST_FEEDBACK,
};

#define FEEDBACK_SHARED 24
#define LARGEST_FRAME_TYPE 64
#define MOST_OWNERS ((size_t)1 << 18)
/* How much V8's own code pushes without making a frame, in words. */
#define SEARCH_REACH 24
#define LONGEST_PROLOGUE 64
#define LONGEST_EPILOGUE 32

static uint64_t slot_of(const struct foreign_frame *frame, uint64_t slot)
{
    uint64_t address = frame->fp - slot * STACK_WORD;
    return address >= frame->sp ? frame_word(frame, address) : 0;
}

/* The shared part of the function that runs this bytecode, or 0. */
static uint64_t find_owner(struct v8_heap *heap, const struct foreign_frame *frame,
                           uint64_t bytecode)
{
    if (!v8_is(heap, bytecode, V8_BYTECODE))
        return 0;
    if (heap->owners.count > MOST_OWNERS)
        table_clear(&heap->owners);
    uint64_t *owner = &u64_table_get(&heap->owners, bytecode)->value;
    if (v8_owns_bytecode(heap, *owner, bytecode))
        return *owner;
    /* A closure that has moved leaves its members behind for a while. */
    *owner =
        frame ? v8_member(heap, slot_of(frame, SLOT_CLOSURE), heap->layout->function_shared) : 0;
    for (uint64_t slot = SLOT_FIRST_FEEDBACK; frame && slot <= SLOT_LAST_FEEDBACK; slot++) {
        if (!v8_owns_bytecode(heap, *owner, bytecode) &&
            v8_is(heap, slot_of(frame, slot), V8_FEEDBACK))
            *owner = v8_member(heap, slot_of(frame, slot), FEEDBACK_SHARED);
    }
    return v8_owns_bytecode(heap, *owner, bytecode) ? *owner : 0;
}

static void name_owner(struct v8_heap *heap, const struct foreign_frame *frame, uint64_t bytecode,
                       struct inlined_names *names)
{
    names->numbers[0] = v8_name_function(heap, find_owner(heap, frame, bytecode));
    names->count = names->numbers[0] != 0;
}

/* Code that has only just been seen may have taken the place of that which ran. */
static void name_code(struct v8_heap *heap, const struct foreign_frame *frame,
                      const struct v8_code *code, bool has_frame, struct inlined_names *names)
{
    names->count = 0;
    if (code->bytecode && (!has_frame || slot_of(frame, SLOT_BYTECODE) == code->bytecode)) {
        name_owner(heap, frame, code->bytecode, names);
    } else if (code->is_pattern) {
        names->numbers[names->count++] = v8_name_pattern(heap);
    } else if (code->shared) {
        uint64_t claimed = has_frame && !v8_code_is_settled(heap, code)
                               ? v8_shared_of(heap, slot_of(frame, SLOT_CLOSURE))
                               : 0;
        if (!claimed || claimed == code->shared)
            v8_name_optimised(heap, code, frame->ip - frame->is_return, names);
    }
}

static const uint8_t *find_bytes(struct v8_heap *heap, uint64_t address, uint8_t *buffer,
                                 size_t size, const char *wanted)
{
    return remote_read(heap->memory, address, buffer, size)
               ? memmem(buffer, size, wanted, strlen(wanted))
               : NULL;
}

/* Where the return address is, if the innermost code has yet to make its frame or has left it. */
static uint64_t find_loose_return(struct v8_heap *heap, const struct foreign_frame *frame,
                                  const struct v8_code *code)
{
    static const char enter[] = "\x55\x48\x89\xe5", leave[] = "\x48\x8b\xe5\x5d";
    uint8_t bytes[LONGEST_PROLOGUE];
    uint64_t offset = frame->ip - code->start;
    /* Baseline code calls a built-in to make its frame. */
    if (code->bytecode)
        return offset < LONGEST_PROLOGUE && slot_of(frame, SLOT_BYTECODE) != code->bytecode
                   ? frame->sp
                   : 0;
    if (frame->is_return)
        return 0;
    const uint8_t *push =
        offset < sizeof bytes ? find_bytes(heap, code->start, bytes, sizeof bytes, enter) : NULL;
    if (push && offset <= (uint64_t)(push - bytes) + 1)
        return frame->sp + (offset > (uint64_t)(push - bytes) ? STACK_WORD : 0);
    return find_bytes(heap, frame->ip - LONGEST_EPILOGUE, bytes, LONGEST_EPILOGUE, leave)
               ? frame->sp
               : 0;
}

static enum foreign_step step_generated(struct v8_heap *heap, struct foreign_frame *frame,
                                        placed_frames *frames)
{
    struct v8_code code;
    if (!v8_find_code(heap, frame->ip - frame->is_return, &code))
        return frame_leave(frame);
    uint64_t slot = find_loose_return(heap, frame, &code);
    if (slot && !frame_may_return_to(frame, heap->memory, frame_word(frame, slot)))
        slot = 0;
    struct inlined_names names;
    name_code(heap, frame, &code, !slot, &names);
    if (!heap->process->has_own_names)
        frame_add_names(frame, &names, frames);
    return slot ? frame_return(frame, slot, frame->fp) : frame_leave(frame);
}

/* Whether the frame pointer leads to the frame of a function in a script. */
static bool has_script_frame(struct v8_heap *heap, const struct foreign_frame *frame)
{
    uint64_t closure = slot_of(frame, SLOT_CLOSURE);
    if (!v8_is_object(slot_of(frame, SLOT_CONTEXT)) || !v8_is_object(closure))
        return false;
    uint64_t shared = v8_shared_of(heap, closure);
    return !shared || v8_name_function(heap, shared);
}

/* Whether it leads to a frame of V8's own, which starts with its type, or to one that is only
 * begun. */
static bool has_typed_frame(struct v8_heap *heap, const struct foreign_frame *frame)
{
    uint64_t type = slot_of(frame, SLOT_CONTEXT);
    return (frame->fp == frame->sp || (type && type <= LARGEST_FRAME_TYPE && !(type & V8_TAG))) &&
           frame_may_return_to(frame, heap->memory, frame_word(frame, frame->fp + STACK_WORD));
}

/* The interpreter and V8's other built-in code are in its file, and much of it makes no frame. */
static enum foreign_step step_built_in(struct v8_heap *heap, struct foreign_frame *frame,
                                       placed_frames *frames)
{
    if (!has_script_frame(heap, frame))
        return has_typed_frame(heap, frame) ? frame_leave(frame) : FOREIGN_NOT_MINE;
    uint64_t end =
        MIN(frame->fp - SLOT_CLOSURE * STACK_WORD, frame->sp + SEARCH_REACH * STACK_WORD);
    for (uint64_t slot = frame->sp; !frame->is_return && slot < end; slot += STACK_WORD) {
        if (frame_may_return_to(frame, heap->memory, frame_word(frame, slot)))
            return frame_return(frame, slot, frame->fp);
    }
    struct inlined_names names;
    name_owner(heap, frame, slot_of(frame, SLOT_BYTECODE), &names);
    frame_add_names(frame, &names, frames);
    return frame_leave(frame);
}

static enum foreign_step step(struct runtime_process *process, struct foreign_frame *frame,
                              placed_frames *frames)
{
    return (frame->is_in_file ? step_built_in : step_generated)(process->state, frame, frames);
}

static uint32_t name_address(struct runtime_process *process, uint64_t address)
{
    struct v8_heap *heap = process->state;
    struct v8_code code;
    struct inlined_names names = {0};
    if (!v8_find_code(heap, address, &code))
        return 0;
    if (code.is_pattern)
        return v8_name_pattern(heap);
    if (code.shared)
        v8_name_optimised(heap, &code, address, &names);
    else
        name_owner(heap, NULL, code.bytecode, &names);
    return names.count ? names.numbers[0] : 0;
}

static enum recognition attach(struct runtime_process *process)
{
    *(struct v8_heap *)process->state = (struct v8_heap){
        .process = process, .memory = &process->memory, .layout = process->binary->facts};
    return RUNTIME_KNOWN;
}

static void detach(struct runtime_process *process)
{
    struct v8_heap *heap = process->state;
    code_names_deinit(&heap->functions);
    code_names_deinit(&heap->compiled);
    v8_forget_scripts(heap);
    table_deinit(&heap->code_starts);
    table_deinit(&heap->owners);
    table_deinit(&heap->unread);
    table_deinit(&heap->seen);
}

const struct runtime_kind v8_runtime = {
    .name = "node",
    .object = "[javascript]",
    .remedy = "start it with --perf-basic-prof --interpreted-frames-native-stack",
    .facts_size = sizeof(struct v8_layout),
    .state_size = sizeof(struct v8_heap),
    .recognise = v8_recognise,
    .attach = attach,
    .detach = detach,
    .step = step,
    .name_address = name_address,
};
