/* Unwinds made-up stacks through made-up ELF files, so every architecture is tested on any host. */
#include <dwarf.h>
#include <elf.h>
#include <string.h>
#include <zlib.h>

#include "unit.h"
#include "unwind/unwind.h"

/* As lld lays a file out, code's link address is not its offset. Function N is at FUNCTION(N). */
enum {
    NAMES_OFFSET = 0x200,
    CFI_OFFSET = 0x300,
    CODE_OFFSET = 0x800,
    PLT_OFFSET = 0xf00,
    FILE_SIZE = 0x1000,
    LINK_BIAS = 0x201000,
    LOAD_BASE = 0x55550000,
    JIT_CODE = 0x66660000,
    STACK = 0x7ffe0000,
};
#define FUNCTION(number) (LOAD_BASE + CODE_OFFSET + (number)*0x100)
#define PLT (LOAD_BASE + PLT_OFFSET)

/* The kernel's register numbers, and then DWARF's. */
enum {
    BX = 1,
    DI = 5,
    BP,
    SP,
    IP,
    X29 = 29,
    X30,
    ARM_SP,
    ARM_PC
};
enum {
    RBX = 3,
    RDI = 5,
    RBP,
    RSP,
    RIP = 16
};

/* Function 0 is the root, and the last has no CFI. */
enum {
    ROOT,
    FIRST,
    SECOND,
    THIRD,
    BARE = 6
};

static struct {
    enum arch arch;
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        Elf64_Shdr names, cfi, plt;
    } headers;
    bool is_debug_frame;
    uint8_t file[FILE_SIZE];
    uint64_t registers[33], stack[128];
    uint64_t addresses[16];
    size_t count;
} world;

static uint64_t link_address(uint64_t address)
{
    return address - LOAD_BASE + LINK_BIAS;
}

static void append(const void *data, size_t size)
{
    memcpy(world.file + CFI_OFFSET + world.headers.cfi.sh_size, data, size);
    world.headers.cfi.sh_size += size;
}

static void describe(int function, const uint8_t *program, size_t size)
{
    uint32_t common = world.is_debug_frame ? 0 : (uint32_t)world.headers.cfi.sh_size + 4;
    append((uint32_t[]){(uint32_t)size + 20, common}, 8);
    append((uint64_t[]){link_address(FUNCTION(function)), 0x100}, 16);
    append(program, size);
}

#define DESCRIBE(function, ...)                                                                    \
    describe(function, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))
#define PUT_CODE(address, text) memcpy(world.file + ((address)-LOAD_BASE), text, sizeof(text) - 1)

static void begin(enum arch arch, bool is_debug_frame)
{
    static const char names[] = "\0.plt\0.eh_frame\0.debug_frame";
    /* The version, no augmentation, both alignments, the return column, and the first row. */
    static const uint8_t x86[] = {1, 0, 1, 0x78, RIP, DW_CFA_def_cfa, RSP, 8, DW_CFA_offset + RIP,
                                  1};
    static const uint8_t arm[sizeof x86] = {1, 0, 4, 0x78, X30, DW_CFA_def_cfa, ARM_SP, 0};
    bool is_arm = arch == ARCH_ARM64;
    memset(&world, 0, sizeof world);
    world.arch = arch;
    world.is_debug_frame = is_debug_frame;
    world.headers.header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
        .e_machine = is_arm ? EM_AARCH64 : EM_X86_64,
        .e_phoff = sizeof(Elf64_Ehdr),
        .e_shoff = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = 1,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 3,
    };
    world.headers.segment = (Elf64_Phdr){PT_LOAD, PF_X, CODE_OFFSET, LINK_BIAS + CODE_OFFSET,
                                         .p_filesz = FILE_SIZE - CODE_OFFSET};
    world.headers.names = (Elf64_Shdr){0, SHT_STRTAB, .sh_offset = NAMES_OFFSET, sizeof names};
    world.headers.cfi =
        (Elf64_Shdr){is_debug_frame ? 16 : 6, SHT_PROGBITS, .sh_offset = CFI_OFFSET};
    world.headers.plt = (Elf64_Shdr){1, SHT_PROGBITS, 0, link_address(PLT), PLT_OFFSET, 0x40};
    memcpy(world.file + NAMES_OFFSET, names, sizeof names);
    append((uint32_t[]){4 + sizeof x86, is_debug_frame ? UINT32_MAX : 0}, 8);
    append(is_arm ? arm : x86, sizeof x86);
    DESCRIBE(ROOT, DW_CFA_undefined, is_arm ? X30 : RIP);
    world.registers[is_arm ? ARM_SP : SP] = STACK;
}

static struct bytes finish_file(void)
{
    memcpy(world.file, &world.headers, sizeof world.headers);
    return (struct bytes){world.file, sizeof world.file};
}

static struct unwind_code find_code(void *module, uint64_t address)
{
    if (address - LOAD_BASE < FILE_SIZE)
        return (struct unwind_code){UNWIND_CODE_MODULE, module, address - LOAD_BASE};
    return (struct unwind_code){address - JIT_CODE < 0x1000 ? UNWIND_CODE_JIT : UNWIND_CODE_NONE};
}

/* Destroys the module. */
static enum unwind_outcome walk_module(struct unwind_module *module, uint64_t start)
{
    world.registers[world.arch == ARCH_ARM64 ? ARM_PC : IP] = start;
    struct unwind_request request = {
        world.arch,      UINT64_MAX >> (64 - ARRAY_SIZE(world.registers)),
        world.registers, {(const uint8_t *)world.stack, sizeof world.stack},
        find_code,       .context = module};
    struct unwinder *unwinder = unwinder_create();
    enum unwind_outcome outcome = unwinder_walk(unwinder, &request, world.addresses,
                                                ARRAY_SIZE(world.addresses), &world.count);
    unwinder_destroy(unwinder);
    unwind_module_destroy(module);
    return outcome;
}

static enum unwind_outcome walk(uint64_t start)
{
    return walk_module(unwind_module_create(finish_file(), NULL, NULL), start);
}

/* The walk from the first address gives all of them. */
#define ASSERT_WALK(outcome, ...)                                                                  \
    do {                                                                                           \
        const uint64_t expected[] = {__VA_ARGS__};                                                 \
        assert_int_equal(walk(expected[0]), outcome);                                              \
        assert_int_equal(world.count, ARRAY_SIZE(expected));                                       \
        assert_memory_equal(world.addresses, expected, sizeof expected);                           \
    } while (0)

#define IN(function) (FUNCTION(function) + 0x20)
#define SLOT(number) (STACK + (number)*8)

/* A frame of 32 bytes whose record is at the bottom, as gcc makes it, from the second instruction.
 */
static void describe_arm64_function(int function)
{
    DESCRIBE(function, DW_CFA_advance_loc + 1, DW_CFA_AARCH64_negate_ra_state,
             DW_CFA_def_cfa_offset, 32, DW_CFA_offset + X29, 4, DW_CFA_offset + X30, 3);
}

static void describe_x86_frame_pointer_function(int function)
{
    DESCRIBE(function, DW_CFA_def_cfa, RBP, 16, DW_CFA_offset + RBP, 2);
}

TEST(arm64_leaf_returns_by_its_link_register)
{
    begin(ARCH_ARM64, false);
    DESCRIBE(FIRST, DW_CFA_nop);
    describe_arm64_function(SECOND);
    world.registers[X30] = IN(SECOND);
    world.stack[1] = IN(ROOT);
    ASSERT_WALK(UNWIND_COMPLETE, IN(FIRST), IN(SECOND), IN(ROOT));
    ASSERT_WALK(UNWIND_COMPLETE, FUNCTION(SECOND), IN(SECOND), IN(ROOT));
    ASSERT_WALK(UNWIND_COMPLETE, PLT + 0x24, IN(SECOND), IN(ROOT));
    /* Only the leaf's link register is known. */
    world.stack[1] = IN(FIRST);
    ASSERT_WALK(UNWIND_BAD_FRAME, IN(SECOND), IN(FIRST));
}

TEST(arm64_return_addresses_lose_their_signatures)
{
    begin(ARCH_ARM64, false);
    describe_arm64_function(FIRST);
    world.stack[1] = IN(FIRST) | UINT64_C(0x5a) << 48;
    world.stack[5] = IN(ROOT) | UINT64_C(0x7fff) << 39;
    ASSERT_WALK(UNWIND_COMPLETE, IN(FIRST), IN(FIRST), IN(ROOT));
}

TEST(arm64_signal_trampoline_restores_the_interrupted_leaf)
{
    begin(ARCH_ARM64, false);
    describe_arm64_function(FIRST);
    DESCRIBE(SECOND, DW_CFA_nop);
    PUT_CODE(IN(BARE), "\x68\x11\x80\xd2\x01\x00\x00\xd4");
    world.stack[1] = IN(BARE);
    uint64_t *saved = &world.stack[4 + 312 / 8];
    saved[X30] = IN(FIRST);
    saved[ARM_SP] = SLOT(100);
    saved[ARM_PC] = FUNCTION(SECOND);
    world.stack[101] = IN(ROOT);
    ASSERT_WALK(UNWIND_COMPLETE, IN(FIRST), IN(BARE), FUNCTION(SECOND) + 1, IN(FIRST), IN(ROOT));
}

TEST(arm64_finds_the_stack_pointer_again_after_generated_code)
{
    begin(ARCH_ARM64, false);
    describe_arm64_function(FIRST);
    world.registers[X29] = SLOT(2);
    world.stack[2] = SLOT(10);
    world.stack[3] = IN(FIRST);
    world.stack[11] = IN(ROOT);
    ASSERT_WALK(UNWIND_COMPLETE, JIT_CODE, IN(FIRST), IN(ROOT));
}

TEST(plt_without_cfi_counts_its_pushes)
{
    static const struct {
        unsigned offset, pushes;
    } places[] = {{0, 1}, {6, 2}, {16, 0}, {22, 0}, {27, 1}, {32, 0}, {36, 0}, {41, 1}};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        begin(ARCH_X86_64, false);
        PUT_CODE(PLT, "\xff\x35....\xff\x25........"
                      "\xff\x25....\x68....\xe9...."
                      "\xf3\x0f\x1e\xfa\x68....\xe9....");
        world.stack[places[i].pushes] = IN(ROOT);
        ASSERT_WALK(UNWIND_COMPLETE, PLT + places[i].offset, IN(ROOT));
    }
}

TEST(frame_pointer_is_followed_only_when_plausible)
{
    begin(ARCH_X86_64, false);
    world.registers[BP] = SLOT(2);
    world.stack[2] = SLOT(6);
    world.stack[3] = IN(BARE);
    world.stack[7] = IN(ROOT);
    ASSERT_WALK(UNWIND_COMPLETE, JIT_CODE, IN(BARE), IN(ROOT));
    world.stack[7] = 0x1234;
    ASSERT_WALK(UNWIND_MISSING_RULES, JIT_CODE, IN(BARE));
    world.stack[2] = SLOT(2);
    ASSERT_WALK(UNWIND_MISSING_RULES, JIT_CODE, IN(BARE));
    world.stack[2] = SLOT(200);
    ASSERT_WALK(UNWIND_SHORT_STACK, JIT_CODE, IN(BARE));
}

TEST(prologue_without_cfi_keeps_its_caller)
{
    begin(ARCH_X86_64, false);
    PUT_CODE(FUNCTION(BARE), "\x55\x48\x89\xe5");
    world.stack[0] = IN(ROOT);
    world.stack[1] = IN(ROOT) + 1;
    ASSERT_WALK(UNWIND_COMPLETE, FUNCTION(BARE), IN(ROOT));
    ASSERT_WALK(UNWIND_COMPLETE, FUNCTION(BARE) + 1, IN(ROOT) + 1);
}

TEST(x86_signal_trampoline_needs_no_cfi)
{
    begin(ARCH_X86_64, false);
    DESCRIBE(FIRST, DW_CFA_nop);
    PUT_CODE(IN(BARE), "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05");
    world.stack[0] = IN(BARE);
    world.stack[1 + 160 / 8] = SLOT(100);
    world.stack[1 + 168 / 8] = FUNCTION(FIRST);
    world.stack[100] = IN(ROOT);
    ASSERT_WALK(UNWIND_COMPLETE, IN(FIRST), IN(BARE), FUNCTION(FIRST) + 1, IN(ROOT));
}

TEST(entry_point_without_cfi_is_a_root)
{
    begin(ARCH_X86_64, false);
    ASSERT_WALK(UNWIND_MISSING_RULES, IN(BARE));
    world.headers.header.e_entry = link_address(FUNCTION(BARE));
    ASSERT_WALK(UNWIND_COMPLETE, IN(BARE));
}

TEST(cfa_may_rest_on_a_register_that_a_callee_saved)
{
    begin(ARCH_X86_64, false);
    DESCRIBE(FIRST, DW_CFA_def_cfa_offset, 16, DW_CFA_offset + RBX, 2);
    DESCRIBE(SECOND, DW_CFA_def_cfa, RBX, 32);
    world.registers[BX] = 1;
    world.stack[0] = SLOT(20);
    world.stack[1] = IN(SECOND);
    world.stack[23] = IN(ROOT);
    ASSERT_WALK(UNWIND_COMPLETE, IN(FIRST), IN(SECOND), IN(ROOT));
}

TEST(popped_frame_pointer_is_taken_from_its_register)
{
    begin(ARCH_X86_64, false);
    DESCRIBE(FIRST, DW_CFA_offset + RBP, 2);
    describe_x86_frame_pointer_function(SECOND);
    DESCRIBE(THIRD, DW_CFA_expression, RBP, 2, DW_OP_breg0 + RBP, 0);
    world.registers[BP] = SLOT(8);
    world.stack[0] = IN(SECOND);
    world.stack[9] = IN(ROOT);
    ASSERT_WALK(UNWIND_COMPLETE, IN(FIRST), IN(SECOND), IN(ROOT));
    ASSERT_WALK(UNWIND_COMPLETE, IN(THIRD), IN(SECOND), IN(ROOT));
}

TEST(vfork_returns_by_a_register)
{
    begin(ARCH_X86_64, false);
    DESCRIBE(FIRST, DW_CFA_def_cfa_offset, 0, DW_CFA_register, RIP, RDI);
    world.registers[DI] = IN(ROOT);
    ASSERT_WALK(UNWIND_COMPLETE, IN(FIRST), IN(ROOT));
    world.registers[DI] = IN(FIRST);
    ASSERT_WALK(UNWIND_BAD_FRAME, IN(FIRST));
}

TEST(expressions_compute_branch_and_end)
{
    begin(ARCH_X86_64, false);
    /* rsp + (7 - 4) * 8, with a branch over an operation that would fail */
    DESCRIBE(FIRST, DW_CFA_def_cfa_expression, 14, DW_OP_breg0 + RSP, 0, DW_OP_lit4, DW_OP_lit7,
             DW_OP_swap, DW_OP_minus, DW_OP_dup, DW_OP_bra, 1, 0, DW_OP_call2, DW_OP_lit8,
             DW_OP_mul, DW_OP_plus);
    DESCRIBE(SECOND, DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff);
    DESCRIBE(THIRD, DW_CFA_def_cfa_expression, 3, DW_OP_lit1, DW_OP_lit0, DW_OP_div);
    world.stack[2] = IN(ROOT);
    ASSERT_WALK(UNWIND_COMPLETE, IN(FIRST), IN(ROOT));
    ASSERT_WALK(UNWIND_BAD_FRAME, IN(SECOND));
    ASSERT_WALK(UNWIND_BAD_FRAME, IN(THIRD));
}

static struct bytes give_debug_file(void *calls)
{
    ++*(int *)calls;
    return finish_file();
}

TEST(debug_frame_may_be_compressed_and_in_another_file)
{
    begin(ARCH_X86_64, true);
    DESCRIBE(FIRST, DW_CFA_def_cfa_offset, 24);
    world.stack[2] = IN(ROOT);
    ASSERT_WALK(UNWIND_COMPLETE, IN(FIRST), IN(ROOT));

    uint8_t packed[256], stripped[FILE_SIZE];
    uLongf size = sizeof packed;
    Elf64_Chdr header = {ELFCOMPRESS_ZLIB, .ch_size = world.headers.cfi.sh_size};
    assert_int_equal(compress(packed, &size, world.file + CFI_OFFSET, header.ch_size), Z_OK);
    world.headers.cfi.sh_size = 0;
    memcpy(stripped, finish_file().data, FILE_SIZE);
    world.headers.cfi.sh_flags = SHF_COMPRESSED;
    append(&header, sizeof header);
    append(packed, size);
    int calls = 0;
    struct unwind_module *module =
        unwind_module_create((struct bytes){stripped, FILE_SIZE}, give_debug_file, &calls);
    assert_int_equal(walk_module(module, IN(FIRST)), UNWIND_COMPLETE);
    assert_int_equal(world.count, 2);
    assert_int_equal(calls, 1);
}

static enum frame_pointer_use frame_pointer_use(uint64_t address)
{
    struct unwind_module *module = unwind_module_create(finish_file(), NULL, NULL);
    enum frame_pointer_use use = unwind_frame_pointer_use(module, address - LOAD_BASE);
    unwind_module_destroy(module);
    return use;
}

TEST(frame_pointer_use_follows_the_rules)
{
    begin(ARCH_X86_64, false);
    describe_x86_frame_pointer_function(FIRST);
    DESCRIBE(SECOND, DW_CFA_def_cfa_offset, 16, DW_CFA_offset + RBP, 2);
    assert_int_equal(frame_pointer_use(IN(FIRST)), FRAME_POINTER_KEPT);
    assert_int_equal(frame_pointer_use(IN(SECOND)), FRAME_POINTER_OMITTED);
    assert_int_equal(frame_pointer_use(IN(BARE)), FRAME_POINTER_UNKNOWN);
    begin(ARCH_ARM64, false);
    describe_arm64_function(FIRST);
    assert_int_equal(frame_pointer_use(IN(FIRST)), FRAME_POINTER_KEPT);
    assert_int_equal(frame_pointer_use(FUNCTION(FIRST)), FRAME_POINTER_OMITTED);
}

TEST(empty_file_has_no_rules)
{
    begin(ARCH_X86_64, false);
    assert_int_equal(walk_module(unwind_module_create((struct bytes){0}, NULL, NULL), IN(FIRST)),
                     UNWIND_MISSING_RULES);
    assert_int_equal(world.count, 1);
}

TEST(file_of_another_architecture_has_no_rules)
{
    begin(ARCH_X86_64, false);
    world.arch = ARCH_I386;
    ASSERT_WALK(UNWIND_MISSING_RULES, IN(ROOT));
}

TEST(i386_frames_have_words_of_four_bytes)
{
    begin(ARCH_I386, false);
    world.headers.header.e_machine = EM_386;
    PUT_CODE(PLT, "\xff\xb3");
    world.headers.header.e_entry = link_address(FUNCTION(BARE));
    world.registers[BP] = STACK + 12;
    memcpy(world.stack, (uint32_t[]){0, JIT_CODE + 1, 0, 0, IN(BARE)}, 20);
    ASSERT_WALK(UNWIND_COMPLETE, PLT, JIT_CODE + 1, IN(BARE));
}

TEST(corruption_never_invents_an_address)
{
    uint64_t seed = 1;
    size_t steps = 0;
    for (int round = 0; round < 5000; round++) {
        begin(round & 1 ? ARCH_ARM64 : ARCH_X86_64, round & 2);
        describe_arm64_function(FIRST);
        describe_x86_frame_pointer_function(SECOND);
        DESCRIBE(THIRD, DW_CFA_remember_state, DW_CFA_def_cfa_expression, 3, DW_OP_breg0 + RSP, 8,
                 DW_OP_deref, DW_CFA_advance_loc + 63, DW_CFA_restore_state);
        for (size_t i = 0; i < ARRAY_SIZE(world.stack); i++) {
            uint64_t choices[] = {random_next(&seed), SLOT(random_below(&seed, 140)),
                                  IN(random_below(&seed, BARE + 1))};
            world.stack[i] = choices[random_below(&seed, ARRAY_SIZE(choices))];
        }
        world.registers[BP] = world.registers[X29] = SLOT(4);
        for (int i = 0; i < 3; i++)
            world.file[CFI_OFFSET + random_below(&seed, world.headers.cfi.sh_size)] =
                (uint8_t)random_next(&seed);
        ((uint8_t *)&world.headers)[random_below(&seed, sizeof world.headers)] =
            (uint8_t)random_next(&seed);
        walk(IN(FIRST + random_below(&seed, 3)));
        assert_in_range(world.count, 1, ARRAY_SIZE(world.addresses));
        for (size_t i = 1; i < world.count; i++, steps++)
            assert_int_not_equal(find_code(NULL, world.addresses[i] - 1).kind, UNWIND_CODE_NONE);
    }
    assert_true(steps > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arm64_leaf_returns_by_its_link_register),
        cmocka_unit_test(arm64_return_addresses_lose_their_signatures),
        cmocka_unit_test(arm64_signal_trampoline_restores_the_interrupted_leaf),
        cmocka_unit_test(arm64_finds_the_stack_pointer_again_after_generated_code),
        cmocka_unit_test(plt_without_cfi_counts_its_pushes),
        cmocka_unit_test(frame_pointer_is_followed_only_when_plausible),
        cmocka_unit_test(prologue_without_cfi_keeps_its_caller),
        cmocka_unit_test(x86_signal_trampoline_needs_no_cfi),
        cmocka_unit_test(entry_point_without_cfi_is_a_root),
        cmocka_unit_test(cfa_may_rest_on_a_register_that_a_callee_saved),
        cmocka_unit_test(popped_frame_pointer_is_taken_from_its_register),
        cmocka_unit_test(vfork_returns_by_a_register),
        cmocka_unit_test(expressions_compute_branch_and_end),
        cmocka_unit_test(debug_frame_may_be_compressed_and_in_another_file),
        cmocka_unit_test(frame_pointer_use_follows_the_rules),
        cmocka_unit_test(empty_file_has_no_rules),
        cmocka_unit_test(file_of_another_architecture_has_no_rules),
        cmocka_unit_test(i386_frames_have_words_of_four_bytes),
        cmocka_unit_test(corruption_never_invents_an_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
