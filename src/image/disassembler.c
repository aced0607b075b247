#include "image/disassembler.h"

#include <capstone.h>
#include <dlfcn.h>
#include <pthread.h>

#include "base/cursor.h"
#include "base/memory.h"

#define CAPSTONE_FUNCTIONS(X)                                                                      \
    X(cs_open) X(cs_close) X(cs_option) X(cs_malloc) X(cs_free) X(cs_disasm_iter) X(cs_insn_group)

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    CAPSTONE_FUNCTIONS(DECLARE)
    bool loaded;
} library;

struct instruction_set {
    enum arch arch;
    cs_arch family;
    cs_mode mode;
    void (*find_target)(const struct disassembler *disassembler, struct decoded *decoded);
    size_t (*size_of_unknown)(struct bytes bytes);
};

struct disassembler {
    const struct instruction_set *set;
    csh handle;
    cs_insn *instruction;
};

static bool in_group(const struct disassembler *disassembler, unsigned group)
{
    return library.cs_insn_group(disassembler->handle, disassembler->instruction, group);
}

static void find_x86_target(const struct disassembler *disassembler, struct decoded *decoded)
{
    const cs_insn *instruction = disassembler->instruction;
    const cs_x86 *detail = &instruction->detail->x86;
    for (const cs_x86_op *operand = detail->operands; operand < detail->operands + detail->op_count;
         operand++) {
        if (operand->type == X86_OP_IMM && in_group(disassembler, CS_GRP_BRANCH_RELATIVE)) {
            decoded->target_kind = in_group(disassembler, CS_GRP_CALL) ? TARGET_CALL : TARGET_JUMP;
            decoded->target = (uint64_t)operand->imm;
        } else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP) {
            decoded->target_kind = TARGET_DATA;
            decoded->target =
                instruction->address + instruction->size + (uint64_t)operand->mem.disp;
        }
    }
}

static void skip_x86_operand(struct cursor *cursor)
{
    unsigned modrm = cursor_u8(cursor), mode = modrm >> 6, base = modrm & 7;
    if (mode != 3 && base == 4)
        base = cursor_u8(cursor) & 7;
    cursor_take(cursor, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/* Capstone lacks much of AVX-512 and later sets, which the C library uses. They all share one
 * shape, so their size can be told without knowing them, and what follows is decoded in step. */
static size_t size_of_unknown_x86(struct bytes bytes)
{
    struct cursor cursor = cursor_make(bytes.data, MIN(bytes.size, 15), false);
    unsigned byte = cursor_u8(&cursor), map = 1;
    while (byte == 0x66 || byte == 0x67 || byte == 0xf2 || byte == 0xf3 || (byte & 0xf0) == 0x40)
        byte = cursor_u8(&cursor);
    if (byte == 0xc4 || byte == 0x62)
        map = cursor_u8(&cursor) & 7;
    else if (byte != 0xc5 && byte != 0x0f)
        return 1;
    cursor_take(&cursor, byte == 0x62 ? 2 : byte == 0x0f ? 0 : 1);
    unsigned opcode = cursor_u8(&cursor);
    if (byte == 0x0f && (opcode == 0x38 || opcode == 0x3a)) {
        map = opcode == 0x38 ? 2 : 3;
        opcode = cursor_u8(&cursor);
    }
    skip_x86_operand(&cursor);
    bool has_immediate = map == 3 || (map == 1 && ((opcode & 0xfc) == 0x70 || opcode == 0xc2 ||
                                                   (opcode >= 0xc4 && opcode <= 0xc6)));
    cursor_take(&cursor, has_immediate);
    return cursor.failed ? 1 : (size_t)(cursor.at - bytes.data);
}

static void find_arm64_target(const struct disassembler *disassembler, struct decoded *decoded)
{
    const cs_arm64 *detail = &disassembler->instruction->detail->arm64;
    if (!detail->op_count || detail->operands[detail->op_count - 1].type != ARM64_OP_IMM)
        return;
    switch (disassembler->instruction->id) {
    case ARM64_INS_BL:
        decoded->target_kind = TARGET_CALL;
        break;
    case ARM64_INS_B:
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        decoded->target_kind = TARGET_JUMP;
        break;
    case ARM64_INS_ADR:
        decoded->target_kind = TARGET_DATA;
        break;
    default:
        return;
    }
    decoded->target = (uint64_t)detail->operands[detail->op_count - 1].imm;
}

static size_t size_of_unknown_arm64(struct bytes bytes)
{
    return MIN(bytes.size, 4);
}

static const struct instruction_set sets[] = {
    {ARCH_X86_64, CS_ARCH_X86, CS_MODE_64, find_x86_target, size_of_unknown_x86},
    {ARCH_I386, CS_ARCH_X86, CS_MODE_32, find_x86_target, size_of_unknown_x86},
    {ARCH_ARM64, CS_ARCH_ARM64, CS_MODE_ARM, find_arm64_target, size_of_unknown_arm64},
};

/* Its structures change with each major version, so only the header's will do. */
static void load_library(void)
{
    AUTO_FREE char *name = xasprintf("libcapstone.so.%d", CS_API_MAJOR);
    void *handle = dlopen(name, RTLD_NOW);
    if (!handle)
        return;
    library.loaded = true;
#define LOAD(name) library.loaded &= (library.name = dlsym(handle, #name)) != NULL;
    CAPSTONE_FUNCTIONS(LOAD)
}

struct error *disassembler_create(enum arch arch, bool intel, struct disassembler **disassembler)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct instruction_set *set = sets;
    while (set < sets + ARRAY_SIZE(sets) && set->arch != arch)
        set++;
    if (set == sets + ARRAY_SIZE(sets))
        return error_create("stint disassembles only x86 and arm64 code");
    pthread_once(&once, load_library);
    if (!library.loaded)
        return error_create("Capstone cannot be loaded; install libcapstone%d", CS_API_MAJOR);
    csh handle;
    if (library.cs_open(set->family, set->mode, &handle))
        return error_create("this Capstone was built without %s", arch_name(arch));
    library.cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (set->family == CS_ARCH_X86 && !intel)
        library.cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    *disassembler = NEW(struct disassembler);
    **disassembler = (struct disassembler){set, handle, library.cs_malloc(handle)};
    if (!(*disassembler)->instruction)
        memory_exhausted(sizeof(cs_insn));
    return NULL;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    library.cs_free(disassembler->instruction, 1);
    library.cs_close(&disassembler->handle);
    free(disassembler);
}

struct decoded disassembler_decode(struct disassembler *disassembler, struct bytes bytes,
                                   uint64_t address)
{
    cs_insn *instruction = disassembler->instruction;
    struct bytes rest = bytes;
    if (!library.cs_disasm_iter(disassembler->handle, &rest.data, &rest.size, &address,
                                instruction))
        return (struct decoded){disassembler->set->size_of_unknown(bytes)};
    struct decoded decoded = {instruction->size, instruction->mnemonic, instruction->op_str};
    disassembler->set->find_target(disassembler, &decoded);
    return decoded;
}
