#include "unwind/x86_code.h"

#include "unwind/x86_instruction.h"

enum {
    MOST_INSTRUCTIONS = 4096,
    MOST_BRANCHES = 256,
    LARGEST_FRAME = 1 << 30,
    /* So many show that a function has a frame record, which spares the way to its far end. */
    TELLING_SPILLS = 3,
};

/* A value in terms of the two registers as they were where the reading began. */
struct value {
    enum {
        FROM_NOTHING, /* unknown */
        FROM_STACK_POINTER,
        FROM_FRAME_POINTER
    } origin;
    bool is_loaded; /* from that address */
    int64_t offset;
};

struct path {
    uint64_t address;
    struct value stack_pointer, frame_pointer;
    struct value saved_at;  /* where the first frame pointer has been pushed */
    struct value pushed_at; /* the latest push, which is no caller's return address */
    /* The highest stack pointer at a call. If that call never returns, the next function follows,
     * which shows in that it returns without having freed anything. */
    int64_t at_call;
    unsigned spills; /* of registers, to places below the first frame pointer */
};

struct search {
    int64_t word;
    size_t waiting_count, seen_count;
    struct path waiting[MOST_BRANCHES];
    uint64_t seen[MOST_BRANCHES];
};

enum flow {
    FLOW_ON,
    FLOW_ENDED,
    FLOW_RETURNS
};

static const struct value first_frame_pointer = {.origin = FROM_FRAME_POINTER};

static bool is_call(const struct x86_instruction *instruction)
{
    return instruction->opcode == 0xe8 ||
           (instruction->opcode == 0xff && instruction->reg % 8 == 2);
}

static bool is_whole_call(struct bytes code, size_t size, bool is_64_bit)
{
    struct x86_instruction instruction;
    return code.size && (*code.data == 0xe8 || *code.data == 0xff) &&
           x86_decode(code, is_64_bit, &instruction) && instruction.size == size &&
           is_call(&instruction);
}

bool x86_ends_call(const struct layout *layout, uint64_t address)
{
    for (size_t size = 2; size <= X86_LONGEST_CALL; size++) {
        if (is_whole_call(layout_region_from(layout, address + 1 - size).bytes, size,
                          layout->word_size == 8))
            return true;
    }
    return false;
}

bool x86_bytes_end_call(struct bytes code, bool is_64_bit)
{
    for (size_t size = 2; size <= MIN(code.size, (size_t)X86_LONGEST_CALL); size++) {
        if (is_whole_call((struct bytes){code.data + code.size - size, size}, size, is_64_bit))
            return true;
    }
    return false;
}

static bool are_equal(struct value a, struct value b)
{
    return a.origin && a.origin == b.origin && a.is_loaded == b.is_loaded && a.offset == b.offset;
}

static struct value plus(struct value value, int64_t addend)
{
    value.offset += addend;
    return value.is_loaded && addend ? (struct value){0} : value;
}

static struct value value_of(const struct path *path, unsigned number)
{
    return number == X86_STACK_POINTER   ? path->stack_pointer
           : number == X86_FRAME_POINTER ? path->frame_pointer
                                         : (struct value){0};
}

static void set(struct path *path, unsigned number, struct value value)
{
    if (number == X86_STACK_POINTER)
        path->stack_pointer = value;
    else if (number == X86_FRAME_POINTER)
        path->frame_pointer = value;
}

static struct value load(const struct path *path, struct value address)
{
    if (are_equal(address, path->saved_at))
        return first_frame_pointer;
    return address.is_loaded ? (struct value){0}
                             : (struct value){address.origin, true, address.offset};
}

static void store(struct path *path, struct value address, unsigned number)
{
    path->spills += address.origin == FROM_FRAME_POINTER && !address.is_loaded &&
                    address.offset < -16 && address.offset % 8 == 0;
    if (are_equal(value_of(path, number), first_frame_pointer) && !path->saved_at.origin)
        path->saved_at = address;
}

static void push(struct path *path, unsigned number, int64_t word)
{
    path->pushed_at = path->stack_pointer = plus(path->stack_pointer, -word);
    store(path, path->stack_pointer, number);
}

static void pop(struct path *path, unsigned number, int64_t word)
{
    struct value popped = load(path, path->stack_pointer);
    path->stack_pointer = plus(path->stack_pointer, word);
    set(path, number, popped);
}

static void leave(struct path *path, int64_t word)
{
    path->stack_pointer = path->frame_pointer;
    pop(path, X86_FRAME_POINTER, word);
}

/* Of the operations with an immediate, 0 adds, 5 subtracts and 7 compares. */
static void run_arithmetic(struct path *path, const struct x86_instruction *instruction)
{
    unsigned operation = instruction->reg % 8;
    int64_t addend = operation ? -instruction->immediate : instruction->immediate;
    if (!instruction->is_memory && operation != 7)
        set(path, instruction->rm,
            operation == 0 || operation == 5 ? plus(value_of(path, instruction->rm), addend)
                                             : (struct value){0});
}

/* Other writes to the frame pointer do not matter, as it is loaded again before the return. */
static void run_data(struct path *path, const struct x86_instruction *instruction, int64_t word)
{
    unsigned reg = instruction->reg, rm = instruction->rm;
    struct value operand = plus(value_of(path, rm), instruction->displacement);
    switch (instruction->opcode) {
    case 0x50 ... 0x57:
        push(path, rm, word);
        break;
    case 0x58 ... 0x5f:
        pop(path, rm, word);
        break;
    case 0x06: /* push of a segment, an immediate or the flags */
    case 0x0e:
    case 0x16:
    case 0x1e:
    case 0x68:
    case 0x6a:
    case 0x9c:
        push(path, X86_NO_REGISTER, word);
        break;
    case 0x07:
    case 0x17:
    case 0x1f:
    case 0x8f:
    case 0x9d:
        pop(path, X86_NO_REGISTER, word);
        break;
    case 0xc9:
        leave(path, word);
        break;
    case 0x81:
    case 0x83:
        run_arithmetic(path, instruction);
        break;
    case 0x89: /* mov */
        if (instruction->is_memory)
            store(path, operand, reg);
        else
            set(path, rm, value_of(path, reg));
        break;
    case 0x8b:
        set(path, reg, instruction->is_memory ? load(path, operand) : operand);
        break;
    case 0x8d: /* lea */
        set(path, reg, operand);
        break;
    case 0x01: /* add, and, sub */
    case 0x21:
    case 0x29:
        set(path, instruction->is_memory ? X86_NO_REGISTER : rm, (struct value){0});
        break;
    case 0x03:
    case 0x23:
    case 0x2b:
        set(path, reg, (struct value){0});
        break;
    default:
        break;
    }
}

static void branch(struct search *search, struct path path, int64_t distance)
{
    path.address += (uint64_t)distance;
    for (size_t i = 0; i < search->seen_count; i++) {
        if (search->seen[i] == path.address)
            return;
    }
    if (search->seen_count < MOST_BRANCHES) {
        search->seen[search->seen_count++] = path.address;
        search->waiting[search->waiting_count++] = path;
    }
}

static enum flow run_call(struct path *path, const struct x86_instruction *instruction,
                          int64_t word)
{
    /* A call of the next instruction is how 32-bit code learns where it is. */
    if (instruction->opcode == 0xe8 && !instruction->immediate)
        push(path, X86_NO_REGISTER, word);
    else if (path->stack_pointer.origin == FROM_STACK_POINTER)
        path->at_call = MAX(path->at_call, path->stack_pointer.offset);
    return FLOW_ON;
}

/* Once a frame record is popped, the return address is on top, whatever is done with it then. */
static bool has_left_frame(const struct path *path, int64_t word)
{
    return are_equal(path->frame_pointer,
                     (struct value){.origin = FROM_FRAME_POINTER, .is_loaded = true}) &&
           are_equal(path->stack_pointer,
                     (struct value){.origin = FROM_FRAME_POINTER, .offset = word});
}

static enum flow run(struct search *search, struct path *path,
                     const struct x86_instruction *instruction)
{
    path->address += instruction->size;
    if (is_call(instruction))
        return run_call(path, instruction, search->word);
    switch (instruction->opcode) {
    case 0xc2:
    case 0xc3:
        return FLOW_RETURNS;
    case 0xe9:
    case 0xeb:
        branch(search, *path, instruction->immediate);
        return FLOW_ENDED;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case X86_ESCAPED + 0x80 ... X86_ESCAPED + 0x8f:
        branch(search, *path, instruction->immediate);
        return FLOW_ON;
    case 0xff:
        if (instruction->reg % 8 == 6)
            push(path, X86_NO_REGISTER, search->word);
        /* A jump through a fixed slot is a tail call. Others may stay inside the function. */
        if (instruction->reg % 8 == 4)
            return instruction->is_absolute ? FLOW_RETURNS : FLOW_ENDED;
        return FLOW_ON;
    case 0x00: /* with a ModRM of 0, these are zeroes where no code is */
        return instruction->is_memory && !instruction->reg && !instruction->rm ? FLOW_ENDED
                                                                               : FLOW_ON;
    default:
        run_data(path, instruction, search->word);
        if (path->spills >= TELLING_SPILLS && are_equal(path->frame_pointer, first_frame_pointer))
            leave(path, search->word);
        return has_left_frame(path, search->word) ? FLOW_RETURNS : FLOW_ON;
    }
}

static bool make_rule(const struct path *path, int64_t word, struct rule *rule)
{
    struct value top = path->stack_pointer, saved = path->frame_pointer;
    bool is_kept = are_equal(saved, first_frame_pointer);
    if (!top.origin || top.is_loaded || top.offset < 0 || top.offset > LARGEST_FRAME ||
        top.offset % word || (top.origin == FROM_STACK_POINTER && top.offset <= path->at_call))
        return false;
    if (are_equal(top, path->pushed_at))
        return false;
    if (!is_kept && (!saved.is_loaded || saved.origin != top.origin || saved.offset >= top.offset ||
                     saved.offset < -LARGEST_FRAME))
        return false;
    *rule = (struct rule){.kind = top.origin == FROM_STACK_POINTER ? RULE_FROM_STACK_POINTER
                                                                   : RULE_FROM_FRAME_POINTER,
                          .cfa_offset = (int32_t)(top.offset + word),
                          .return_offset = (int32_t)-word,
                          .frame_pointer_offset =
                              is_kept ? 0 : (int32_t)(saved.offset - top.offset - word)};
    return true;
}

bool x86_read_rule(const struct layout *layout, uint64_t address, bool is_return, struct rule *rule)
{
    /* An initializer would clear the waiting paths, which takes longer than most readings. */
    struct search search;
    search.word = layout->word_size;
    search.waiting_count = search.seen_count = 0;
    struct path path = {.address = address + is_return,
                        .stack_pointer.origin = FROM_STACK_POINTER,
                        .frame_pointer = first_frame_pointer,
                        .at_call = is_return ? 0 : INT64_MIN};
    struct region code = layout_region_from(layout, address);
    for (int count = 0; count < MOST_INSTRUCTIONS; count++) {
        struct x86_instruction instruction;
        enum flow flow = FLOW_ENDED;
        if (!region_holds(code, path.address))
            code = layout_region_from(layout, path.address);
        size_t at = path.address - code.address;
        if (x86_decode(bytes_slice(code.bytes, at, code.bytes.size - at), search.word == 8,
                       &instruction))
            flow = run(&search, &path, &instruction);
        if (flow == FLOW_RETURNS && make_rule(&path, search.word, rule))
            return true;
        if (flow == FLOW_ON)
            continue;
        if (!search.waiting_count)
            break;
        path = search.waiting[--search.waiting_count];
    }
    return false;
}
