#include "unwind/unwind.h"

#include "base/hash.h"
#include "unwind/cfi.h"
#include "unwind/frame.h"
#include "unwind/module.h"

enum {
    CACHE_BITS = 13,
    CACHE_LINE_BYTES = 64,
    PREFETCHED_BYTES = 2048,
    /* A frame pointer further than this past the copy is taken for some other value. */
    LARGEST_FRAME = 1 << 20,
    LARGEST_SIGNAL_FRAME = 32 << 10,
    /* How far up the return to a thread's first frame is looked for, in words. */
    ROOT_REACH = 8,
    STUB_FRAME = 16,
    X86_DIRECT_CALL = 0xe8,
    X86_DIRECT_CALL_SIZE = 5,
};

struct cached_rule {
    const struct unwind_module *module;
    uint64_t place; /* the offset, the architecture, the source, and whether it is in a call */
    struct rule rule;
};

enum rule_source {
    BY_TABLE,
    BY_READING
};

struct unwinder {
    struct cached_rule cache[1 << CACHE_BITS];
};

struct walk {
    struct unwinder *unwinder;
    const struct unwind_request *request;
    const struct architecture *architecture;
    struct stack_copy stack;
    struct frame_state frame;
    struct unwind_module *module; /* NULL in generated code */
    uint64_t offset;
    /* The instruction pointer follows a call, instead of being where the thread was stopped. */
    bool is_return;
    /* The stack pointer is only a lower bound, after a frame record that may lie anywhere. */
    bool is_stack_pointer_loose;
    /* Every step goes by its row, so that no register is forgotten. */
    bool keeps_all_registers;
    bool has_forgotten_registers, wants_all_registers;
    bool has_changed_stacks;
    bool may_be_foreign; /* other code may come to this address unseen, so it gets no rule */
    enum unwind_outcome outcome;
};

struct unwinder *unwinder_create(void)
{
    return NEW(struct unwinder);
}

void unwinder_destroy(struct unwinder *unwinder)
{
    free(unwinder);
}

/* This and every step return whether the walk goes on. */
static bool stop(struct walk *walk, enum unwind_outcome outcome)
{
    walk->outcome = outcome;
    return false;
}

/* Valid until the next call. */
static ALWAYS_INLINE const struct rule *find_rule(struct walk *walk, enum rule_source source)
{
    struct unwind_module *module = walk->module;
    uint64_t place = walk->offset << 8 | (uint64_t)walk->request->arch << 2 |
                     (uint64_t)source << 1 | walk->is_return;
    uint64_t hash = (place ^ (uintptr_t)module << 24) * UINT64_C(0x9e3779b97f4a7c15);
    struct cached_rule *cached = &walk->unwinder->cache[hash >> (64 - CACHE_BITS)];
    if (UNLIKELY(cached->module != module || cached->place != place))
        *cached =
            (struct cached_rule){module, place,
                                 (source == BY_TABLE ? module_compile_rule : module_read_rule)(
                                     module, walk->request->arch, walk->offset, walk->is_return)};
    return &cached->rule;
}

static ALWAYS_INLINE bool find_code(struct walk *walk, uint64_t address)
{
    walk->frame.values[walk->architecture->instruction_pointer] = address;
    struct unwind_code code =
        walk->request->find_code(walk->request->context, address - walk->is_return);
    walk->module = code.kind == UNWIND_CODE_MODULE ? code.module : NULL;
    walk->offset = code.offset;
    return code.kind != UNWIND_CODE_NONE;
}

/* Moves to the caller's code, if there is code at that address. */
static ALWAYS_INLINE bool enter(struct walk *walk, uint64_t address, bool is_return)
{
    walk->is_return = is_return;
    for (const uint8_t *bits = walk->architecture->address_bits; *bits; bits++)
        if (LIKELY(find_code(walk, address & UINT64_MAX >> (64 - *bits))))
            return true;
    return false;
}

/* Some runtimes mark their first frame by a return address of 0. */
static ALWAYS_INLINE bool return_to(struct walk *walk, uint64_t address)
{
    if (UNLIKELY(!address))
        return stop(walk, walk->is_return ? UNWIND_COMPLETE : UNWIND_BAD_FRAME);
    return enter(walk, address, true) || stop(walk, UNWIND_BAD_FRAME);
}

static ALWAYS_INLINE void forget_other_registers(struct walk *walk)
{
    const struct architecture *architecture = walk->architecture;
    walk->frame.known &= register_bit(architecture->stack_pointer) |
                         register_bit(architecture->frame_pointer) |
                         register_bit(architecture->instruction_pointer);
}

static bool step_by_frame_pointer(struct walk *walk)
{
    const struct architecture *architecture = walk->architecture;
    const struct stack_copy *stack = &walk->stack;
    uint64_t *values = walk->frame.values;
    uint64_t record, saved, return_address, word = stack->word_size;
    if (frame_get(&walk->frame, architecture->frame_pointer, &record) != STEP_TAKEN ||
        record < values[architecture->stack_pointer] || record & (word - 1))
        return stop(walk, UNWIND_MISSING_RULES);
    if (!stack_read(stack, record, &saved) || !stack_read(stack, record + word, &return_address))
        return stop(walk, record - stack->address < stack->bytes.size + LARGEST_FRAME
                              ? UNWIND_SHORT_STACK
                              : UNWIND_MISSING_RULES);
    values[architecture->frame_pointer] = saved;
    values[architecture->stack_pointer] = record + 2 * word;
    walk->is_stack_pointer_loose = !architecture->frame_record_is_on_top;
    forget_other_registers(walk);
    return (return_address && enter(walk, return_address, true)) ||
           stop(walk, UNWIND_MISSING_RULES);
}

static bool take_row(struct walk *walk, const struct cfi_row *row)
{
    if (walk->is_stack_pointer_loose)
        return step_by_frame_pointer(walk);
    const uint64_t *stack_pointer = &walk->frame.values[walk->architecture->stack_pointer];
    uint64_t before = *stack_pointer;
    enum step_result result = frame_step(&walk->frame, row, &walk->stack, walk->architecture);
    walk->wants_all_registers = result == STEP_UNKNOWN_REGISTER && walk->has_forgotten_registers;
    if (result != STEP_TAKEN)
        return stop(walk, result == STEP_OUTSIDE_COPY ? UNWIND_SHORT_STACK : UNWIND_BAD_FRAME);
    uint64_t address = walk->frame.values[walk->architecture->instruction_pointer];
    if (!row->is_signal_frame)
        return return_to(walk, address);
    walk->has_changed_stacks = *stack_pointer - before > LARGEST_SIGNAL_FRAME;
    return enter(walk, address, false) || stop(walk, UNWIND_BAD_FRAME);
}

static bool step_by_row(struct walk *walk)
{
    struct cfi_row row;
    return module_find_row(walk->module, walk->offset, walk->is_return, &row)
               ? take_row(walk, &row)
               : stop(walk, UNWIND_MISSING_RULES);
}

/* A function that has saved the frame pointer points it at that slot, which gives its CFA. */
static bool tighten_stack_pointer(struct walk *walk, const struct rule *rule)
{
    uint64_t *values = walk->frame.values;
    uint64_t cfa = values[walk->architecture->frame_pointer] - (uint64_t)rule->frame_pointer_offset;
    uint64_t stack_pointer = cfa - (uint64_t)rule->cfa_offset;
    if (rule->kind == RULE_FROM_STACK_POINTER) {
        if (!rule->frame_pointer_offset ||
            stack_pointer < values[walk->architecture->stack_pointer])
            return false;
        values[walk->architecture->stack_pointer] = stack_pointer;
    }
    walk->is_stack_pointer_loose = false;
    return true;
}

static ALWAYS_INLINE bool step_by_rule(struct walk *walk, const struct rule *rule)
{
    const struct architecture *architecture = walk->architecture;
    uint64_t *stack_pointer = &walk->frame.values[architecture->stack_pointer];
    uint64_t *frame_pointer = &walk->frame.values[architecture->frame_pointer];
    if (UNLIKELY(!rule->return_offset ||
                 (!(walk->frame.known & register_bit(architecture->frame_pointer)) &&
                  rule->kind != RULE_FROM_STACK_POINTER)))
        return step_by_row(walk);
    uint64_t cfa = (rule->kind == RULE_FROM_STACK_POINTER ? *stack_pointer : *frame_pointer) +
                   (uint64_t)rule->cfa_offset;
    uint64_t return_address;
    if (UNLIKELY(cfa <= *stack_pointer))
        return stop(walk, UNWIND_BAD_FRAME);
    if (!stack_read(&walk->stack, cfa + (uint64_t)rule->return_offset, &return_address))
        return stop(walk, UNWIND_SHORT_STACK);
    /* A slot below the copy has been popped, so the register already has the caller's value. */
    if (rule->frame_pointer_offset &&
        stack_read(&walk->stack, cfa + (uint64_t)rule->frame_pointer_offset, frame_pointer))
        walk->frame.known |= register_bit(architecture->frame_pointer);
    *stack_pointer = cfa;
    forget_other_registers(walk);
    walk->has_forgotten_registers = true;
    return return_to(walk, return_address);
}

static ALWAYS_INLINE void note_rule(const struct walk *walk, const struct rule *rule)
{
    const struct unwind_request *request = walk->request;
    if (UNLIKELY(request->note_rule) && !walk->may_be_foreign)
        request->note_rule(
            request->context,
            walk->frame.values[walk->architecture->instruction_pointer] - walk->is_return, rule);
}

/* Whether the walk is where a call, a signal or the start of a coroutine would return to. */
static bool is_at_return(struct walk *walk)
{
    if (!walk->module || module_ends_call(walk->module, walk->offset))
        return true;
    enum rule_kind kind = find_rule(walk, BY_TABLE)->kind;
    return kind == RULE_SIGNAL || kind == RULE_ROOT;
}

/* Takes the step only if it leads to code that returns there. */
static bool try_rule(struct walk *walk, struct rule rule, bool must_reach_root)
{
    struct walk trial = *walk;
    if (!step_by_rule(&trial, &rule) || !is_at_return(&trial) ||
        (must_reach_root && (!trial.module || find_rule(&trial, BY_TABLE)->kind != RULE_ROOT)))
        return false;
    note_rule(walk, &rule);
    *walk = trial;
    return true;
}

/* The function that calls main, or a thread's function, has no epilogue to read. But only one word
 * of a stack returns to its first frame. */
static bool try_root(struct walk *walk)
{
    int32_t word = (int32_t)walk->stack.word_size;
    for (int32_t words = 1; walk->is_return && words <= ROOT_REACH; words++) {
        struct rule rule = {
            .kind = RULE_FROM_STACK_POINTER, .cfa_offset = words * word, .return_offset = -word};
        if (try_rule(walk, rule, true))
            return true;
    }
    return false;
}

/* Whether the frame pointer leads to a return into code. */
static bool has_frame_record(const struct walk *walk)
{
    const struct unwind_request *request = walk->request;
    uint64_t record, address;
    return frame_get(&walk->frame, walk->architecture->frame_pointer, &record) == STEP_TAKEN &&
           record >= walk->frame.values[walk->architecture->stack_pointer] &&
           stack_read(&walk->stack, record + walk->stack.word_size, &address) &&
           request->find_code(request->context, address - 1).kind != UNWIND_CODE_NONE;
}

static bool is_frame_record(const struct rule *rule, int32_t word)
{
    return rule->kind == RULE_FROM_FRAME_POINTER && rule->cfa_offset == 2 * word &&
           rule->frame_pointer_offset == -2 * word;
}

static bool step_by_reading(struct walk *walk)
{
    struct rule read = *find_rule(walk, BY_READING);
    if (read.kind != RULE_MISSING && !is_frame_record(&read, (int32_t)walk->stack.word_size) &&
        try_rule(walk, read, false))
        return true;
    return !has_frame_record(walk) && try_root(walk);
}

/* Whether the return address in this slot follows a call in a file, and one through a pointer if
 * `must_be_indirect`. */
static bool returns_into_file(const struct walk *walk, uint64_t slot, bool must_be_indirect)
{
    uint64_t address;
    if (!stack_read(&walk->stack, slot, &address))
        return false;
    struct unwind_code code = walk->request->find_code(walk->request->context, address - 1);
    if (code.kind != UNWIND_CODE_MODULE || !module_ends_call(code.module, code.offset))
        return false;
    struct bytes call = module_code(code.module, code.offset + 1 - X86_DIRECT_CALL_SIZE);
    return !must_be_indirect || (call.size && call.data[0] != X86_DIRECT_CALL);
}

/* Whether the frame pointer may lead to a record of the generated code's own. That of an outer
 * function in a file returns into a file too, or into a stub that does. `is_sound` says whether
 * it may lead to any record, if only beyond the copy. */
static bool may_have_own_record(const struct walk *walk, uint64_t stub_end, bool *is_sound)
{
    uint64_t record = 0;
    frame_get(&walk->frame, walk->architecture->frame_pointer, &record);
    uint64_t above = record - walk->stack.address, copied = walk->stack.bytes.size;
    if (!has_frame_record(walk)) {
        *is_sound = above + 16 > copied && above < copied + LARGEST_FRAME;
        return false;
    }
    *is_sound = true;
    return record < stub_end || !(returns_into_file(walk, record + 8, false) ||
                                  returns_into_file(walk, record + 8 + STUB_FRAME, true));
}

/* A generated stub such as Python's only aligns the stack and calls, so the frame pointer is still
 * some outer function's. A recording does not have its code, so it is known by its return address.
 * Where the frame pointer could be followed instead, that must follow a call through a pointer. */
static bool step_over_stub(struct walk *walk)
{
    static const struct rule stub = {
        .kind = RULE_FROM_STACK_POINTER, .cfa_offset = STUB_FRAME, .return_offset = -8};
    uint64_t end = walk->frame.values[walk->architecture->stack_pointer] + STUB_FRAME;
    bool has_record;
    return walk->request->arch == ARCH_X86_64 && walk->is_return &&
           !may_have_own_record(walk, end, &has_record) &&
           returns_into_file(walk, end - 8, has_record) && try_rule(walk, stub, false);
}

/* False if the frame is not the runtime's. Else `goes_on` says whether the walk does. */
static bool step_by_runtime(struct walk *walk, bool *goes_on)
{
    const struct architecture *architecture = walk->architecture;
    uint64_t *values = walk->frame.values;
    struct foreign_frame frame = {.ip = values[architecture->instruction_pointer],
                                  .sp = values[architecture->stack_pointer],
                                  .is_return = walk->is_return,
                                  .is_in_file = walk->module,
                                  .stack = &walk->stack,
                                  .request = walk->request};
    frame_get(&walk->frame, architecture->frame_pointer, &frame.fp);
    enum foreign_step step = walk->request->step_foreign(walk->request->context, &frame);
    if (step == FOREIGN_NOT_MINE)
        return false;
    *goes_on = step == FOREIGN_STEPPED && frame.sp > values[architecture->stack_pointer] &&
               enter(walk, frame.ip, true);
    if (!*goes_on)
        walk->outcome = step == FOREIGN_OUTSIDE_COPY ? UNWIND_SHORT_STACK : UNWIND_FOREIGN_STUCK;
    values[architecture->stack_pointer] = frame.sp;
    frame_set(&walk->frame, architecture->frame_pointer, frame.fp);
    forget_other_registers(walk);
    return true;
}

static bool find_generated_row(struct walk *walk, struct cfi_row *row)
{
    const struct unwind_request *request = walk->request;
    uint64_t address =
                 walk->frame.values[walk->architecture->instruction_pointer] - walk->is_return,
             offset;
    struct bytes eh_frame;
    if (!request->find_generated ||
        !request->find_generated(request->context, address, &eh_frame, &offset))
        return false;
    walk->may_be_foreign = true;
    return cfi_find_generated_row(eh_frame, walk->stack.word_size, offset, row);
}

static bool step_without_table(struct walk *walk)
{
    static const struct rule missing = {.kind = RULE_MISSING};
    bool goes_on;
    walk->may_be_foreign = walk->request->step_foreign && walk->request->arch == ARCH_X86_64;
    if (walk->may_be_foreign && step_by_runtime(walk, &goes_on))
        return goes_on;
    if (walk->module && walk->architecture->read_rule && step_by_reading(walk))
        return true;
    struct cfi_row row;
    if (!walk->module && find_generated_row(walk, &row))
        return take_row(walk, &row);
    if (!walk->module && step_over_stub(walk))
        return true;
    note_rule(walk, &missing);
    return step_by_frame_pointer(walk);
}

static ALWAYS_INLINE bool step(struct walk *walk)
{
    const struct rule *rule = walk->module ? find_rule(walk, BY_TABLE) : NULL;
    if (!rule || rule->kind == RULE_MISSING)
        return step_without_table(walk);
    walk->may_be_foreign = false;
    note_rule(walk, rule);
    if (rule->kind == RULE_ROOT)
        return stop(walk, UNWIND_COMPLETE);
    if (UNLIKELY(rule->kind == RULE_NEEDS_ROW || rule->kind == RULE_SIGNAL))
        return step_by_row(walk);
    if (UNLIKELY(walk->is_stack_pointer_loose) && !tighten_stack_pointer(walk, rule))
        return stop(walk, UNWIND_MISSING_RULES);
    return UNLIKELY(walk->keeps_all_registers) ? step_by_row(walk) : step_by_rule(walk, rule);
}

static void load_registers(struct walk *walk)
{
    const struct architecture *architecture = walk->architecture;
    uint64_t by_kernel_number[64], mask = walk->request->register_mask;
    const uint64_t *next = walk->request->registers;
    for (uint64_t left = mask; left; left &= left - 1)
        by_kernel_number[__builtin_ctzll(left)] = *next++;
    uint64_t width = UINT64_MAX >> (64 - architecture->word_size * 8);
    for (unsigned number = 0; number <= architecture->instruction_pointer; number++) {
        unsigned kernel_number = architecture->kernel_numbers[number];
        if (mask & register_bit(kernel_number))
            frame_set(&walk->frame, number, by_kernel_number[kernel_number] & width);
    }
}

/* The copy is rarely in the processor's cache, and each step's address depends on the last read. */
static ALWAYS_INLINE void prefetch_stack(struct bytes stack)
{
    for (size_t at = 0; at < MIN(stack.size, (size_t)PREFETCHED_BYTES); at += CACHE_LINE_BYTES)
        __builtin_prefetch(stack.data + at, 0, 1);
}

/* Returns the number of addresses. `most` is at least 1. */
static size_t run(struct walk *walk, uint64_t *addresses, size_t most)
{
    const struct architecture *architecture = walk->architecture;
    walk->outcome = UNWIND_BAD_FRAME;
    walk->is_return = walk->request->starts_in_call;
    prefetch_stack(walk->request->stack);
    load_registers(walk);
    if (frame_get(&walk->frame, architecture->instruction_pointer, &addresses[0]) != STEP_TAKEN)
        return 0;
    walk->stack = (struct stack_copy){walk->request->stack, 0, architecture->word_size};
    bool has_stack =
        frame_get(&walk->frame, architecture->stack_pointer, &walk->stack.address) == STEP_TAKEN;
    uint64_t *stack_pointers = walk->request->stack_pointers;
    if (stack_pointers)
        stack_pointers[0] = walk->stack.address;
    if (!has_stack || !find_code(walk, addresses[0]))
        return 1;
    size_t count = 1;
    while (step(walk)) {
        if (count == most) {
            walk->outcome = UNWIND_TOO_DEEP;
            break;
        }
        if (UNLIKELY(stack_pointers))
            stack_pointers[count] = walk->frame.values[architecture->stack_pointer];
        addresses[count++] =
            walk->frame.values[architecture->instruction_pointer] + !walk->is_return;
    }
    return count;
}

/* How many of the kernel's return addresses the walk has passed, or all if they are not its own.
 * The kernel followed the same records, which in the copy can be followed again. */
static size_t count_passed(const struct walk *walk, uint64_t record, size_t count)
{
    const uint8_t *chain = walk->request->frame_pointer_chain.data;
    uint64_t stack_pointer = walk->frame.values[walk->architecture->stack_pointer], address;
    size_t passed = 0;
    for (; passed < count && stack_read(&walk->stack, record + walk->stack.word_size, &address);
         passed++) {
        if (!walk->has_changed_stacks && record >= stack_pointer)
            break;
        if (address != load_u64(chain + 8 * passed, false) ||
            !stack_read(&walk->stack, record, &record))
            return count;
    }
    return passed;
}

/* A function without a frame pointer hides its caller from this chain, so the stack is whole only
 * if all had one. Returns the new number of addresses. */
static size_t follow_kernel_chain(struct walk *walk, uint64_t *addresses, size_t count, size_t most)
{
    const struct architecture *architecture = walk->architecture;
    struct bytes chain = walk->request->frame_pointer_chain;
    struct walk start = {.request = walk->request, .architecture = architecture};
    load_registers(&start);
    size_t size = chain.size / 8;
    size_t next = count_passed(walk, start.frame.values[architecture->frame_pointer], size);
    for (bool has_all = true; next < size && count < most; next++) {
        has_all &= !walk->module || find_rule(walk, BY_TABLE)->kind == RULE_FROM_FRAME_POINTER;
        if (!enter(walk, load_u64(chain.data + 8 * next, false), true) || !is_at_return(walk))
            break;
        addresses[count++] = walk->frame.values[architecture->instruction_pointer];
        if (walk->module && find_rule(walk, BY_TABLE)->kind == RULE_ROOT) {
            walk->outcome = has_all ? UNWIND_COMPLETE : walk->outcome;
            break;
        }
    }
    return count;
}

enum unwind_outcome unwinder_walk(struct unwinder *unwinder, const struct unwind_request *request,
                                  uint64_t *addresses, size_t most, size_t *count)
{
    const struct architecture *architecture = architecture_find(request->arch);
    *count = 0;
    if (!architecture)
        return UNWIND_MISSING_RULES;
    if (!most)
        return UNWIND_TOO_DEEP;
    struct walk walk = {unwinder, request, architecture};
    *count = run(&walk, addresses, most);
    if (UNLIKELY(walk.wants_all_registers)) {
        walk = (struct walk){unwinder, request, architecture, .keeps_all_registers = true};
        *count = run(&walk, addresses, most);
    }
    if (LIKELY(walk.outcome == UNWIND_COMPLETE))
        return UNWIND_COMPLETE;
    if (walk.has_changed_stacks && walk.outcome == UNWIND_SHORT_STACK)
        walk.outcome = UNWIND_OTHER_STACK;
    if (*count && request->frame_pointer_chain.size && !request->stack_pointers)
        *count = follow_kernel_chain(&walk, addresses, *count, most);
    return walk.outcome;
}
