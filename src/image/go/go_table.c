#include "image/go/go_table.h"

#include "base/search.h"
#include "image/go/go_module.h"

#define NO_VALUE UINT32_MAX
#define INDEX_ENTRY_SIZE 8
#define FLAG_FIRST_FRAME 1
#define FLAG_MOVES_STACK 2
#define FLAG_ASSEMBLY 4
#define INLINING_PROGRAM 2
#define INLINING_DATA 3
#define LARGEST_FRAME (1 << 30)
#define MOST_SIZE_STEPS 256
#define MOST_INLINING_DEPTH 1024
#define TRIED_FUNCTIONS 32

/* A function's record. A *program* gives a value to each of its instructions. */
struct function_record {
    uint64_t start;
    uint32_t room; /* up to the next function */
    const char *name;
    uint32_t stack_program, file_program, line_program, inlining_program; /* 0 if none */
    uint32_t unit, inlined_calls;
    uint8_t flags;
};

struct inlined_call {
    const char *name;
    uint32_t site; /* an instruction of the function that has the call's place in the source */
};

static struct cursor cursor_from(const struct go_table *table, struct bytes part, uint64_t offset)
{
    struct cursor cursor = cursor_make(part.data, part.size, table->swap);
    cursor_take(&cursor, offset);
    return cursor;
}

/* NULL unless a string starts there. The part ends with a terminator. */
static const char *string_at(struct bytes part, uint32_t offset)
{
    bool starts = offset < part.size && part.data[offset] && (!offset || !part.data[offset - 1]);
    return starts ? (const char *)part.data + offset : NULL;
}

/* `index` may be `count`, for the end of the last function. */
static uint32_t start_of(const struct go_table *table, size_t index)
{
    return load_u32(table->functions.data + index * INDEX_ENTRY_SIZE, table->swap);
}

static uint32_t take_element(struct cursor *cursor, uint32_t count, size_t index, uint32_t absent)
{
    const uint8_t *array = cursor_take_array(cursor, count, 4);
    return array && index < count ? load_u32(array + 4 * index, cursor->swap) : absent;
}

static bool read_record(const struct go_table *table, size_t index, struct function_record *record)
{
    struct cursor entry = cursor_from(table, table->functions, index * INDEX_ENTRY_SIZE);
    uint32_t start = cursor_u32(&entry), place = cursor_u32(&entry), end = cursor_u32(&entry);
    struct cursor fields = cursor_from(table, table->functions, place);
    if (cursor_u32(&fields) != start || end <= start)
        return false;
    record->start = table->text + start;
    record->room = end - start;
    record->name = string_at(table->names, cursor_u32(&fields));
    cursor_take(&fields, 8); /* the size of the arguments, and where deferred calls return */
    record->stack_program = cursor_u32(&fields);
    record->file_program = cursor_u32(&fields);
    record->line_program = cursor_u32(&fields);
    uint32_t programs = cursor_u32(&fields);
    record->unit = cursor_u32(&fields);
    cursor_take(&fields, table->has_start_lines ? 5 : 1); /* that line, and the function's kind */
    record->flags = cursor_u8(&fields);
    cursor_u8(&fields);
    uint8_t data = cursor_u8(&fields);
    record->inlining_program = take_element(&fields, programs, INLINING_PROGRAM, 0);
    record->inlined_calls = take_element(&fields, data, INLINING_DATA, NO_VALUE);
    return record->name && !fields.failed;
}

/* A program is pairs of a change of the value and the number of instructions that have it. */
struct program_run {
    struct cursor pairs;
    uint32_t value;
    uint64_t end; /* of the instructions that have `value`, from the function's start */
};

static struct program_run begin_program(const struct go_table *table, uint32_t program)
{
    return (struct program_run){.pairs = cursor_from(table, table->programs, program ?: UINT64_MAX),
                                .value = NO_VALUE};
}

static bool step_program(const struct go_table *table, struct program_run *run)
{
    uint32_t change = (uint32_t)cursor_uleb128(&run->pairs);
    if (!change && run->end)
        return false;
    run->value += change & 1 ? ~(change >> 1) : change >> 1;
    run->end += (uint64_t)(uint32_t)cursor_uleb128(&run->pairs) * table->instruction_size;
    return !run->pairs.failed;
}

static uint32_t value_at(const struct go_table *table, uint32_t program, uint64_t offset)
{
    for (struct program_run run = begin_program(table, program); step_program(table, &run);) {
        if (offset < run.end)
            return run.value;
    }
    return NO_VALUE;
}

/* Without the padding, or the C code, that may follow it. */
static uint64_t size_of(const struct go_table *table, const struct function_record *record)
{
    struct program_run run = begin_program(table, record->stack_program);
    for (int steps = 0; steps < MOST_SIZE_STEPS; steps++) {
        if (!step_program(table, &run))
            return MIN(run.end, record->room) ?: record->room;
    }
    return record->room;
}

static const char *file_at(const struct go_table *table, const struct function_record *record,
                           uint64_t offset)
{
    uint64_t number = value_at(table, record->file_program, offset);
    struct cursor unit = cursor_from(table, table->units, 4 * (record->unit + number));
    uint32_t place = cursor_u32(&unit);
    return unit.failed ? NULL : string_at(table->files, place);
}

static bool read_call(const struct go_table *table, const struct function_record *record,
                      uint64_t index, struct inlined_call *call)
{
    uint64_t size = table->has_start_lines ? 16 : 20, name = table->has_start_lines ? 4 : 12;
    struct cursor fields =
        cursor_from(table, table->function_data, record->inlined_calls + index * size + name);
    call->name = string_at(table->names, cursor_u32(&fields));
    call->site = cursor_u32(&fields);
    return !fields.failed && call->name && call->site < record->room;
}

/* Whether the first inlined calls of some functions make sense with this `function_data`. Zeroes
 * would give the first name every time. */
static bool has_sound_calls(const struct go_table *table)
{
    size_t tried = 0;
    bool has_other_names = false;
    for (size_t i = 0; i < table->count && tried < TRIED_FUNCTIONS; i++) {
        struct function_record record;
        struct inlined_call call;
        if (!read_record(table, i, &record) || record.inlined_calls == NO_VALUE)
            continue;
        if (!read_call(table, &record, 0, &call))
            return false;
        has_other_names |= call.name != (const char *)table->names.data;
        tried++;
    }
    return has_other_names;
}

static struct bytes strings_between(struct bytes all, uint64_t from, uint64_t until)
{
    struct bytes part = bytes_slice(all, from, until - from);
    while (part.size && part.data[part.size - 1])
        part.size--;
    return part;
}

static bool read_header(struct go_table *table, const struct elf_file *file, struct bytes all)
{
    struct cursor header = elf_cursor(file, all);
    table->swap = file->swap;
    table->has_start_lines = cursor_u32(&header) == GO_MAGIC_1_20;
    cursor_u16(&header);
    table->instruction_size = cursor_u8(&header);
    cursor_u8(&header);
    uint64_t count = elf_word(file, &header);
    cursor_take_array(&header, 2, file->wide ? 8 : 4); /* the number of files, and a pointer */
    uint64_t names = elf_word(file, &header), units = elf_word(file, &header);
    uint64_t files = elf_word(file, &header), programs = elf_word(file, &header);
    uint64_t functions = elf_word(file, &header);
    if (header.failed || names > units || units > files || files > programs ||
        programs > functions || functions > all.size || count > MOST_SYMBOLS ||
        count >= (all.size - functions) / INDEX_ENTRY_SIZE)
        return false;
    table->count = (uint32_t)count;
    table->names = strings_between(all, names, units);
    table->units = bytes_slice(all, units, files - units);
    table->files = strings_between(all, files, programs);
    table->programs = bytes_slice(all, programs, functions - programs);
    table->functions = bytes_slice(all, functions, all.size - functions);
    return true;
}

bool go_table_init(struct go_table *table, const struct elf_file *file)
{
    struct go_module module;
    *table = (struct go_table){0};
    if (!go_module_find(file, &module) ||
        !read_header(table, file, elf_bytes_at_address(file, module.table)))
        return false;
    table->text = module.text;
    for (size_t i = 0; i < GO_LATE_FIELDS; i++) {
        table->function_data = elf_bytes_at_address(file, module.late_fields[i]);
        if (has_sound_calls(table))
            return true;
    }
    table->function_data = (struct bytes){0};
    return true;
}

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function)
{
    struct function_record record;
    if (!read_record(table, index, &record))
        return false;
    *function = (struct go_function){
        .name = record.name, .start = record.start, .size = size_of(table, &record)};
    return true;
}

static bool find_record(const struct go_table *table, uint64_t address,
                        struct function_record *record)
{
    size_t rank = COUNT_LEADING(i, table->count, start_of(table, i) <= address - table->text);
    return rank && read_record(table, rank - 1, record) &&
           address - record->start < size_of(table, record);
}

bool go_table_is_from_source(const struct go_table *table, uint64_t address)
{
    struct function_record record;
    if (!find_record(table, address, &record) || record.flags & FLAG_ASSEMBLY)
        return false;
    const char *file = file_at(table, &record, 0);
    return file && strcmp(file, "<autogenerated>") != 0;
}

bool go_table_frame_layout(const struct go_table *table, uint64_t address, struct go_frame *frame)
{
    struct function_record record;
    if (!find_record(table, address, &record))
        return false;
    *frame =
        (struct go_frame){.function = record.name,
                          .size = value_at(table, record.stack_program, address - record.start),
                          .is_first = record.flags & FLAG_FIRST_FRAME,
                          .moves_stack = record.flags & FLAG_MOVES_STACK};
    return frame->size <= LARGEST_FRAME;
}

void go_table_add_symbols(const struct go_table *table, struct symbol_table *symbols)
{
    for (uint32_t i = 0; i < table->count; i++) {
        struct go_function function;
        if (go_table_function(table, i, &function))
            symbol_table_add(symbols, function.start, function.size, function.name, SYMBOL_GLOBAL);
    }
}

static struct source_frame frame_at(const struct go_table *table,
                                    const struct function_record *record, uint64_t offset)
{
    uint32_t line = value_at(table, record->line_program, offset);
    if (line == NO_VALUE)
        return (struct source_frame){0};
    return (struct source_frame){.file = file_at(table, record, offset), .line = line};
}

size_t go_table_frames(const struct go_table *table, uint64_t address, bool with_lines,
                       struct source_frame *frames, size_t most)
{
    struct function_record record;
    if (!most || !find_record(table, address, &record))
        return 0;
    uint64_t offset = address - record.start;
    size_t count = 0;
    for (int depth = 0; depth < MOST_INLINING_DEPTH; depth++) {
        uint32_t index = value_at(table, record.inlining_program, offset);
        frames[count] = with_lines ? frame_at(table, &record, offset) : (struct source_frame){0};
        if (index == NO_VALUE)
            return count + 1;
        struct inlined_call call;
        if (!read_call(table, &record, index, &call))
            return 0;
        /* The last place is kept for the function that holds them all. */
        if (count + 1 < most)
            frames[count++].function = call.name;
        offset = call.site;
    }
    return 0;
}
