/* Unwinds this program's own stack, with glibc's backtrace and elfutils as the oracles. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#include "base/file.h"
#include "unit.h"
#include "unwind/cfi.h"
#include "unwind/unwind.h"

#define NO_INLINE __attribute__((noinline))
/* After a call, keeps it from becoming a jump; with an array, keeps that on the stack. */
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

enum {
    MOST_FRAMES = 512
};

struct mapping {
    uint64_t start, size, offset;
    struct bytes file;
    struct unwind_module *module;
};

static VECTOR(struct mapping) mappings;
static struct unwinder *unwinder;
static _Thread_local uintptr_t stack_top;

struct chain {
    enum unwind_outcome outcome;
    size_t count;
    uint64_t addresses[MOST_FRAMES];
};

static struct bytes map_file(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    assert_ptr_not_equal(data, MAP_FAILED);
    return (struct bytes){data, size};
}

static int add_object(struct dl_phdr_info *object, UNUSED size_t size, UNUSED void *context)
{
    const char *path = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        struct mapping mapping = {object->dlpi_addr + segment->p_vaddr, segment->p_filesz,
                                  segment->p_offset};
        bool is_vdso = mapping.start == getauxval(AT_SYSINFO_EHDR);
        mapping.file =
            is_vdso ? (struct bytes){(const uint8_t *)mapping.start, mapping.size} : map_file(path);
        mapping.module = unwind_module_create(mapping.file, NULL, NULL);
        vector_push(&mappings, mapping);
    }
    return 0;
}

static const struct mapping *find_mapping(uint64_t address)
{
    vector_for_each (mapping, &mappings)
        if (address - mapping->start < mapping->size)
            return mapping;
    return NULL;
}

static struct unwind_code find_code(UNUSED void *context, uint64_t address)
{
    const struct mapping *mapping = find_mapping(address);
    if (!mapping)
        return (struct unwind_code){UNWIND_CODE_NONE};
    return (struct unwind_code){UNWIND_CODE_MODULE, mapping->module,
                                address - mapping->start + mapping->offset};
}

static void find_stack_top(void)
{
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    stack_top = (uintptr_t)bottom + size;
}

static void walk_context(const ucontext_t *context, size_t most_bytes, size_t most_frames,
                         struct chain *chain)
{
    uint64_t registers[33];
#ifdef __x86_64__
    static const int order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
                                REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    for (size_t i = 0; i < ARRAY_SIZE(order); i++)
        registers[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
    uint64_t mask = unwind_needed_registers(ARCH_NATIVE), stack_pointer = registers[7];
#else
    memcpy(registers, context->uc_mcontext.regs, sizeof context->uc_mcontext.regs);
    uint64_t mask = unwind_all_registers(ARCH_NATIVE), stack_pointer = context->uc_mcontext.sp;
    registers[31] = stack_pointer;
    registers[32] = context->uc_mcontext.pc;
#endif
    struct bytes stack = {(const uint8_t *)stack_pointer,
                          MIN(stack_top - stack_pointer, most_bytes)};
    struct unwind_request request = {ARCH_NATIVE, mask, registers, stack, find_code};
    chain->outcome =
        unwinder_walk(unwinder, &request, chain->addresses, most_frames, &chain->count);
}

static struct {
    struct chain whole, short_stack, shallow;
    uint64_t caller;
    void *expected[MOST_FRAMES];
    size_t expected_count;
} seen;

static NO_INLINE void look(void)
{
    static ucontext_t context;
    getcontext(&context);
    walk_context(&context, SIZE_MAX, MOST_FRAMES, &seen.whole);
    walk_context(&context, 1024, MOST_FRAMES, &seen.short_stack);
    walk_context(&context, SIZE_MAX, 10, &seen.shallow);
    seen.caller = (uintptr_t)__builtin_return_address(0);
    seen.expected_count = (size_t)backtrace(seen.expected, MOST_FRAMES);
}

static void assert_matches_backtrace(size_t interrupted_frames)
{
    const struct chain *chain = &seen.whole;
    assert_int_equal(chain->outcome, UNWIND_COMPLETE);
    assert_int_equal(chain->addresses[1], seen.caller);
    /* A sanitizer adds a frame of its own to the backtrace. */
    assert_in_range(seen.expected_count, chain->count, chain->count + 1);
    void **expected = seen.expected + (seen.expected_count - chain->count);
    for (size_t i = 1; i < chain->count; i++) {
        uint64_t excess = chain->addresses[i] - (uintptr_t)expected[i];
        assert_in_range(excess, 0, 1);
        interrupted_frames -= excess;
    }
    assert_int_equal(interrupted_frames, 0);
}

static NO_INLINE void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        look();
    USE(0);
}

TEST(deep_recursion_is_whole_or_says_why_not)
{
    recurse(300);
    assert_matches_backtrace(0);
    assert_true(seen.whole.count > 300);
    assert_int_equal(seen.short_stack.outcome, UNWIND_SHORT_STACK);
    assert_in_range(seen.short_stack.count, 2, 299);
    assert_memory_equal(seen.short_stack.addresses, seen.whole.addresses,
                        seen.short_stack.count * sizeof(uint64_t));
    assert_int_equal(seen.shallow.outcome, UNWIND_TOO_DEEP);
    assert_int_equal(seen.shallow.count, 10);
}

static int compare_and_look(UNUSED const void *left, UNUSED const void *right)
{
    look();
    return 0;
}

TEST(through_a_library_callback)
{
    int numbers[16] = {0};
    qsort(numbers, ARRAY_SIZE(numbers), sizeof *numbers, compare_and_look);
    assert_matches_backtrace(0);
}

static NO_INLINE void call_from_realigned_frame(size_t size, void (*function)(void))
{
    _Alignas(128) char aligned[128] = {0};
    char *variable = __builtin_alloca(size);
    function();
    USE(aligned);
    USE(variable);
}

static volatile size_t unknown_size = 1000;

TEST(through_alloca_and_a_realigned_stack)
{
    call_from_realigned_frame(unknown_size, look);
    assert_matches_backtrace(0);
}

static void handle_and_look(UNUSED int number)
{
    look(); // NOLINT(bugprone-signal-handler): the signal is raised synchronously
    USE(0);
}

TEST(through_a_signal_handler)
{
    /* Without a vDSO, as under qemu-user, arm64's trampoline lies in no object. */
    if (ARCH_NATIVE == ARCH_ARM64 && !getauxval(AT_SYSINFO_EHDR))
        skip();
    signal(SIGUSR1, handle_and_look);
    raise(SIGUSR1);
    assert_matches_backtrace(1);
}

static void *look_from_thread(UNUSED void *argument)
{
    find_stack_top();
    look();
    return NULL;
}

TEST(a_thread_ends_at_clone)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, look_from_thread, NULL), 0);
    pthread_join(thread, NULL);
    assert_matches_backtrace(0);
}

#ifdef __x86_64__
enum {
    TRAP_FLAG = 0x100
};

static volatile struct {
    bool is_on;
    uint64_t caller;
    size_t steps, whole;
} stepping;

static void check_step(UNUSED int number, UNUSED siginfo_t *information, void *argument)
{
    ucontext_t *context = argument;
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = stepping.is_on ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    static struct chain chain;
    walk_context(context, SIZE_MAX, MOST_FRAMES, &chain);
    stepping.steps++;
    for (size_t i = 0; i < chain.count && chain.outcome == UNWIND_COMPLETE; i++)
        stepping.whole += chain.addresses[i] == stepping.caller;
}

/* A first call goes through the PLT and the dynamic linker's resolver, and this one to the vDSO. */
static void call_libraries(void)
{
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC, &resolution);
    char text[64];
    snprintf(text, sizeof text, "%g", (double)resolution.tv_nsec);
    USE(text);
}

static NO_INLINE void step_through_calls(void)
{
    stepping.caller = (uintptr_t)__builtin_return_address(0);
    stepping.is_on = true;
    raise(SIGTRAP);
    call_from_realigned_frame(unknown_size, call_libraries);
    stepping.is_on = false;
}
#endif

TEST(from_every_instruction)
{
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
    struct sigaction action = {.sa_sigaction = check_step, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    step_through_calls();
    assert_true(stepping.steps > 500);
    assert_int_equal(stepping.whole, stepping.steps);
#else
    skip();
#endif
}

static void assert_same_recovery(Dwarf_Frame *frame, int number, struct recovery recovery)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    assert_int_equal(dwarf_frame_register(frame, number, room, &operations, &count), 0);
    bool is_at_offset = count && operations[0].atom == DW_OP_call_frame_cfa &&
                        (count == 1 || (count == 2 && operations[1].atom == DW_OP_plus_uconst));
    assert_int_equal(recovery.kind == RECOVERY_AT_OFFSET, is_at_offset);
    if (is_at_offset)
        assert_int_equal((int64_t)recovery.value, count == 2 ? operations[1].number : 0);
}

static void assert_same_row(Dwarf_Frame *frame, const struct cfi_row *row)
{
    bool is_signal_frame;
    assert_int_equal(dwarf_frame_info(frame, NULL, NULL, &is_signal_frame), row->return_column);
    assert_int_equal(is_signal_frame, row->is_signal_frame);
    Dwarf_Op *operations;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
    assert_int_equal(row->cfa.is_expression, count != 1 || operations->atom != DW_OP_bregx);
    if (!row->cfa.is_expression) {
        assert_int_equal(row->cfa.base, operations->number);
        assert_int_equal((int64_t)row->cfa.offset, operations->number2);
    }
    for (int number = 0; number < ROW_REGISTERS; number++)
        assert_same_recovery(frame, number, row->registers[number]);
}

static void compare_with_elfutils(bool with_linker_index)
{
    const struct mapping *libc = find_mapping((uintptr_t)getcontext);
    struct layout layout;
    struct cfi_table table;
    layout_init(&layout, libc->file);
    if (!with_linker_index)
        layout.sections[LAYOUT_EH_FRAME_HDR] = (struct region){0};
    cfi_table_init_eh_frame(&table, &layout);
    elf_version(EV_CURRENT);
    AUTO_FREE char *copy = xmemdup(libc->file.data, libc->file.size);
    Elf *elf = elf_memory(copy, libc->file.size);
    Dwarf_CFI *oracle = dwarf_getcfi_elf(elf);
    size_t rows = 0;
    for (uint64_t at = 0, address; at < libc->size; at += 23) {
        assert_true(layout_address(&layout, libc->offset + at, &address));
        AUTO_FREE Dwarf_Frame *frame = NULL;
        struct cfi_row row;
        bool found = cfi_table_find_row(&table, address, &row);
        assert_int_equal(found, !dwarf_cfi_addrframe(oracle, address, &frame));
        if (found)
            assert_same_row(frame, &row);
        rows += found;
    }
    assert_true(rows > 1000);
    dwarf_cfi_end(oracle);
    elf_end(elf);
    cfi_table_deinit(&table);
    layout_deinit(&layout);
}

TEST(rows_of_libc_equal_those_of_elfutils)
{
    compare_with_elfutils(true);
    compare_with_elfutils(false);
}

static int set_up(UNUSED void **state)
{
    dl_iterate_phdr(add_object, NULL);
    unwinder = unwinder_create();
    find_stack_top();
    /* Loads the tables now, because a signal handler must not allocate. */
    vector_for_each (mapping, &mappings)
        unwind_frame_pointer_use(mapping->module, mapping->offset);
    return 0;
}

static int tear_down(UNUSED void **state)
{
    unwinder_destroy(unwinder);
    vector_for_each (mapping, &mappings)
        unwind_module_destroy(mapping->module);
    vector_deinit(&mappings);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deep_recursion_is_whole_or_says_why_not),
        cmocka_unit_test(through_a_library_callback),
        cmocka_unit_test(through_alloca_and_a_realigned_stack),
        cmocka_unit_test(through_a_signal_handler),
        cmocka_unit_test(a_thread_ends_at_clone),
        cmocka_unit_test(from_every_instruction),
        cmocka_unit_test(rows_of_libc_equal_those_of_elfutils),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
