#include "image/disassembler.h"

/* Capstone 6 renamed arm64, and keeps the old name only on request. */
#define CAPSTONE_AARCH64_COMPAT_HEADER
#include <capstone.h>
#include <dlfcn.h>
#include <endian.h>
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
    void (*describe)(const struct disassembler *disassembler, struct step *step);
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

static struct operand x86_operand(const cs_insn *instruction, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_IMM)
        return (struct operand){.kind = OPERAND_CONSTANT, .value = (uint64_t)operand->imm};
    if (operand->type == X86_OP_REG)
        return (struct operand){.kind = OPERAND_REGISTER, .base = operand->reg};
    uint64_t displacement = (uint64_t)operand->mem.disp;
    if (operand->mem.base == X86_REG_RIP)
        return (struct operand){.kind = OPERAND_MEMORY,
                                .value = instruction->address + instruction->size + displacement};
    /* Padding and thread-local variables name no place in the file. */
    if (instruction->id == X86_INS_NOP || (operand->mem.segment && !operand->mem.base))
        return (struct operand){0};
    return (struct operand){.kind = OPERAND_MEMORY,
                            .base = operand->mem.base,
                            .index = operand->mem.index,
                            .value = displacement};
}

static void describe_x86_flow(const struct disassembler *disassembler, struct step *step)
{
    const uint8_t *opcode = disassembler->instruction->detail->x86.opcode;
    unsigned id = disassembler->instruction->id;
    bool is_direct = step->source.kind == OPERAND_CONSTANT;
    if (id == X86_INS_RET)
        step->flow = FLOW_RETURN;
    else if (id == X86_INS_CALL)
        step->flow = FLOW_CALL;
    else if (id == X86_INS_JMP)
        step->flow = is_direct ? FLOW_JUMP : FLOW_COMPUTED_JUMP;
    else if (is_direct && in_group(disassembler, CS_GRP_BRANCH_RELATIVE))
        step->flow = FLOW_BRANCH;
    step->target = step_jumps(step) ? step->source.value : 0;
    if ((opcode[0] & 0xf0) == 0x70 || (opcode[0] == 0x0f && (opcode[1] & 0xf0) == 0x80))
        step->condition = step->flow == FLOW_BRANCH ? 1 + (opcode[opcode[0] == 0x0f] & 0xfu) : 0;
    step->is_emulated = step->condition || opcode[0] == 0x90 || (opcode[0] & 0xf8) == 0x50 ||
                        (is_direct && (id == X86_INS_JMP || id == X86_INS_CALL));
}

static void describe_x86(const struct disassembler *disassembler, struct step *step)
{
    const cs_insn *instruction = disassembler->instruction;
    const cs_x86 *detail = &instruction->detail->x86;
    const cs_x86_op *first = detail->operands;
    if (detail->op_count)
        step->source = x86_operand(instruction, first + detail->op_count - 1);
    if (detail->op_count && detail->operands[0].type == X86_OP_REG &&
        detail->operands[0].access & CS_AC_WRITE)
        step->written = detail->operands[0].reg;
    if (instruction->id == X86_INS_MOV || instruction->id == X86_INS_MOVABS)
        step->operation = OPERATION_MOVE;
    else if (instruction->id == X86_INS_ADD && step->source.kind != OPERAND_CONSTANT)
        step->operation = OPERATION_ADD;
    else if (instruction->id == X86_INS_LEA)
        step->operation = OPERATION_ADDRESS;
    step->changes_source = instruction->id == X86_INS_XADD || instruction->id == X86_INS_XCHG;
    describe_x86_flow(disassembler, step);
    uint8_t segment = detail->prefix[1];
    step->is_untracked = step->flow == FLOW_COMPUTED_JUMP && instruction->bytes[0] == X86_PREFIX_DS;
    step->refuses_probes = detail->prefix[0] == X86_PREFIX_LOCK ||
                           (segment && segment != X86_PREFIX_FS && segment != X86_PREFIX_GS);
}

static uint32_t arm64_word(const struct disassembler *disassembler)
{
    return le32toh(load_u32(disassembler->instruction->bytes, false));
}

/* From the encoding, as Capstone's description of these operands changes with each version. */
static void find_arm64_target(const struct disassembler *disassembler, struct decoded *decoded)
{
    static const struct {
        uint32_t mask, value;
        unsigned first_bit, bits; /* of the signed distance, in instructions */
        enum target_kind kind;
    } forms[] = {
        {0xfc000000, 0x94000000, 0, 26, TARGET_CALL}, /* bl */
        {0xfc000000, 0x14000000, 0, 26, TARGET_JUMP}, /* b */
        {0xff000000, 0x54000000, 5, 19, TARGET_JUMP}, /* b.cond */
        {0x7e000000, 0x34000000, 5, 19, TARGET_JUMP}, /* cbz, cbnz */
        {0x7e000000, 0x36000000, 5, 14, TARGET_JUMP}, /* tbz, tbnz */
        {0x9f000000, 0x10000000, 5, 19, TARGET_DATA}, /* adr, which has two more bits for bytes */
    };
    const cs_insn *instruction = disassembler->instruction;
    uint32_t word = arm64_word(disassembler);
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        if ((word & forms[i].mask) != forms[i].value)
            continue;
        uint64_t sign = UINT64_C(1) << (forms[i].bits - 1);
        uint64_t distance = ((word >> forms[i].first_bit & (2 * sign - 1)) ^ sign) - sign;
        decoded->target_kind = forms[i].kind;
        decoded->target = instruction->address + 4 * distance +
                          (forms[i].kind == TARGET_DATA ? word >> 29 & 3 : 0);
    }
}

static size_t size_of_unknown_arm64(struct bytes bytes)
{
    return MIN(bytes.size, 4);
}

/* Under Capstone 6 the two are of different enumerations. */
static bool is_arm64_register(const cs_arm64 *detail, unsigned operand)
{
    return operand < detail->op_count && (int)detail->operands[operand].type == (int)ARM64_OP_REG;
}

static void describe_arm64(const struct disassembler *disassembler, struct step *step)
{
    const cs_arm64 *detail = &disassembler->instruction->detail->arm64;
    unsigned id = disassembler->instruction->id;
    struct decoded decoded = {0};
    find_arm64_target(disassembler, &decoded);
    bool is_plain = arm64_word(disassembler) >> 26 == 5; /* b without a condition */
    if (decoded.target_kind == TARGET_JUMP) {
        step->flow = is_plain ? FLOW_JUMP : FLOW_BRANCH;
        step->target = decoded.target;
    } else if (id == ARM64_INS_BR) {
        step->flow = FLOW_COMPUTED_JUMP;
        step->source = (struct operand){.kind = OPERAND_REGISTER, .base = detail->operands[0].reg};
    } else if (id == ARM64_INS_RET || id == ARM64_INS_BL || id == ARM64_INS_BLR) {
        step->flow = id == ARM64_INS_RET ? FLOW_RETURN : FLOW_CALL;
    } else if (is_arm64_register(detail, 0) && detail->operands[0].access & CS_AC_WRITE) {
        step->written = detail->operands[0].reg;
    }
    if (id == ARM64_INS_ADD && detail->op_count == 3 && is_arm64_register(detail, 2))
        step->operation = OPERATION_ADD;
}

static const struct instruction_set sets[] = {
    {ARCH_X86_64, CS_ARCH_X86, CS_MODE_64, find_x86_target, size_of_unknown_x86, describe_x86},
    {ARCH_I386, CS_ARCH_X86, CS_MODE_32, find_x86_target, size_of_unknown_x86, describe_x86},
    {ARCH_ARM64, CS_ARCH_ARM64, CS_MODE_ARM, find_arm64_target, size_of_unknown_arm64,
     describe_arm64},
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

struct step disassembler_step(struct disassembler *disassembler, struct bytes bytes,
                              uint64_t address)
{
    struct decoded decoded = disassembler_decode(disassembler, bytes, address);
    struct step step = {.address = address, .size = (unsigned)decoded.size, .flow = FLOW_NEXT};
    if (decoded.mnemonic)
        disassembler->set->describe(disassembler, &step);
    else if (decoded.size == 1)
        step.flow = FLOW_UNKNOWN;
    return step;
}
