/* CPython, in builds with the global interpreter lock. */
#include <stdio.h>

#include "base/escape.h"
#include "base/file.h"
#include "image/elf/elf_symbols.h"
#include "image/elf/function_ranges.h"
#include "runtime/python/lines.h"
#include "runtime/python/walk.h"
#include "runtime/runtime.h"

#define FIRST_WITH_RECORDS 11
/* From here _PyRuntime starts with a table of offsets, some of which change between releases. */
#define FIRST_WITH_OFFSETS 13

enum published_offset {
    PUBLISHED_FREE_THREADED = 2,
    PUBLISHED_FIRST_INTERPRETER = 5,
    PUBLISHED_NEXT_INTERPRETER = 8,
    PUBLISHED_FIRST_THREAD,
    PUBLISHED_WORDS,
};

#define OLD_THREAD .first_interpreter = 32, .first_thread = 8, .thread_id = 176, .thread_frame = 24
#define OLD_FRAME .previous = 24, .code = 32, .frame_size = 108
#define OLD_CODE                                                                                   \
    .name = 112, .qualified_name = 112, .file = 104, .first_line = 40, .line_table = 120
#define NEW_FRAME .previous = 8, .position = 56, .frame_size = 76
#define NEW_CODE .name = 120, .qualified_name = 128, .file = 112, .line_table = 136
#define OLD_STRINGS .ascii_text = 48, .other_text = 72
#define NEW_STRINGS .ascii_text = 40, .other_text = 56

static const struct python_layout layouts[] = {
    {.minor = 9, OLD_THREAD, OLD_FRAME, .position = 104, OLD_CODE, OLD_STRINGS},
    {.minor = 10, OLD_THREAD, OLD_FRAME, .position = 96, OLD_CODE, OLD_STRINGS},
    {.minor = 11,
     .first_interpreter = 40,
     .first_thread = 16,
     .thread_id = 152,
     .thread_frame = 56,
     .has_record = true,
     .record_frame = 8,
     .record_previous = 16,
     .previous = 48,
     .code = 32,
     .position = 56,
     .frame_size = 64,
     NEW_CODE,
     .first_line = 72,
     .bytecode = 184,
     OLD_STRINGS},
    {.minor = 12,
     .first_interpreter = 40,
     .first_thread = 72,
     .thread_id = 136,
     .thread_frame = 56,
     .has_record = true,
     NEW_FRAME,
     .owner = 70,
     NEW_CODE,
     .first_line = 68,
     .bytecode = 192,
     NEW_STRINGS},
    {.minor = 13,
     .thread_id = 152,
     .thread_frame = 72,
     NEW_FRAME,
     .owner = 70,
     NEW_CODE,
     .first_line = 68,
     .bytecode = 200,
     NEW_STRINGS},
    {.minor = 14,
     .thread_id = 152,
     .thread_frame = 72,
     NEW_FRAME,
     .owner = 74,
     NEW_CODE,
     .first_line = 68,
     .bytecode = 208,
     NEW_STRINGS},
};

/* 0 for a version before 3.9. Those before 3.11 are known by the functions that they added. */
static unsigned find_minor(const struct elf_file *file)
{
    struct elf_symbol symbol;
    if (elf_find_export(file, "Py_Version", &symbol)) {
        struct cursor version = elf_cursor(file, elf_bytes_at_address(file, symbol.value));
        return cursor_u32(&version) >> 16 & 0xff;
    }
    if (elf_find_export(file, "PyIter_Send", &symbol))
        return 10;
    return elf_find_export(file, "PyFrame_GetBack", &symbol) ? 9 : 0;
}

/* False for a build without the lock, whose objects are laid out otherwise. */
static bool take_published_offsets(const struct elf_file *file, struct python_layout *layout)
{
    uint64_t words[PUBLISHED_WORDS];
    struct bytes table = elf_bytes_at_address(file, layout->runtime);
    if (table.size < sizeof words)
        return false;
    memcpy(words, table.data, sizeof words);
    layout->first_interpreter = (uint16_t)words[PUBLISHED_FIRST_INTERPRETER];
    layout->next_interpreter = (uint16_t)words[PUBLISHED_NEXT_INTERPRETER];
    layout->first_thread = (uint16_t)words[PUBLISHED_FIRST_THREAD];
    return !words[PUBLISHED_FREE_THREADED];
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The compiler moves the loop's rarer paths to a part of their own, which has no name in a stripped
 * binary. It is where most of the conditional jumps out of the loop lead. */
static struct interval find_cold_part(const struct elf_file *file, struct interval loop)
{
    struct bytes code = elf_bytes_at_address(file, loop.from);
    const struct elf_section *text = elf_section_named(file, ".text");
    AUTO_VECTOR VECTOR(uint64_t) targets = {0};
    for (size_t at = 0; text && at + 6 <= MIN(code.size, loop.until - loop.from); at++) {
        uint64_t target =
            loop.from + at + 6 + (uint64_t)(int32_t)load_u32(code.data + at + 2, false);
        if (code.data[at] == 0x0f && code.data[at + 1] >> 4 == 8 && !interval_holds(loop, target) &&
            target - text->address < text->size)
            vector_push(&targets, target);
    }
    vector_sort(&targets, compare_addresses);
    struct interval part = {0};
    const char *name;
    struct function_ranges *ranges = targets.count ? function_ranges_create(file, "") : NULL;
    if (!ranges)
        return part;
    size_t inside = 0;
    if (function_ranges_find(ranges, targets.items[targets.count / 2], &part, &name)) {
        vector_for_each (target, &targets)
            inside += interval_holds(part, *target);
    }
    function_ranges_destroy(ranges);
    return inside > 1 + targets.count / 2 ? part : (struct interval){0};
}

static enum recognition recognise(const struct elf_file *file, void *facts,
                                  char version[LONGEST_VERSION])
{
    struct elf_symbol loop, runtime, code_type;
    if (!elf_find_export(file, "_PyEval_EvalFrameDefault", &loop) &&
        !elf_find_export(file, "PyEval_EvalFrameEx", &loop))
        return RUNTIME_ABSENT;
    unsigned minor = find_minor(file);
    if (minor)
        snprintf(version, LONGEST_VERSION, "3.%u", minor);
    else
        snprintf(version, LONGEST_VERSION, "3.8 or older");
    size_t index = minor - layouts[0].minor;
    if (index >= ARRAY_SIZE(layouts) || !elf_find_export(file, "_PyRuntime", &runtime) ||
        !elf_find_export(file, "PyCode_Type", &code_type))
        return RUNTIME_UNKNOWN_VERSION;
    struct python_layout layout = layouts[index];
    layout.runtime = runtime.value;
    layout.code_type = code_type.value;
    if (minor >= FIRST_WITH_OFFSETS && !take_published_offsets(file, &layout)) {
        snprintf(version, LONGEST_VERSION, "3.%u, free-threaded", minor);
        return RUNTIME_UNKNOWN_VERSION;
    }
    struct heap_plan *plan = facts;
    plan->runtime = HEAP_RUNTIME_python;
    memcpy(plan->facts, &layout, sizeof layout);
    if (minor < FIRST_WITH_RECORDS) {
        struct interval parts[MOST_LOOP_PARTS] = {{loop.value, loop.value + loop.size}};
        parts[1] = find_cold_part(file, parts[0]);
        memcpy(plan->loop, parts, sizeof parts);
    }
    return RUNTIME_KNOWN;
}

/* Python keeps a path's bytes that are not UTF-8 as these code points. */
static bool is_escaped_byte(uint32_t point)
{
    return point >= 0xdc80 && point <= 0xdcff;
}

static void append_text(struct cursor *texts, struct python_text text, struct output *output)
{
    for (struct cursor left = cursor_split(texts, text.size); cursor_left(&left);) {
        uint32_t point = text.width == 4   ? cursor_u32(&left)
                         : text.width == 2 ? cursor_u16(&left)
                                           : cursor_u8(&left);
        if (is_escaped_byte(point))
            output_char(output, (char)point);
        else
            utf8_encode(output, point ?: '?');
    }
}

static bool name_position(struct bytes description, uint64_t position, struct frame_name *name,
                          struct output *scratch)
{
    struct cursor texts = cursor_make(description.data, description.size, false);
    const struct python_code *code =
        (const void *)cursor_take(&texts, offsetof(struct python_code, texts));
    if (!code)
        return false;
    AUTO_OUTPUT struct output function = OUTPUT_MEMORY;
    append_text(&texts, code->name, &function);
    append_text(&texts, code->file, scratch);
    const uint8_t *table = cursor_take(&texts, code->table_size);
    if (!table)
        return false;
    /* Many functions are called <module> or <lambda>, so such a name says where it is. */
    if (!function.size)
        output_string(&function, "[unknown]");
    else if (*function.data == '<')
        output_printf(&function, " (%s:%u)", path_base_name(output_as_string(scratch)),
                      code->first_line);
    output_char(scratch, '\0');
    size_t start = scratch->size;
    output_bytes(scratch, function.data, function.size);
    name->file = output_as_string(scratch);
    name->function = name->file + start;
    name->first_line = code->first_line;
    name->line = python_line_at(code->minor, code->first_line,
                                (struct bytes){table, code->table_size}, (int32_t)position);
    return true;
}

static void walk(struct heap_job *job)
{
    python_walk(job);
}

const struct runtime_kind python_runtime = {
    .name = "Python",
    .object = "[python]",
    .remedy = "from 3.12 on, start it with -X perf",
    .facts_size = sizeof(struct heap_plan),
    .recognise = recognise,
    .walk = walk,
    .name_position = name_position,
};
