/* HotSpot. A compiled frame has a fixed size, and an interpreted one hangs on the frame pointer.
 * Only the innermost frame can be half built, and that takes most of this file. */
#include <stdio.h>

#include "runtime/hotspot/vm.h"
#include "unwind/x86_instruction.h"

/* The words of an interpreted frame, below its frame pointer. */
enum interpreted_slot {
    SLOT_CALLER_SP = 1,
    SLOT_CALLEE_SP, /* 0 unless it is in a call of Java code */
    SLOT_METHOD,
    SLOT_BYTECODE = 8,
};

#define LONGEST_PROLOGUE 256
#define LONGEST_EPILOGUE 16
/* How far a return address is looked for, in words, and how many frames beyond it must make sense.
 */
#define SEARCH_REACH 96
#define CHECKED_FRAMES 4
#define LARGEST_STUB_FRAME 4096
#define BARRIER_WORDS 3

static uint64_t slot_of(const struct foreign_frame *frame, enum interpreted_slot slot)
{
    return frame_word(frame, frame->fp - slot * STACK_WORD);
}

static bool has_interpreted_frame(struct vm *vm, const struct foreign_frame *frame)
{
    if (frame->fp % STACK_WORD || frame->fp < frame->sp + SLOT_BYTECODE * STACK_WORD)
        return false;
    uint64_t method = slot_of(frame, SLOT_METHOD), caller_sp = slot_of(frame, SLOT_CALLER_SP);
    return caller_sp > frame->fp && vm_has_code_at(vm, frame_word(frame, frame->fp + STACK_WORD)) &&
           vm_name_method(vm, method, NO_BYTECODE);
}

/* A compiled caller's stack pointer is not where the return address ends. */
static enum foreign_step leave_interpreted(struct foreign_frame *frame)
{
    uint64_t caller_sp = slot_of(frame, SLOT_CALLER_SP);
    enum foreign_step step = frame_leave(frame);
    frame->sp = MAX(frame->sp, caller_sp);
    return step;
}

static enum foreign_step leave_by_size(struct foreign_frame *frame, uint64_t size)
{
    uint64_t slot = frame->sp + size - STACK_WORD;
    return frame_return(frame, slot, frame_word(frame, slot - STACK_WORD));
}

/* For a frame that is whole. */
static enum foreign_step leave_blob(struct foreign_frame *frame, const struct blob *blob)
{
    return blob->frame_size ? leave_by_size(frame, blob->frame_size) : frame_leave(frame);
}

static bool is_in_call(struct vm *vm, const struct blob *blob, const struct foreign_frame *frame)
{
    return frame_may_return_to(frame, vm->memory, vm_original_address(vm, blob, frame));
}

/* A virtual thread that resumes brings back only its innermost frames. The last of them returns to
 * a stub that fetches more. */
static bool stands_for_heap_frames(struct vm *vm, const struct blob *blob,
                                   const struct foreign_frame *frame)
{
    return frame->is_return && !blob->method && strstr(blob->name, "continuation") &&
           !is_in_call(vm, blob, frame);
}

/* Whether a step that was a guess has led to real frames of Java's. */
static bool is_sound(struct vm *vm, struct foreign_frame frame)
{
    for (size_t depth = 0; depth < CHECKED_FRAMES; depth++) {
        struct blob blob;
        if (frame.ip == vm->call_stub_return)
            return frame.fp > frame.sp && frame.fp - frame.sp < LARGEST_STUB_FRAME;
        if (interval_holds(vm->interpreter, frame.ip))
            return has_interpreted_frame(vm, &frame);
        if (!vm_find_blob(vm, frame.ip - 1, &blob))
            return false;
        if (!is_in_call(vm, &blob, &frame))
            return stands_for_heap_frames(vm, &blob, &frame);
        enum foreign_step step = leave_blob(&frame, &blob);
        if (step != FOREIGN_STEPPED)
            return step == FOREIGN_OUTSIDE_COPY && blob.frame_size;
    }
    return true;
}

static bool try_return(struct vm *vm, struct foreign_frame *frame, uint64_t slot, uint64_t fp)
{
    struct foreign_frame caller = *frame;
    if (frame_return(&caller, slot, fp) != FOREIGN_STEPPED || !is_sound(vm, caller))
        return false;
    *frame = caller;
    return true;
}

/* For code that has pushed an unknown amount, and perhaps the frame pointer first. */
static bool search_return(struct vm *vm, struct foreign_frame *frame, uint64_t end)
{
    end = MIN(end, frame->sp + SEARCH_REACH * STACK_WORD);
    for (uint64_t slot = frame->sp; slot < end; slot += STACK_WORD) {
        if (!vm_has_code_at(vm, frame_word(frame, slot)))
            continue;
        uint64_t below = slot - STACK_WORD;
        if (try_return(vm, frame, slot,
                       frame->fp == below ? frame_word(frame, below) : frame->fp) ||
            (slot > frame->sp && try_return(vm, frame, slot, frame_word(frame, below))))
            return true;
    }
    return false;
}

/* How much the code from the entry has put on the stack by now. */
static uint64_t measure_prologue(struct vm *vm, const struct blob *blob, uint64_t ip)
{
    uint8_t code[LONGEST_PROLOGUE];
    size_t size = ip > blob->entry ? MIN(ip - blob->entry, sizeof code) : 0;
    uint64_t pushed = 0;
    struct x86_instruction instruction;
    if (!remote_read(vm->memory, blob->entry, code, size))
        return 0;
    for (size_t at = 0; x86_decode((struct bytes){code + at, size - at}, true, &instruction);
         at += instruction.size) {
        bool is_subtraction = (instruction.opcode == 0x81 || instruction.opcode == 0x83) &&
                              instruction.reg == 5 && !instruction.is_memory;
        if (code[at] == 0x55)
            pushed += STACK_WORD;
        else if (is_subtraction && instruction.rm == X86_STACK_POINTER)
            pushed += (uint64_t)instruction.immediate;
    }
    return pushed;
}

/* An epilogue drops the frame, pops the frame pointer, polls for a safepoint and returns. */
static bool leave_epilogue(struct vm *vm, struct foreign_frame *frame)
{
    uint8_t code[LONGEST_EPILOGUE];
    if (!remote_read(vm->memory, frame->ip, code, sizeof code))
        return false;
    if (code[0] == 0x5d)
        return try_return(vm, frame, frame->sp + STACK_WORD, frame_word(frame, frame->sp));
    bool polls = code[0] == 0x49 && code[1] == 0x3b && (code[2] == 0xa7 || code[2] == 0x67);
    bool has_polled = code[0] == 0x0f && code[1] == 0x87 && code[6] == 0xc3;
    return (code[0] == 0xc3 || polls || has_polled) && try_return(vm, frame, frame->sp, frame->fp);
}

static bool leave_innermost_framed(struct vm *vm, struct foreign_frame *frame,
                                   const struct blob *blob)
{
    if (frame->ip < blob->framed) {
        uint64_t slot = frame->sp + measure_prologue(vm, blob, frame->ip);
        bool has_own_fp = frame->fp == slot - STACK_WORD;
        return try_return(vm, frame, slot, has_own_fp ? frame_word(frame, frame->fp) : frame->fp);
    }
    uint64_t slot = frame->sp + blob->frame_size - STACK_WORD;
    return leave_epilogue(vm, frame) ||
           try_return(vm, frame, slot, frame_word(frame, slot - STACK_WORD));
}

/* Some stubs set up a frame pointer and some do not, and the JVM's own C++ calls them too. */
static bool leave_stub(struct vm *vm, struct foreign_frame *frame)
{
    if (!frame->is_return && try_return(vm, frame, frame->sp, frame->fp))
        return true;
    struct foreign_frame caller = *frame;
    if (frame->fp - frame->sp >= LARGEST_STUB_FRAME || has_interpreted_frame(vm, frame) ||
        frame_leave(&caller) != FOREIGN_STEPPED)
        return false;
    bool has_returned = vm_has_code_at(vm, caller.ip)
                            ? is_sound(vm, caller)
                            : frame_may_return_to(frame, vm->memory, caller.ip);
    /* The barrier at a method's entry pushes a few words before the frame pointer. */
    if (!has_returned && !search_return(vm, &caller, caller.sp + BARRIER_WORDS * STACK_WORD))
        return false;
    *frame = caller;
    return true;
}

static enum foreign_step leave_with_care(struct vm *vm, struct foreign_frame *frame,
                                         const struct blob *blob)
{
    if ((blob->frame_size ? leave_innermost_framed(vm, frame, blob) : leave_stub(vm, frame)) ||
        search_return(vm, frame, UINT64_MAX))
        return FOREIGN_STEPPED;
    return FOREIGN_STUCK;
}

static void add_name(const struct foreign_frame *frame, uint32_t number, placed_frames *frames)
{
    if (number)
        vector_push(frames, (struct placed_frame){named_frame_address(number), frame->sp});
}

/* While the interpreter enters or leaves a method, the frame pointer is still the caller's. */
static bool leave_unbuilt(struct vm *vm, struct foreign_frame *frame, bool has_frame)
{
    uint64_t callee_sp = slot_of(frame, SLOT_CALLEE_SP);
    /* From JDK 22 it is in words from the frame pointer. */
    if ((int64_t)callee_sp < 0)
        callee_sp = frame->fp + callee_sp * STACK_WORD;
    if (has_frame)
        return search_return(vm, frame, callee_sp);
    struct foreign_frame caller = *frame;
    bool is_begun = frame->fp - frame->sp < (SLOT_BYTECODE + 1) * STACK_WORD;
    if (is_begun && leave_interpreted(&caller) == FOREIGN_STEPPED && is_sound(vm, caller)) {
        *frame = caller;
        return true;
    }
    return search_return(vm, frame, UINT64_MAX);
}

static enum foreign_step step_interpreted(struct vm *vm, struct foreign_frame *frame,
                                          placed_frames *frames)
{
    const struct foreign_frame own = *frame;
    bool has_frame = frame->is_return || has_interpreted_frame(vm, frame);
    if (!frame->is_return && (leave_unbuilt(vm, frame, has_frame) || !has_frame)) {
        add_name(&own, vm_name_stub(vm, "Interpreter"), frames);
        return frame->sp != own.sp ? FOREIGN_STEPPED : FOREIGN_STUCK;
    }
    /* The innermost frame has its place in the bytecode in a register. */
    uint64_t method = slot_of(frame, SLOT_METHOD);
    int32_t bytecode = frame->is_return
                           ? vm_bytecode_index(vm, method, slot_of(frame, SLOT_BYTECODE))
                           : NO_BYTECODE;
    add_name(frame, vm_name_method(vm, method, bytecode) ?: vm_name_stub(vm, "Interpreter"),
             frames);
    return leave_interpreted(frame);
}

static enum foreign_step step_generated(struct vm *vm, struct foreign_frame *frame,
                                        placed_frames *frames)
{
    struct blob blob;
    if (!vm_find_blob(vm, frame->ip - frame->is_return, &blob) ||
        (frame->is_return && blob.method && !is_in_call(vm, &blob, frame)))
        return FOREIGN_STUCK;
    struct inlined_names names;
    const struct foreign_frame own = *frame;
    vm_name_code(vm, &blob, frame->is_return ? vm_original_address(vm, &blob, frame) : frame->ip,
                 frame->is_return, &names);
    if (stands_for_heap_frames(vm, &blob, frame)) {
        struct frame_name gap = {.function = "<frames on the heap>",
                                 .object = hotspot_runtime.object};
        names.numbers[0] = frame_names_add(vm->process->names, &gap);
        names.count = 1;
    }
    enum foreign_step step = frame->is_return && blob.frame_size
                                 ? leave_by_size(frame, blob.frame_size)
                                 : leave_with_care(vm, frame, &blob);
    /* Only Java calls a compiled method. If not, this one has taken the place of that which ran. */
    if (step == FOREIGN_STEPPED && blob.method && !vm_has_code_at(vm, frame->ip))
        step = FOREIGN_STUCK;
    if (!vm->process->has_own_names && (step != FOREIGN_STUCK || !blob.method))
        frame_add_names(&own, &names, frames);
    return step;
}

static enum foreign_step step(struct runtime_process *process, struct foreign_frame *frame,
                              placed_frames *frames)
{
    struct vm *vm = process->state;
    if (frame->is_in_file || !vm_has_code_at(vm, frame->ip))
        return FOREIGN_NOT_MINE;
    if (frame->ip == vm->call_stub_return) {
        add_name(frame, vm_name_stub(vm, "call_stub"), frames);
        return frame_leave(frame);
    }
    return interval_holds(vm->interpreter, frame->ip) ? step_interpreted(vm, frame, frames)
                                                      : step_generated(vm, frame, frames);
}

static uint32_t name_address(struct runtime_process *process, uint64_t address)
{
    struct vm *vm = process->state;
    struct blob blob;
    struct inlined_names names;
    if (!vm_find_blob(vm, address, &blob))
        return 0;
    vm_name_code(vm, &blob, address, false, &names);
    return names.count ? names.numbers[0] : 0;
}

static enum recognition recognise(const struct elf_file *file, void *facts,
                                  UNUSED char version[LONGEST_VERSION])
{
    return vm_exports_find(file, facts) ? RUNTIME_KNOWN : RUNTIME_ABSENT;
}

static enum recognition attach(struct runtime_process *process)
{
    struct vm *vm = process->state;
    vm->process = process;
    vm->memory = &process->memory;
    enum recognition recognition = vm_layout_read(process, &vm->layout);
    snprintf(process->version, sizeof process->version, "%u", vm->layout.version);
    return recognition != RUNTIME_KNOWN || vm_find_heaps(vm) ? recognition : RUNTIME_ABSENT;
}

static void detach(struct runtime_process *process)
{
    struct vm *vm = process->state;
    code_names_deinit(&vm->compiled);
    code_names_deinit(&vm->interpreted);
}

const struct runtime_kind hotspot_runtime = {
    .name = "Java",
    .object = "[java]",
    .remedy = "start it with -XX:+PreserveFramePointer, and run 'jcmd PID Compiler.perfmap' before "
              "the capture ends",
    .facts_size = sizeof(struct vm_exports),
    .state_size = sizeof(struct vm),
    .perf_map_goes_stale = true,
    .recognise = recognise,
    .attach = attach,
    .detach = detach,
    .step = step,
    .name_address = name_address,
};
