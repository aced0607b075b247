#include "unwind/x86_instruction.h"

#include "base/cursor.h"

enum {
    LONGEST_INSTRUCTION = 15,
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
};

struct decoder {
    struct cursor code;
    bool is_64_bit, has_short_operand, has_short_address;
    unsigned rex;
};

/* What follows each opcode. m: ModRM. b, w, z: an immediate of a byte, of two, or of the operand's
 * size. B, Z: both. v: up to eight bytes. a: an address. g: ModRM, and an immediate if it is a
 * test. p: it is a prefix. ?: not followed here. */
static const char plain_shapes[] = "mmmmbz..mmmmbz.?mmmmbz..mmmmbz.."
                                   "mmmmbzp.mmmmbzp.mmmmbzp.mmmmbzp."
                                   "................................"
                                   "???mppppzZbB....bbbbbbbbbbbbbbbb"
                                   "BZBBmmmmmmmmmmmm..........?....."
                                   "aaaa....bz......bbbbbbbbvvvvvvvv"
                                   "BBw.??BZ?.???b??mmmmbb..mmmmmmmm"
                                   "bbbbbbbbzz?b....p?pp??gg......mm";
static const char escaped_shapes[] = "mmmm?.?.?????m.Bmmmmmmmmmmmmmmmm"
                                     "mmmm????mmmmmmmm.....???????????"
                                     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmmBBBBmmm.mm??mmmm"
                                     "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm"
                                     "??.mBm?????mBmmmmmmmmmmmm?Bmmmmm"
                                     "mmBmBBBm........mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm?";
_Static_assert(sizeof plain_shapes == 257 && sizeof escaped_shapes == 257, "one for each opcode");

static int64_t read_signed(struct cursor *code, size_t size)
{
    switch (size) {
    case 1:
        return (int8_t)cursor_u8(code);
    case 2:
        return (int16_t)cursor_u16(code);
    case 4:
        return (int32_t)cursor_u32(code);
    default:
        return size ? (int64_t)cursor_u64(code) : 0;
    }
}

/* Returns the byte after them. */
static uint8_t read_prefixes(struct decoder *decoder)
{
    for (;;) {
        uint8_t byte = cursor_u8(&decoder->code);
        bool is_rex = decoder->is_64_bit && (byte & 0xf0) == 0x40;
        if (!is_rex && plain_shapes[byte] != 'p')
            return byte;
        decoder->rex = is_rex ? byte : 0;
        decoder->has_short_operand |= byte == 0x66;
        decoder->has_short_address |= byte == 0x67;
    }
}

/* Maps 2 and 3 are those after 0x0f 0x38 and 0x0f 0x3a. */
static char shape_in_map(unsigned map, uint8_t opcode)
{
    return (char)(map == 1 ? escaped_shapes[opcode] : map == 2 ? 'm' : map == 3 ? 'B' : '?');
}

/* In 32-bit code, these bytes begin a VEX or EVEX prefix only before what cannot be their ModRM. */
static bool is_vector_prefix(const struct decoder *decoder, uint8_t byte)
{
    return (byte == 0xc4 || byte == 0xc5 || byte == 0x62) && cursor_left(&decoder->code) &&
           (decoder->is_64_bit || *decoder->code.at >= 0xc0);
}

static char read_opcode(struct decoder *decoder, unsigned *opcode)
{
    struct cursor *code = &decoder->code;
    uint8_t byte = read_prefixes(decoder);
    *opcode = X86_VECTOR;
    if (is_vector_prefix(decoder, byte)) {
        unsigned map = cursor_u8(code) & 7;
        cursor_take(code, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
        return shape_in_map(byte == 0xc5 ? 1 : map, cursor_u8(code));
    }
    if (byte != 0x0f) {
        *opcode = byte;
        return plain_shapes[byte];
    }
    byte = cursor_u8(code);
    if (byte == 0x38 || byte == 0x3a)
        return shape_in_map(byte == 0x38 ? 2 : 3, cursor_u8(code));
    *opcode = X86_ESCAPED + byte;
    return escaped_shapes[byte];
}

static void read_operands(struct decoder *decoder, struct x86_instruction *instruction)
{
    uint8_t modrm = cursor_u8(&decoder->code);
    unsigned mode = modrm >> 6, base = modrm & 7;
    bool has_index = false;
    instruction->reg = (modrm >> 3 & 7) | (decoder->rex & REX_R ? 8 : 0);
    instruction->is_memory = mode != 3;
    if (instruction->is_memory && base == 4) {
        uint8_t scaled = cursor_u8(&decoder->code);
        has_index = (scaled >> 3 & 7) != 4 || decoder->rex & REX_X;
        base = scaled & 7;
    }
    bool has_base = mode || base != 5;
    instruction->is_absolute = !has_base && !has_index;
    instruction->rm =
        has_base && !has_index ? base | (decoder->rex & REX_B ? 8 : 0) : X86_NO_REGISTER;
    instruction->displacement = read_signed(&decoder->code, mode == 1                ? 1
                                                            : mode == 2 || !has_base ? 4
                                                                                     : 0);
}

static size_t immediate_size(const struct decoder *decoder, char shape,
                             const struct x86_instruction *instruction)
{
    size_t operand = decoder->has_short_operand && !(decoder->rex & REX_W) ? 2 : 4;
    switch (shape) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'z':
    case 'Z':
        return operand;
    case 'v':
        return decoder->rex & REX_W ? 8 : operand;
    case 'a':
        return decoder->is_64_bit && !decoder->has_short_address ? 8 : 4;
    case 'g':
        return instruction->reg % 8 > 1 ? 0 : instruction->opcode & 1 ? operand : 1;
    default:
        return 0;
    }
}

bool x86_decode(struct bytes code, bool is_64_bit, struct x86_instruction *instruction)
{
    struct decoder decoder = {
        .code = cursor_make(code.data, MIN(code.size, (size_t)LONGEST_INSTRUCTION), false),
        .is_64_bit = is_64_bit};
    *instruction = (struct x86_instruction){.reg = X86_NO_REGISTER};
    char shape = read_opcode(&decoder, &instruction->opcode);
    if (shape == '?' || (decoder.has_short_address && !is_64_bit))
        return false;
    if (shape == 'm' || shape == 'B' || shape == 'Z' || shape == 'g')
        read_operands(&decoder, instruction);
    else
        instruction->rm = (instruction->opcode & 7) | (decoder.rex & REX_B ? 8 : 0);
    instruction->immediate =
        read_signed(&decoder.code, immediate_size(&decoder, shape, instruction));
    instruction->size = decoder.code.failed ? 0 : (size_t)(decoder.code.at - code.data);
    return instruction->size;
}
