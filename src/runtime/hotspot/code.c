/* The JVM's generated code: which piece holds an address, and which methods were inlined there. */
#include "runtime/hotspot/vm.h"

#define FREE_SEGMENT 0xff
#define MOST_HOPS 16384
#define LARGEST_SEGMENT_BITS 16
#define LARGEST_FRAME_WORDS 65536
#define MOST_POINTS (1u << 20)
/* Points without a scope that are passed in search of one with. */
#define MOST_BLANK_POINTS 8

static bool is_newer(const struct vm *vm)
{
    return vm->layout.version >= NEWER_VM_VERSION;
}

bool vm_find_heaps(struct vm *vm)
{
    const uint64_t *fields = vm->layout.fields;
    uint64_t list = vm_u64(vm, 0, VM_HEAPS), items = vm_u64(vm, list, VM_ARRAY_ITEMS);
    uint32_t count = vm_u32(vm, list, VM_ARRAY_LENGTH);
    for (uint32_t i = 0; i < MIN(count, (uint32_t)MOST_CODE_HEAPS); i++) {
        uint64_t heap = remote_u64(vm->memory, items + i * sizeof(uint64_t));
        uint64_t memory = heap + fields[VM_HEAP_MEMORY];
        uint32_t bits = vm_u32(vm, heap, VM_HEAP_SEGMENT_BITS);
        vm->heaps[i] = (struct code_heap){
            .addresses = {vm_u64(vm, memory, VM_SPACE_LOW), vm_u64(vm, memory, VM_SPACE_HIGH)},
            .map = vm_u64(vm, heap + fields[VM_HEAP_MAP], VM_SPACE_LOW),
            .segment_bits = MIN(bits, (uint32_t)LARGEST_SEGMENT_BITS)};
    }
    uint64_t queue = vm_u64(vm, 0, VM_INTERPRETER), start = vm_u64(vm, queue, VM_QUEUE_START);
    vm->interpreter = (struct interval){start, start + vm_u32(vm, queue, VM_QUEUE_SIZE)};
    vm->call_stub_return = vm_u64(vm, 0, VM_CALL_STUB_RETURN);
    return count && start && vm->call_stub_return;
}

static const struct code_heap *find_heap(const struct vm *vm, uint64_t address)
{
    for (size_t i = 0; i < MOST_CODE_HEAPS; i++) {
        if (interval_holds(vm->heaps[i].addresses, address))
            return &vm->heaps[i];
    }
    return NULL;
}

bool vm_has_code_at(const struct vm *vm, uint64_t address)
{
    return find_heap(vm, address);
}

/* Each segment's byte says how far to go back towards the first of its block. 0 if there is none.
 */
static uint64_t find_block(const struct vm *vm, uint64_t address)
{
    const struct code_heap *heap = find_heap(vm, address);
    uint64_t segment = heap ? (address - heap->addresses.from) >> heap->segment_bits : 0;
    uint8_t hop;
    for (size_t i = 0; heap && i < MOST_HOPS; i++, segment -= hop) {
        if (!remote_read(vm->memory, heap->map + segment, &hop, 1) || hop == FREE_SEGMENT ||
            hop > segment)
            break;
        if (!hop)
            return heap->addresses.from + (segment << heap->segment_bits);
    }
    return 0;
}

static void read_compiled(const struct vm *vm, struct blob *blob)
{
    blob->method = vm_u64(vm, blob->address, VM_COMPILED_METHOD);
    blob->entry = is_newer(vm) ? blob->code + vm_u16(vm, blob->address, VM_COMPILED_ENTRY_OFFSET)
                               : vm_u64(vm, blob->address, VM_COMPILED_ENTRY);
}

bool vm_find_blob(const struct vm *vm, uint64_t address, struct blob *blob)
{
    uint64_t block = find_block(vm, address), at = block + vm->layout.fields[VM_BLOCK_SIZE];
    if (!block || !remote_u8(vm->memory, block + vm->layout.fields[VM_BLOCK_IS_USED]))
        return false;
    uint64_t code =
        is_newer(vm) ? at + vm_u32(vm, at, VM_BLOB_CODE_OFFSET) : vm_u64(vm, at, VM_BLOB_CODE);
    uint32_t words = vm_u32(vm, at, VM_BLOB_FRAME_WORDS);
    int16_t framed = (int16_t)vm_u16(vm, at, VM_BLOB_FRAME_COMPLETE);
    *blob = (struct blob){.address = at,
                          .code = code,
                          .entry = code,
                          .framed = code + (uint64_t)MAX(framed, 0),
                          .frame_size = words < LARGEST_FRAME_WORDS ? words * STACK_WORD : 0};
    if (code < at || address < code || address - at >= vm_u32(vm, at, VM_BLOB_SIZE) ||
        !remote_string(vm->memory, vm_u64(vm, at, VM_BLOB_NAME), blob->name, sizeof blob->name))
        return false;
    if (!strcmp(blob->name, "nmethod") || !strcmp(blob->name, "native nmethod"))
        read_compiled(vm, blob);
    return true;
}

uint64_t vm_original_address(const struct vm *vm, const struct blob *blob,
                             const struct foreign_frame *frame)
{
    uint64_t at = blob->address, ip = frame->ip;
    bool is_handler = is_newer(vm) ? ip - at == vm_u32(vm, at, VM_COMPILED_DEOPT_OFFSET) ||
                                         ip - at == vm_u32(vm, at, VM_COMPILED_HANDLE_DEOPT_OFFSET)
                                   : ip == vm_u64(vm, at, VM_COMPILED_DEOPT) ||
                                         ip == vm_u64(vm, at, VM_COMPILED_HANDLE_DEOPT);
    return blob->method && is_handler
               ? frame_word(frame, frame->sp + vm_u32(vm, at, VM_COMPILED_ORIGINAL_PC))
               : ip;
}

/* A compiled method has points in its code, each with a chain of scopes, each with a method. */
struct scope_tables {
    struct interval points;
    uint64_t scopes, methods;
};

static struct scope_tables find_tables(const struct vm *vm, uint64_t at)
{
    if (!is_newer(vm))
        return (struct scope_tables){.points = {at + vm_u32(vm, at, VM_COMPILED_POINTS),
                                                at + vm_u32(vm, at, VM_COMPILED_POINTS_END)},
                                     .scopes = vm_u64(vm, at, VM_COMPILED_SCOPES),
                                     .methods = at + vm_u32(vm, at, VM_COMPILED_METHODS)};
    uint64_t part = vm_u64(vm, at, VM_COMPILED_IMMUTABLE_PART);
    uint64_t scopes = part + vm_u32(vm, at, VM_COMPILED_SCOPES_OFFSET);
    return (struct scope_tables){.points = {part + vm_u32(vm, at, VM_COMPILED_POINTS), scopes},
                                 .scopes = scopes,
                                 .methods = vm_u64(vm, at, VM_BLOB_MUTABLE_PART) +
                                            vm_u32(vm, at, VM_BLOB_RELOCATIONS_SIZE)};
}

/* A point stands at the end of the code that it describes. 0 if none follows. */
static uint32_t find_scope(const struct vm *vm, struct interval points, int32_t offset)
{
    uint64_t size = MAX(vm->layout.fields[VM_POINT_SIZE], 1);
    uint64_t count = MIN((points.until - points.from) / size, MOST_POINTS), low = 0;
    for (uint64_t high = count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if ((int32_t)vm_u32(vm, points.from + middle * size, VM_POINT_OFFSET) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t scope = 0;
    for (uint64_t i = low; !scope && i < MIN(count, low + MOST_BLANK_POINTS); i++)
        scope = vm_u32(vm, points.from + i * size, VM_POINT_SCOPE);
    return scope;
}

/* False unless the chain ends in the blob's own method. */
static bool name_scopes(struct vm *vm, const struct blob *blob, int32_t offset,
                        struct inlined_names *names)
{
    struct scope_tables tables = find_tables(vm, blob->address);
    uint64_t method = 0;
    for (uint32_t scope = find_scope(vm, tables.points, offset); scope;) {
        struct packed_reader reader = {vm, tables.scopes + scope};
        scope = packed_next(&reader);
        method = remote_u64(vm->memory, tables.methods + (packed_next(&reader) - 1) * STACK_WORD);
        uint32_t bytecode = packed_next(&reader);
        uint32_t number = vm_name_method(vm, method, (int32_t)(MAX(bytecode, 1) - 1));
        if (!number || names->count == MOST_INLINED)
            return false;
        names->numbers[names->count++] = number;
    }
    return method == blob->method;
}

void vm_name_code(struct vm *vm, const struct blob *blob, uint64_t address, bool is_return,
                  struct inlined_names *names)
{
    uint64_t end = address + !is_return;
    uint64_t id = blob->method ? vm_u32(vm, blob->address, VM_COMPILED_ID)
                               : hash_bytes(blob->name, strlen(blob->name));
    struct address_key key = {end, hash_mix(blob->method, id)};
    if (code_names_find(&vm->compiled, key, names))
        return;
    names->count = 0;
    if (!blob->method || address < blob->framed ||
        !name_scopes(vm, blob, (int32_t)(end - blob->code), names)) {
        names->numbers[0] = blob->method ? vm_name_method(vm, blob->method, NO_BYTECODE)
                                         : vm_name_stub(vm, blob->name);
        names->count = names->numbers[0] != 0;
    }
    code_names_add(&vm->compiled, key, names);
}
