#include "runtime/hotspot/structs.h"

#include "image/elf/elf_symbols.h"

#define MOST_ROWS 8192
#define LONGEST_ROW_NAME 96
#define OLDEST_VERSION 17
#define LAST_OLDER_VERSION 22

enum export {
    MEMBERS,
    MEMBER_STRIDE,
    MEMBER_TYPE,
    MEMBER_NAME,
    MEMBER_IS_STATIC,
    MEMBER_OFFSET,
    MEMBER_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
};

static const char *const export_names[VM_EXPORT_COUNT] = {
    [MEMBERS] = "gHotSpotVMStructs",
    [MEMBER_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [MEMBER_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
    [MEMBER_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [MEMBER_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
    [MEMBER_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [MEMBER_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [TYPES] = "gHotSpotVMTypes",
    [TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

static const struct wanted_row {
    enum vm_field field;
    const char *type, *member;
} wanted_rows[] = {
#define X(name, type, member) {VM_##name, type, member},
    VM_COMMON_FIELDS(X) VM_OLDER_FIELDS(X) VM_NEWER_FIELDS(X)
    /* What later versions call them. */
    X(METHOD_FLAGS, "ConstMethod", "_flags._flags") X(COMPILED_METHOD, "nmethod", "_method")
#undef X
};

bool vm_exports_find(const struct elf_file *file, struct vm_exports *exports)
{
    for (size_t i = 0; i < VM_EXPORT_COUNT; i++) {
        struct elf_symbol symbol;
        if (!elf_find_export(file, export_names[i], &symbol))
            return false;
        exports->addresses[i] = symbol.value;
    }
    return true;
}

struct table_reader {
    struct remote *memory;
    uint64_t exports[VM_EXPORT_COUNT];
    struct vm_layout *layout;
    bool is_found[VM_FIELD_COUNT];
};

static bool read_name(struct table_reader *reader, uint64_t row, enum export column,
                      char name[LONGEST_ROW_NAME])
{
    uint64_t text = remote_u64(reader->memory, row + reader->exports[column]);
    remote_string(reader->memory, text, name, LONGEST_ROW_NAME);
    return text;
}

static void take_row(struct table_reader *reader, const char *type, const char *member,
                     uint64_t value_address)
{
    for (const struct wanted_row *row = wanted_rows; row < wanted_rows + ARRAY_SIZE(wanted_rows);
         row++) {
        if (strcmp(row->type, type) != 0 || strcmp(row->member, member) != 0)
            continue;
        reader->layout->fields[row->field] = remote_u64(reader->memory, value_address);
        reader->is_found[row->field] = true;
    }
}

static void read_tables(struct table_reader *reader)
{
    const uint64_t *exports = reader->exports;
    char type[LONGEST_ROW_NAME], member[LONGEST_ROW_NAME];
    uint64_t row = exports[MEMBERS];
    for (size_t i = 0; i < MOST_ROWS && read_name(reader, row, MEMBER_TYPE, type); i++) {
        bool is_static = remote_u32(reader->memory, row + exports[MEMBER_IS_STATIC]);
        if (read_name(reader, row, MEMBER_NAME, member) && *member)
            take_row(reader, type, member,
                     row + exports[is_static ? MEMBER_ADDRESS : MEMBER_OFFSET]);
        row += exports[MEMBER_STRIDE];
    }
    row = exports[TYPES];
    for (size_t i = 0; i < MOST_ROWS && read_name(reader, row, TYPE_NAME, type); i++) {
        take_row(reader, type, "", row + exports[TYPE_SIZE]);
        row += exports[TYPE_STRIDE];
    }
}

static bool has_fields(const struct table_reader *reader, enum vm_field from, enum vm_field until)
{
    return !memchr(reader->is_found + from, false, until - from);
}

enum recognition vm_layout_read(struct runtime_process *process, struct vm_layout *layout)
{
    const struct vm_exports *exports = process->binary->facts;
    struct table_reader reader = {.memory = &process->memory, .layout = layout};
    for (size_t i = 0; i < VM_EXPORT_COUNT; i++)
        reader.exports[i] = remote_u64(reader.memory, exports->addresses[i] + process->bias);
    read_tables(&reader);
    layout->version = remote_u32(reader.memory, layout->fields[VM_VERSION]);
    if (!layout->version)
        return RUNTIME_ABSENT;
    bool is_older = layout->version >= OLDEST_VERSION && layout->version <= LAST_OLDER_VERSION &&
                    has_fields(&reader, VM_BLOB_CODE, VM_BLOB_CODE_OFFSET);
    bool is_newer = layout->version == NEWER_VM_VERSION &&
                    has_fields(&reader, VM_BLOB_CODE_OFFSET, VM_FIELD_COUNT);
    return (is_older || is_newer) && has_fields(&reader, 0, VM_BLOB_CODE) ? RUNTIME_KNOWN
                                                                          : RUNTIME_UNKNOWN_VERSION;
}
