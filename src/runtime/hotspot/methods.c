/* The names and lines of Java methods. */
#include "runtime/hotspot/vm.h"

#define HAS_LINES 1
#define MOST_LINE_ENTRIES 65536
#define LONG_LINE_ENTRY 0xff
/* From this version a packed number has no zero byte. */
#define FIRST_WITHOUT_ZEROES 20
#define LONGEST_PACKED 5
#define PACKED_HIGH_BITS 6
#define FIRST_HIGH_BYTE 192

uint32_t packed_next(struct packed_reader *reader)
{
    uint32_t excluded = reader->vm->layout.version >= FIRST_WITHOUT_ZEROES, sum = 0;
    for (unsigned i = 0; i < LONGEST_PACKED; i++) {
        uint32_t byte = remote_u8(reader->vm->memory, reader->address++);
        sum += (MAX(byte, excluded) - excluded) << PACKED_HIGH_BITS * i;
        if (byte < FIRST_HIGH_BYTE)
            break;
    }
    return sum;
}

static uint32_t packed_next_signed(struct packed_reader *reader)
{
    uint32_t value = packed_next(reader);
    return value >> 1 ^ -(value & 1);
}

int32_t vm_bytecode_index(const struct vm *vm, uint64_t method, uint64_t address)
{
    uint64_t part = vm_u64(vm, method, VM_METHOD_CONSTANT_PART);
    uint64_t index = address - part - vm->layout.fields[VM_CONSTANT_PART_SIZE];
    return part && index < vm_u16(vm, part, VM_METHOD_CODE_SIZE) ? (int32_t)index : NO_BYTECODE;
}

/* The table follows the bytecode, and is not always in its order. */
static uint32_t find_line(const struct vm *vm, uint64_t part, int32_t bytecode)
{
    if (bytecode < 0 || !(vm_u16(vm, part, VM_METHOD_FLAGS) & HAS_LINES))
        return 0;
    struct packed_reader table = {vm, part + vm->layout.fields[VM_CONSTANT_PART_SIZE] +
                                          vm_u16(vm, part, VM_METHOD_CODE_SIZE)};
    uint32_t index = 0, line = 0, best_index = 0, best_line = 0;
    for (size_t i = 0; i < MOST_LINE_ENTRIES; i++) {
        uint32_t entry = remote_u8(vm->memory, table.address++);
        if (!entry)
            break;
        index += entry == LONG_LINE_ENTRY ? packed_next_signed(&table) : entry >> 3;
        line += entry == LONG_LINE_ENTRY ? packed_next_signed(&table) : entry & 7;
        if (index <= (uint32_t)bytecode && index >= best_index) {
            best_index = index;
            best_line = line;
        }
    }
    return best_line;
}

static uint64_t pool_symbol(const struct vm *vm, uint64_t pool, uint16_t index)
{
    return index ? remote_u64(vm->memory,
                              pool + vm->layout.fields[VM_POOL_SIZE] + index * sizeof(uint64_t))
                 : 0;
}

static bool append_symbol(const struct vm *vm, uint64_t symbol, struct output *text)
{
    size_t size = vm_u16(vm, symbol, VM_SYMBOL_LENGTH), start = text->size;
    return size &&
           remote_append(vm->memory, symbol + vm->layout.fields[VM_SYMBOL_TEXT], size, text) &&
           !memchr(text->data + start, 0, size);
}

/* A class that the JVM made, such as a lambda's, has its address in its name. */
static void tidy_class(struct output *name)
{
    const char *address = memmem(name->data, name->size, "+0x", 3);
    name->size = address ? (size_t)(address - name->data) : name->size;
    for (size_t i = 0; i < name->size; i++)
        name->data[i] = name->data[i] == '/' ? '.' : name->data[i];
}

struct method_parts {
    uint64_t part, pool, class_name, name;
};

static uint32_t add_method(const struct vm *vm, const struct method_parts *parts, int32_t bytecode)
{
    AUTO_OUTPUT struct output function = OUTPUT_MEMORY;
    AUTO_OUTPUT struct output file = OUTPUT_MEMORY;
    if (!append_symbol(vm, parts->class_name, &function))
        return 0;
    const char *package_end = memrchr(function.data, '/', function.size);
    output_bytes(&file, function.data, package_end ? (size_t)(package_end + 1 - function.data) : 0);
    tidy_class(&function);
    output_char(&function, '.');
    if (!append_symbol(vm, parts->name, &function))
        return 0;
    if (!append_symbol(
            vm, pool_symbol(vm, parts->pool, vm_u16(vm, parts->pool, VM_POOL_SOURCE_FILE)), &file))
        file.size = 0;
    return frame_names_add(vm->process->names,
                           &(struct frame_name){.function = output_as_string(&function),
                                                .object = hotspot_runtime.object,
                                                .file = output_as_string(&file),
                                                .line = find_line(vm, parts->part, bytecode),
                                                .first_line = find_line(vm, parts->part, 0)});
}

uint32_t vm_name_method(struct vm *vm, uint64_t method, int32_t bytecode)
{
    struct method_parts parts = {.part = vm_u64(vm, method, VM_METHOD_CONSTANT_PART)};
    parts.pool = vm_u64(vm, parts.part, VM_METHOD_POOL);
    parts.class_name = vm_u64(vm, vm_u64(vm, parts.pool, VM_POOL_CLASS), VM_CLASS_NAME);
    parts.name = pool_symbol(vm, parts.pool, vm_u16(vm, parts.part, VM_METHOD_NAME));
    if (!parts.class_name || !parts.name)
        return 0;
    /* An unloaded class leaves its memory to the next. A symbol starts with its hash, above a
     * count. */
    uint64_t hashes = (uint64_t)remote_u16(vm->memory, parts.class_name + 2) << 48 |
                      (uint64_t)remote_u16(vm->memory, parts.name + 2) << 32;
    struct address_key key = {
        parts.part, hash_mix(hash_mix(parts.class_name, parts.name), hashes | (uint32_t)bytecode)};
    struct inlined_names names;
    if (!code_names_find(&vm->interpreted, key, &names)) {
        names.numbers[0] = add_method(vm, &parts, bytecode);
        names.count = names.numbers[0] != 0;
        code_names_add(&vm->interpreted, key, &names);
    }
    return names.numbers[0];
}

uint32_t vm_name_stub(const struct vm *vm, const char *name)
{
    AUTO_FREE char *function = xasprintf("[%s]", name);
    return frame_names_add(
        vm->process->names,
        &(struct frame_name){.function = function, .object = hotspot_runtime.object});
}
