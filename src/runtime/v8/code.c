/* V8's generated code: which object holds an address, and which functions were inlined there. */
#include "runtime/v8/heap.h"

#define LARGEST_CODE ((uint64_t)1 << 20)
#define MOST_REMEMBERED ((size_t)1 << 18)
#define LARGEST_POSITION_TABLE ((uint32_t)4 << 20)
#define OPTIMISING_COMPILERS 2
#define WEAK_TAG 2
/* Longer than stint lags behind a sample. */
#define SETTLING_TIME (250 * NS_PER_MS)

enum code_member {
    INSTRUCTIONS_CODE = 8,
    CODE_START = 40,
    CODE_FLAGS = 48,
    CODE_KIND_MASK = 15,
    CODE_KIND_PATTERN = 3,
};

/* The items of optimised code's data. */
enum data_item {
    DATA_LITERALS = 2,
    DATA_COMPILATION = 5,
    DATA_SHARED,
    DATA_INLININGS,
};

/* A source position says from which inlining it comes, plus 1. An inlining is the position of its
 * call, and then the function's index among the literals. */
#define INLINING_SHIFT 31
#define INLINING_SIZE 16

static uint64_t item_of(const struct v8_heap *heap, uint64_t array, uint64_t index)
{
    return v8_member(heap, array, V8_ARRAY_ITEMS + index * STACK_WORD);
}

/* The Code object of the instructions that start here, or 0. */
static uint64_t code_starting_at(const struct v8_heap *heap, uint64_t start)
{
    uint64_t instructions = start - heap->layout->instructions_start + V8_TAG;
    uint64_t code = v8_member(heap, instructions, INSTRUCTIONS_CODE);
    return v8_is_object(code) && v8_is(heap, instructions, V8_INSTRUCTIONS) &&
                   v8_is(heap, code, V8_CODE) && v8_member(heap, code, CODE_START) == start
               ? code
               : 0;
}

static bool read_code(const struct v8_heap *heap, uint64_t start, uint64_t address,
                      struct v8_code *code)
{
    const struct v8_layout *layout = heap->layout;
    *code = (struct v8_code){.start = start, .object = code_starting_at(heap, start)};
    if (!code->object ||
        address - start >= remote_u32(heap->memory, code->object - V8_TAG + layout->code_size))
        return false;
    uint64_t kind = v8_member(heap, code->object, CODE_FLAGS) & CODE_KIND_MASK;
    uint64_t tier = kind - layout->baseline_kind;
    code->is_pattern = kind == CODE_KIND_PATTERN;
    uint64_t data = v8_member(heap, code->object, layout->code_data);
    if (!tier) {
        code->bytecode = data;
    } else if (tier <= OPTIMISING_COMPILERS &&
               v8_number(heap, data, V8_ARRAY_LENGTH) > DATA_INLININGS) {
        code->shared = item_of(heap, data, DATA_SHARED);
        code->identity = hash_mix(code->shared, item_of(heap, data, DATA_COMPILATION));
    }
    return true;
}

/* The nearest header before the address, or 0. A page of code starts after one that is not mapped.
 */
static uint64_t search_start(const struct v8_heap *heap, uint64_t address)
{
    uint64_t alignment = MAX(heap->layout->instructions_alignment, 1);
    for (uint64_t start = address / alignment * alignment; address - start < LARGEST_CODE;
         start -= alignment) {
        uint64_t map;
        if (!remote_read(heap->memory, start - heap->layout->instructions_start, &map, sizeof map))
            break;
        if (v8_is_object(map) && code_starting_at(heap, start))
            return start;
    }
    return 0;
}

bool v8_find_code(struct v8_heap *heap, uint64_t address, struct v8_code *code)
{
    if (heap->code_starts.count > MOST_REMEMBERED)
        table_clear(&heap->code_starts);
    size_t known = heap->code_starts.count;
    struct u64_entry *start = u64_table_get(&heap->code_starts, address);
    if (start->value && read_code(heap, start->value, address, code))
        return true;
    /* WebAssembly has no headers, so a search that failed is not repeated for a while. */
    uint64_t now = heap->memory->moment / SETTLING_TIME << 1 | 1;
    if (known == heap->code_starts.count && start->value == now)
        return false;
    start->value = search_start(heap, address) ?: now;
    return start->value != now && read_code(heap, start->value, address, code);
}

bool v8_code_is_settled(struct v8_heap *heap, const struct v8_code *code)
{
    if (heap->seen.count > MOST_REMEMBERED)
        table_clear(&heap->seen);
    struct seen_code *seen = table_get(&heap->seen, &code->start);
    if (seen->identity != code->identity)
        *seen = (struct seen_code){code->start, code->identity, heap->memory->moment};
    return heap->memory->moment > seen->since + SETTLING_TIME;
}

static uint64_t zigzag(struct cursor *table)
{
    uint64_t value = cursor_uleb128(table);
    return value >> 1 ^ -(value & 1);
}

/* The table has steps of the offset in the code, whose sign is a flag, and of the position. */
static uint64_t find_position(const struct v8_heap *heap, const struct v8_code *code,
                              uint64_t offset)
{
    uint64_t array = v8_member(heap, code->object, heap->layout->code_positions);
    uint32_t size = (uint32_t)v8_number(heap, array, V8_ARRAY_LENGTH);
    AUTO_OUTPUT struct output bytes = OUTPUT_MEMORY;
    if (size > LARGEST_POSITION_TABLE ||
        !remote_append(heap->memory, array - V8_TAG + V8_ARRAY_ITEMS, size, &bytes))
        return 0;
    uint64_t at = 0, position = 0;
    for (struct cursor table = cursor_make(bytes.data, bytes.size, false); cursor_left(&table);) {
        uint64_t step = zigzag(&table);
        at += (int64_t)step < 0 ? ~step : step;
        if (at > offset)
            break;
        position += zigzag(&table);
    }
    return position;
}

static bool name_inlined(struct v8_heap *heap, const struct v8_code *code, uint64_t offset,
                         struct inlined_names *names)
{
    uint64_t data = v8_member(heap, code->object, heap->layout->code_data);
    uint64_t literals = item_of(heap, data, DATA_LITERALS),
             inlinings = item_of(heap, data, DATA_INLININGS);
    uint64_t position = find_position(heap, code, offset);
    for (uint64_t id, depth = 1; (id = (uint16_t)(position >> INLINING_SHIFT)); depth++) {
        if (id * INLINING_SIZE > (uint32_t)v8_number(heap, inlinings, V8_ARRAY_LENGTH) ||
            depth == MOST_INLINED)
            return false;
        uint64_t entry = V8_ARRAY_ITEMS + (id - 1) * INLINING_SIZE;
        int32_t index = (int32_t)v8_member(heap, inlinings, entry + STACK_WORD);
        uint64_t shared = index < 0
                              ? code->shared
                              : item_of(heap, literals, (uint64_t)index) & ~(uint64_t)WEAK_TAG;
        /* A function of V8's own, such as Array.prototype.map, has no script. */
        uint32_t number = v8_name_function(heap, shared);
        if (number)
            names->numbers[names->count++] = number;
        position = v8_member(heap, inlinings, entry);
    }
    return true;
}

void v8_name_optimised(struct v8_heap *heap, const struct v8_code *code, uint64_t address,
                       struct inlined_names *names)
{
    struct address_key key = {address, code->identity};
    if (code_names_find(&heap->compiled, key, names))
        return;
    names->count = 0;
    uint32_t own = v8_name_function(heap, code->shared);
    if (!own)
        return;
    if (!name_inlined(heap, code, address - code->start, names))
        names->count = 0;
    names->numbers[names->count++] = own;
    code_names_add(&heap->compiled, key, names);
}
