#include "unwind/frame_search.h"

#include "unwind/frame.h"
#include "unwind/module.h"

enum {
    WORD = 8,
    KERNEL_FRAME_POINTER = 6, /* its number among a request's registers */
    MOST_INNER_FRAMES = 256,
    MOST_TRIAL_FRAMES = 256,
    MOST_TRIALS = 512,
    LONGEST_PROLOGUE = 96,
    DIRECT_CALL_SIZE = 5,
    PROBED_PAGE = 4096,
};

/* The innermost function that needs the frame pointer. */
struct search {
    struct unwinder *unwinder;
    const struct unwind_request *request;
    struct stack_copy stack;
    uint64_t stack_pointer, address;
    bool is_settled, is_needed;
    uint64_t start, end; /* of the function, in the process */
};

enum call_kind {
    CALL_NONE,      /* no call ends there */
    CALL_ELSEWHERE, /* of another function, which may have jumped to ours */
    CALL_UNKNOWN,   /* through a pointer or a stub */
    CALL_OURS,
};

static struct unwind_code code_at(const struct search *search, uint64_t address)
{
    return search->request->find_code(search->request->context, address);
}

static struct unwind_code find_code(void *search, uint64_t address)
{
    return code_at(search, address);
}

/* The bytes from an address to the end of its segment; none in generated code. */
static struct bytes bytes_at(const struct search *search, uint64_t address)
{
    struct unwind_code code = code_at(search, address);
    return code.kind == UNWIND_CODE_MODULE ? module_code(code.module, code.offset)
                                           : (struct bytes){0};
}

static void follow_rule(void *context, uint64_t address, const struct rule *rule)
{
    struct search *search = context;
    if (search->is_settled)
        return;
    search->address = address;
    search->is_needed = rule->kind == RULE_FROM_FRAME_POINTER;
    search->is_settled = rule->kind != RULE_FROM_STACK_POINTER || rule->frame_pointer_offset;
    if (!search->is_settled)
        search->stack_pointer += (uint64_t)rule->cfa_offset;
}

/* A jump through memory, after any endbr64 and bnd. */
static bool is_stub(struct bytes code)
{
    return code.size >= 8 && memmem(code.data, 8, "\xff\x25", 2);
}

static enum call_kind call_before(const struct search *search, uint64_t address)
{
    if (code_at(search, address - 1).kind == UNWIND_CODE_JIT)
        return CALL_UNKNOWN;
    struct bytes code = bytes_at(search, address - DIRECT_CALL_SIZE);
    if (code.size < DIRECT_CALL_SIZE)
        return CALL_NONE;
    uint64_t target = address + (uint64_t)(int32_t)load_u32(code.data + 1, false);
    if (code.data[0] == 0xe8 && target == search->start)
        return CALL_OURS;
    if (code.data[0] == 0xe8 && bytes_at(search, target).size)
        return is_stub(bytes_at(search, target)) ? CALL_UNKNOWN : CALL_ELSEWHERE;
    struct unwind_code last = code_at(search, address - 1);
    return last.module && module_ends_call(last.module, last.offset) ? CALL_UNKNOWN : CALL_NONE;
}

static enum call_kind call_of_record(const struct search *search, uint64_t record)
{
    uint64_t address;
    return stack_read(&search->stack, record + WORD, &address) ? call_before(search, address)
                                                               : CALL_NONE;
}

/* What the "sub $N,%rsp" or "add $-128,%rsp" of a prologue reserves. Code that probes a large frame
 * first takes whole pages: one by one, or in a loop up to "lea -N(%rsp),%r11". */
static uint64_t reserved_bytes(struct bytes code)
{
    uint64_t pages = 0;
    bool has_loop = false;
    for (size_t at = 0; at + 4 <= MIN(code.size, (size_t)LONGEST_PROLOGUE); at++) {
        const uint8_t *here = code.data + at;
        if (!memcmp(here, "\x48\x83\xc4\x80", 4))
            return pages + 128;
        if (!memcmp(here, "\x48\x83\xec", 3) && here[3] < 128)
            return pages + here[3];
        if (at + 10 > code.size)
            continue;
        if (!memcmp(here, "\x4c\x8d\x9c\x24", 4)) {
            pages = -load_u32(here + 4, false);
            has_loop = true;
        } else if (!memcmp(here, "\x48\x81\xec\x00\x10\x00\x00\x48\x83\x0c", 10)) {
            pages += has_loop ? 0 : PROBED_PAGE;
        } else if (!memcmp(here, "\x48\x81\xec", 3)) {
            return pages + load_u32(here + 3, false);
        }
    }
    return pages;
}

/* How far below the frame record the prologue saves registers. */
static uint64_t saved_bytes(const struct cfi_row *row)
{
    int64_t lowest = -2 * WORD;
    for (size_t number = 0; number < ROW_REGISTERS; number++) {
        if (row->registers[number].kind == RECOVERY_AT_OFFSET)
            lowest = MIN(lowest, (int64_t)row->registers[number].value);
    }
    return (uint64_t)(-lowest - 2 * WORD);
}

/* Whether it has "sub %reg,%rsp", "mov %reg,%rsp" from other than %rbp, or "and $-N,%rsp". */
static bool has_varying_frame(struct bytes code)
{
    for (size_t at = 0; at + 3 <= code.size; at++) {
        const uint8_t *here = code.data + at;
        bool sets_from_register = (here[0] & 0xfb) == 0x48 &&
                                  (here[1] == 0x29 || here[1] == 0x89) && (here[2] & 0xc7) == 0xc4;
        if ((sets_from_register && memcmp(here, "\x48\x89\xec", 3) != 0) ||
            !memcmp(here, "\x48\x83\xe4", 3) || !memcmp(here, "\x48\x81\xe4", 3))
            return true;
    }
    return false;
}

static void add_frame_pointer(struct unwind_request *request, uint64_t *registers, uint64_t value)
{
    uint64_t bit = register_bit(KERNEL_FRAME_POINTER);
    size_t place = (size_t)__builtin_popcountll(request->register_mask & (bit - 1));
    size_t count = (size_t)__builtin_popcountll(request->register_mask);
    memmove(registers + place + 1, request->registers + place, (count - place) * sizeof value);
    memmove(registers, request->registers, place * sizeof value);
    registers[place] = value;
    request->register_mask |= bit;
    request->registers = registers;
}

struct trial {
    bool is_sound;     /* every step led somewhere, and each call of the function is under it */
    bool is_recursive; /* the function is on the stack again further out */
};

static struct trial try_record(const struct search *search, uint64_t record)
{
    uint64_t registers[ROW_REGISTERS + 2], addresses[MOST_TRIAL_FRAMES];
    struct unwind_request request = *search->request;
    request.note_rule = NULL;
    add_frame_pointer(&request, registers, record);
    size_t count = 0, visits = 0;
    bool is_sound = unwinder_walk(search->unwinder, &request, addresses, ARRAY_SIZE(addresses),
                                  &count) != UNWIND_BAD_FRAME;
    for (size_t i = 0; i + 1 < count; i++) {
        bool is_ours = addresses[i] > search->start && addresses[i] <= search->end;
        visits += is_ours;
        is_sound &= is_ours || call_before(search, addresses[i + 1]) != CALL_OURS;
    }
    return (struct trial){.is_sound = is_sound, .is_recursive = visits > 1};
}

/* Memory that the function has reserved and not written still holds the records of earlier calls,
 * so only a call that names the function is believed. If a nearer call through a pointer has that
 * one further out, either may be the caller. 0 if there is no sure answer. */
static uint64_t scan(const struct search *search, uint64_t from)
{
    uint64_t top = search->stack.address + search->stack.bytes.size;
    for (uint64_t record = from, trials = 0; record < top && trials < MOST_TRIALS; record += WORD) {
        enum call_kind kind = call_of_record(search, record);
        if (kind != CALL_OURS && kind != CALL_UNKNOWN)
            continue;
        trials++;
        struct trial trial = try_record(search, record);
        if (trial.is_sound && kind == CALL_OURS)
            return record;
        if (trial.is_sound && trial.is_recursive)
            return 0;
    }
    return 0;
}

static uint64_t find_record(struct search *search)
{
    struct unwind_code code = code_at(search, search->address);
    struct cfi_row row;
    if (!module_find_row(code.module, code.offset, true, &row))
        return 0;
    search->start = search->address - row.function.before;
    search->end = search->address + row.function.after;
    struct bytes body = bytes_at(search, search->start);
    body.size = MIN(body.size, search->end - search->start);
    struct bytes executed = {body.data, MIN(body.size, row.function.before)};
    uint64_t lowest = search->stack_pointer + saved_bytes(&row),
             reserved = reserved_bytes(executed);
    /* The probes of an alloca look like those of a prologue. */
    if (has_varying_frame(body))
        return scan(search, reserved < PROBED_PAGE ? lowest + reserved : lowest);
    uint64_t record = lowest + reserved;
    return call_of_record(search, record) != CALL_NONE && try_record(search, record).is_sound
               ? record
               : scan(search, record);
}

void unwind_find_frame_pointer(struct unwinder *unwinder, struct unwind_request *request,
                               uint64_t *registers)
{
    if (request->arch != ARCH_X86_64 || request->register_mask & register_bit(KERNEL_FRAME_POINTER))
        return;
    uint64_t stack_pointer = unwind_stack_pointer(request), addresses[MOST_INNER_FRAMES];
    struct search search = {.unwinder = unwinder,
                            .request = request,
                            .stack = {request->stack, stack_pointer, WORD},
                            .stack_pointer = stack_pointer};
    struct unwind_request inner = *request;
    inner.find_code = find_code;
    inner.find_generated = NULL;
    inner.note_rule = follow_rule;
    inner.context = &search;
    size_t count = 0;
    unwinder_walk(unwinder, &inner, addresses, ARRAY_SIZE(addresses), &count);
    uint64_t record = search.is_needed ? find_record(&search) : 0;
    if (record)
        add_frame_pointer(request, registers, record);
}
