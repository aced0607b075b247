#include "unwind/architecture.h"

#include <elf.h>

#include "unwind/unwind.h"
#include "unwind/x86_code.h"

#define CODE_IS(layout, address, text) code_is(layout, address, text, sizeof(text) - 1)

static bool code_is(const struct layout *layout, uint64_t address, const char *code, size_t size)
{
    struct bytes there = layout_region_from(layout, address).bytes;
    return there.size >= size && !memcmp(there.data, code, size);
}

static const struct region *find_stubs(const struct layout *layout, uint64_t address)
{
    for (int kind = LAYOUT_PLT; kind < LAYOUT_SECTION_COUNT; kind++)
        if (region_holds(layout->sections[kind], address))
            return &layout->sections[kind];
    return NULL;
}

/* x86 */

/* The words that a PLT stub has pushed for lazy binding. */
static int x86_stub_pushes(const struct layout *layout, struct region stubs, uint64_t address)
{
    uint64_t within = (address - stubs.address) % 16, stub = address - within;
    /* The header, which the others jump to after their own push. */
    if (CODE_IS(layout, stub, "\xff\x35") || CODE_IS(layout, stub, "\xff\xb3"))
        return within < 6 ? 1 : 2;
    /* The push of 5 bytes follows either endbr or an indirect jump. */
    uint64_t push = CODE_IS(layout, stub, "\xf3\x0f\x1e") ? 4 : 6;
    return within >= push + 5 && CODE_IS(layout, stub + push, "\x68");
}

/* The words above the return address at an instruction where the frame pointer is known to be the
 * caller's still; -1 elsewhere. */
static int x86_frameless_pushes(const struct layout *layout, uint64_t address)
{
    /* push %rbp; mov %rsp,%rbp */
    if (CODE_IS(layout, address, "\x55\x48\x89\xe5"))
        return 0;
    if (CODE_IS(layout, address - 1, "\x55\x48\x89\xe5"))
        return 1;
    /* ret, in both forms, and endbr64 before a prologue or the sub of _init and _fini */
    if (CODE_IS(layout, address, "\xc3") || CODE_IS(layout, address, "\xc2") ||
        CODE_IS(layout, address, "\xf3\x0f\x1e\xfa\x55") ||
        CODE_IS(layout, address, "\xf3\x0f\x1e\xfa\x48\x83\xec"))
        return 0;
    /* glibc's clone ends its CFI before "syscall; test %rax,%rax; jl". */
    for (uint64_t back = 0; back <= 7; back++)
        if (CODE_IS(layout, address - back, "\x0f\x05\x48\x85\xc0\x7c"))
            return 0;
    return -1;
}

/* For each DWARF number, its word in the kernel's sigcontext. */
static const uint8_t x86_64_saved_words[] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                             1,  2,  3,  4,  5, 6, 7,  16};
static const uint8_t i386_saved_words[] = {11, 10, 9, 8, 7, 6, 5, 4, 14};

/* Signal trampolines. Some have no CFI, and that of others misses the byte before them or the
 * address of a thread that is inside the system call. */
static const struct trampoline {
    unsigned machine;
    char code[10];
    uint8_t size;
    int context_offset; /* of sigcontext, from the stack pointer */
    const uint8_t *saved_words;
} x86_trampolines[] = {
    /* mov $15,%rax; syscall */
    {EM_X86_64, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9, 40, x86_64_saved_words},
    /* mov $173,%eax; int $0x80 */
    {EM_386, "\xb8\xad\x00\x00\x00\xcd\x80", 7, 160, i386_saved_words},
    /* pop %eax; mov $119,%eax; int $0x80, and the same after its pop */
    {EM_386, "\x58\xb8\x77\x00\x00\x00\xcd\x80", 8, 4, i386_saved_words},
    {EM_386, "\xb8\x77\x00\x00\x00\xcd\x80", 7, 0, i386_saved_words},
};

static const struct trampoline *x86_find_trampoline(const struct layout *layout, uint64_t address,
                                                    bool is_return)
{
    for (size_t i = 0; i < ARRAY_SIZE(x86_trampolines); i++) {
        const struct trampoline *trampoline = &x86_trampolines[i];
        if (trampoline->machine != layout->machine)
            continue;
        if (code_is(layout, address + is_return, trampoline->code, trampoline->size))
            return trampoline;
        /* At the system call, or after it. A pop is over by then. */
        uint64_t start = address - trampoline->size;
        if (!is_return && trampoline->code[0] != '\x58' &&
            (code_is(layout, start + 2, trampoline->code, trampoline->size) ||
             code_is(layout, start, trampoline->code, trampoline->size)))
            return trampoline;
    }
    return NULL;
}

static bool x86_signal_row(const struct layout *layout, uint64_t address, bool is_return,
                           struct cfi_row *row)
{
    const struct trampoline *trampoline = x86_find_trampoline(layout, address, is_return);
    if (!trampoline)
        return false;
    const struct architecture *x86 = architecture_of_file(layout);
    *row =
        (struct cfi_row){.cfa = {.base = x86->stack_pointer, .offset = trampoline->context_offset},
                         .return_column = x86->return_column,
                         .is_signal_frame = true};
    for (unsigned number = 0; number <= x86->instruction_pointer; number++)
        row->registers[number] = (struct recovery){
            RECOVERY_AT_OFFSET, trampoline->saved_words[number] * (int)x86->word_size};
    return true;
}

/* Where the first function of a thread or a coroutine returns to. */
static bool x86_is_root(const struct layout *layout, uint64_t after)
{
    /* musl's clone clears the frame pointer, then calls. */
    if (CODE_IS(layout, after - 6, "\x31\xed\x5f\x41\xff\xd1") ||
        CODE_IS(layout, after - 4, "\x31\xed\xff\xd0"))
        return true;
    /* Boost.Context jumps to it, with a return to a call of _exit(0). */
    if (CODE_IS(layout, after - 2, "\xff\xe3\x48\x31\xff\xe8"))
        return true;
    /* Go returns to the second byte of goexit: nop; call; nop; and padding. */
    if (CODE_IS(layout, after - 1, "\x90\xe8") && CODE_IS(layout, after + 5, "\x90\xcc"))
        return true;
    /* The 32-bit makecontext: lea (%esp,%ebx,4),%esp */
    return layout->machine == EM_386 && CODE_IS(layout, after, "\x8d\x24\x9c");
}

static bool x86_fallback_row(const struct layout *layout, uint64_t address, bool is_return,
                             struct cfi_row *row)
{
    if (x86_signal_row(layout, address, is_return, row))
        return true;
    if (is_return) {
        *row = root_row(architecture_of_file(layout)->return_column);
        return x86_is_root(layout, address + 1);
    }
    const struct region *stubs = find_stubs(layout, address);
    int pushes =
        stubs ? x86_stub_pushes(layout, *stubs, address) : x86_frameless_pushes(layout, address);
    if (pushes < 0)
        return false;
    const struct architecture *x86 = architecture_of_file(layout);
    int word = (int)x86->word_size;
    *row = (struct cfi_row){.cfa = {.base = x86->stack_pointer, .offset = (pushes + 1) * word},
                            .return_column = x86->return_column};
    row->registers[row->return_column] = (struct recovery){RECOVERY_AT_OFFSET, -word};
    return true;
}

/* arm64 */

enum {
    ARM64_FRAME_POINTER = 29,
    ARM64_LINK_REGISTER,
    ARM64_STACK_POINTER,
    ARM64_INSTRUCTION_POINTER,
    /* In the kernel's signal frame: siginfo, the head of ucontext, and the fault address. */
    ARM64_SIGNAL_REGISTERS = 128 + 176 + 8,
};

/* The kernel's trampoline has either no CFI, or CFI that skips the interrupted function. */
static bool arm64_signal_row(const struct layout *layout, uint64_t address, struct cfi_row *row)
{
    static const char trampoline[] = "\x68\x11\x80\xd2\x01\x00\x00\xd4"; /* mov x8, #139; svc #0 */
    uint64_t instruction = align_up(address, 4);
    if (!CODE_IS(layout, instruction, trampoline) && !CODE_IS(layout, instruction - 4, trampoline))
        return false;
    *row = (struct cfi_row){.cfa.base = ARM64_STACK_POINTER,
                            .return_column = ARM64_INSTRUCTION_POINTER,
                            .is_signal_frame = true};
    for (int number = 0; number <= ARM64_INSTRUCTION_POINTER; number++)
        row->registers[number] =
            (struct recovery){RECOVERY_AT_OFFSET, ARM64_SIGNAL_REGISTERS + number * 8};
    return true;
}

static bool arm64_fallback_row(const struct layout *layout, uint64_t address, bool is_return,
                               struct cfi_row *row)
{
    static const char push[] = "\xf0\x7b\xbf\xa9"; /* stp x16, x30, [sp, #-16]! */
    static const char ret[] = "\xc0\x03\x5f\xd6";
    const struct region *stubs = find_stubs(layout, address);
    if (is_return || (!stubs && !CODE_IS(layout, address, ret)))
        return false;
    *row = (struct cfi_row){.cfa.base = ARM64_STACK_POINTER, .return_column = ARM64_LINK_REGISTER};
    /* Only the PLT's header of 32 bytes pushes, in its first or second instruction. */
    if (stubs && address - stubs->address < 32)
        for (uint64_t at = stubs->address; at < address; at += 4)
            row->cfa.offset += CODE_IS(layout, at, push) ? 16 : 0;
    return true;
}

/* bl, blr, or a blr that authenticates */
static bool arm64_ends_call(const struct layout *layout, uint64_t address)
{
    struct bytes code = layout_region_from(layout, address - 3).bytes;
    uint32_t instruction = code.size >= 4 && address % 4 == 3 ? load_u32(code.data, false) : 0;
    return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

static const struct architecture architectures[] = {
    {
        .arch = ARCH_X86_64,
        .machine = EM_X86_64,
        .word_size = 8,
        .stack_pointer = 7,
        .frame_pointer = 6,
        .instruction_pointer = 16,
        .return_column = 16,
        .kernel_numbers =
            (const uint8_t[]){0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
        .all_registers = 0xff0fff,
        /* Hand-written and stack-realigning code keeps its CFA in any general register. */
        .needed_registers = 0xff01ff,
        .frame_record_is_on_top = true,
        .address_bits = {64},
        .fallback_row = x86_fallback_row,
        .ends_call = x86_ends_call,
        .read_rule = x86_read_rule,
    },
    {
        .arch = ARCH_I386,
        .machine = EM_386,
        .word_size = 4,
        .stack_pointer = 4,
        .frame_pointer = 5,
        .instruction_pointer = 8,
        .return_column = 8,
        .kernel_numbers = (const uint8_t[]){0, 2, 3, 1, 7, 6, 4, 5, 8},
        .all_registers = 0xffff,
        .needed_registers = 0x1ff,
        .frame_record_is_on_top = true,
        .address_bits = {32},
        .fallback_row = x86_fallback_row,
        .ends_call = x86_ends_call,
        .read_rule = x86_read_rule,
    },
    {
        .arch = ARCH_ARM64,
        .machine = EM_AARCH64,
        .word_size = 8,
        .stack_pointer = ARM64_STACK_POINTER,
        .frame_pointer = ARM64_FRAME_POINTER,
        .instruction_pointer = ARM64_INSTRUCTION_POINTER,
        .return_column = ARM64_LINK_REGISTER,
        .kernel_numbers =
            (const uint8_t[]){0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                              17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
        .all_registers = 0x1ffffffff,
        .needed_registers = 0x1fffffe00, /* all but the arguments */
        .address_bits = {48, 47, 42, 39, 36},
        .overriding_row = arm64_signal_row,
        .fallback_row = arm64_fallback_row,
        .ends_call = arm64_ends_call,
    },
};

const struct architecture *architecture_find(enum arch arch)
{
    for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
        if (architectures[i].arch == arch)
            return &architectures[i];
    return NULL;
}

const struct architecture *architecture_of_file(const struct layout *layout)
{
    for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
        if (architectures[i].machine == layout->machine)
            return &architectures[i];
    return NULL;
}

uint64_t unwind_all_registers(enum arch arch)
{
    const struct architecture *architecture = architecture_find(arch);
    return architecture ? architecture->all_registers : 0;
}

uint64_t unwind_position_registers(enum arch arch)
{
    const struct architecture *found = architecture_find(arch);
    return found ? UINT64_C(1) << found->kernel_numbers[found->stack_pointer] |
                       UINT64_C(1) << found->kernel_numbers[found->instruction_pointer]
                 : 0;
}

uint64_t unwind_needed_registers(enum arch arch)
{
    const struct architecture *architecture = architecture_find(arch);
    return architecture ? architecture->needed_registers : 0;
}

uint64_t unwind_stack_pointer(const struct unwind_request *request)
{
    const struct architecture *architecture = architecture_find(request->arch);
    uint64_t bit =
        architecture ? UINT64_C(1) << architecture->kernel_numbers[architecture->stack_pointer] : 0;
    uint64_t mask = request->register_mask;
    return mask & bit ? request->registers[__builtin_popcountll(mask & (bit - 1))] : 0;
}
