/* The names, files and first lines of JavaScript functions. */
#include "base/escape.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/parse.h"
#include "runtime/v8/heap.h"

#define LONGEST_NAME 4096
#define LONGEST_SOURCE ((uint32_t)64 << 20)
#define MOST_SCRIPT_LINES ((size_t)4 << 20)
#define MOST_STRING_PARTS 4096
#define CHUNK 2048
#define MOST_READINGS 4
#define MOST_UNREAD 4096
/* What cannot be read for this long is not just being moved. */
#define LONGEST_MOVE (100 * NS_PER_MS)

enum string_layout {
    FIRST_OTHER_TYPE = 0x80,
    STRING_IS_NARROW = 8,
    STRING_IS_UNCACHED = 0x10,
    STRING_FORM = 7,
    STRING_LENGTH = 12,
    STRING_FIRST = 16,
    STRING_SECOND = 24,
};

enum string_form {
    FORM_FLAT,
    FORM_JOINED,
    FORM_EXTERNAL,
    FORM_SLICE,
    FORM_ALIAS = 5,
};

enum shared_member {
    SHARED_DATA = 8,
    SHARED_SCOPE = 16,
    SHARED_SCRIPT = 32,
};

enum script_member {
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_FIRST_LINE = 24,
    SCRIPT_ID = 64,
};

enum scope_layout {
    SCOPE_FLAGS = 8,
    SCOPE_VARIABLE_COUNT = 24,
    SCOPE_VARIABLES = 32,
    /* From this many on, the names of its variables are in one table. */
    SCOPE_MOST_LISTED = 75,
    SCOPE_HAS_CLASS = 1 << 10,
    SCOPE_HAS_NAME = 3 << 12,
    SCOPE_HAS_GUESSED_NAME = 1 << 14,
};

uint64_t v8_shared_of(const struct v8_heap *heap, uint64_t closure)
{
    /* Constructors of classes and the like have the types that follow that of a plain function. */
    uint64_t shared = v8_member(heap, closure, heap->layout->function_shared);
    uint16_t type = v8_type_of(heap, closure);
    return type >= heap->layout->types[V8_FUNCTION] && type != V8_NO_TYPE &&
                   v8_is(heap, shared, V8_SHARED)
               ? shared
               : 0;
}

bool v8_owns_bytecode(const struct v8_heap *heap, uint64_t shared, uint64_t bytecode)
{
    uint64_t data = v8_member(heap, shared, SHARED_DATA);
    if (v8_is(heap, data, V8_CODE))
        data = v8_member(heap, data, heap->layout->code_data);
    return data == bytecode && v8_is(heap, shared, V8_SHARED) && v8_is(heap, bytecode, V8_BYTECODE);
}

/* Takes a string's characters in order. */
struct string_reader {
    const struct v8_heap *heap;
    void (*take)(struct string_reader *reader, uint32_t character);
    void *result;
    uint32_t taken, parts;
};

static uint32_t string_length(const struct v8_heap *heap, uint64_t string)
{
    return remote_u32(heap->memory, string - V8_TAG + STRING_LENGTH);
}

static bool take_characters(struct string_reader *reader, uint64_t address, struct interval range,
                            size_t width)
{
    uint8_t chunk[CHUNK * 2];
    for (uint64_t at = range.from, count; at < range.until; at += count) {
        count = MIN(range.until - at, CHUNK);
        if (!remote_read(reader->heap->memory, address + at * width, chunk, count * width))
            return false;
        for (size_t i = 0; i < count; i++, reader->taken++)
            reader->take(reader, width == 1 ? chunk[i] : load_u16(chunk + 2 * i, false));
    }
    return true;
}

struct string_part {
    uint64_t string;
    struct interval range;
};

typedef VECTOR(struct string_part) string_parts;

static void push_halves(const struct v8_heap *heap, struct string_part part, string_parts *left)
{
    uint64_t first = v8_member(heap, part.string, STRING_FIRST), split = string_length(heap, first);
    struct interval range = part.range;
    if (range.until > split)
        vector_push(left,
                    (struct string_part){v8_member(heap, part.string, STRING_SECOND),
                                         {MAX(range.from, split) - split, range.until - split}});
    if (range.from < split)
        vector_push(left, (struct string_part){first, {range.from, MIN(range.until, split)}});
}

/* Until the collector has updated what points to a string, the old copy leads to the new one. */
static uint64_t follow_move(const struct v8_heap *heap, uint64_t string)
{
    uint64_t map = v8_member(heap, string, 0);
    return map && map % STACK_WORD == 0 ? map + V8_TAG : string;
}

static bool take_part(struct string_reader *reader, struct string_part part, string_parts *left)
{
    const struct v8_heap *heap = reader->heap;
    part.string = follow_move(heap, part.string);
    uint16_t type = v8_type_of(heap, part.string);
    size_t width = type & STRING_IS_NARROW ? 1 : 2;
    uint64_t first = v8_member(heap, part.string, STRING_FIRST), shift = 0;
    if (type >= FIRST_OTHER_TYPE || part.range.until > string_length(heap, part.string))
        return false;
    switch (type & STRING_FORM) {
    case FORM_FLAT:
        return take_characters(reader, part.string - V8_TAG + STRING_FIRST, part.range, width);
    case FORM_EXTERNAL:
        return !(type & STRING_IS_UNCACHED) &&
               take_characters(reader, v8_member(heap, part.string, STRING_SECOND), part.range,
                               width);
    case FORM_JOINED:
        push_halves(heap, part, left);
        return true;
    case FORM_SLICE:
        shift = (uint32_t)v8_number(heap, part.string, STRING_SECOND);
        __attribute__((fallthrough));
    case FORM_ALIAS:
        vector_push(
            left, (struct string_part){first, {part.range.from + shift, part.range.until + shift}});
        return true;
    default:
        return false;
    }
}

static bool read_string(struct string_reader *reader, uint64_t string, uint32_t most)
{
    AUTO_VECTOR string_parts left = {0};
    uint32_t length = string_length(reader->heap, string);
    vector_push(&left, (struct string_part){string, {0, MIN(length, most)}});
    while (left.count) {
        if (++reader->parts > MOST_STRING_PARTS ||
            !take_part(reader, left.items[--left.count], &left))
            return false;
    }
    return true;
}

struct text_builder {
    struct output *text;
    uint32_t high_half; /* of a pair of surrogates */
};

static void take_text(struct string_reader *reader, uint32_t character)
{
    struct text_builder *builder = reader->result;
    if (character >> 10 == 0x37 && builder->high_half)
        character = 0x10000 + ((builder->high_half & 0x3ff) << 10 | (character & 0x3ff));
    builder->high_half = character >> 10 == 0x36 ? character : 0;
    if (!builder->high_half)
        utf8_encode(builder->text, character ?: '?');
}

/* What is no string, such as `undefined`, gives no text. False for what cannot be read. */
static bool read_text(const struct v8_heap *heap, uint64_t string, struct output *text)
{
    uint16_t type = v8_type_of(heap, string);
    if (!v8_is_object(string) || (type >= FIRST_OTHER_TYPE && type != V8_NO_TYPE))
        return true;
    struct text_builder builder = {.text = text};
    bool is_read =
        read_string(&(struct string_reader){.heap = heap, .take = take_text, .result = &builder},
                    string, LONGEST_NAME);
    text->size = is_read ? text->size : 0;
    return is_read;
}

static void take_line_end(struct string_reader *reader, uint32_t character)
{
    struct script_lines *lines = reader->result;
    if (character == '\n' && lines->starts.count < MOST_SCRIPT_LINES)
        vector_push(&lines->starts, reader->taken + 1);
}

void v8_forget_scripts(struct v8_heap *heap)
{
    vector_for_each (script, &heap->scripts)
        vector_deinit(&script->starts);
    table_deinit(&heap->scripts);
    heap->script_lines = 0;
}

/* V8 lists a script's lines only when it needs them itself. NULL if the source cannot be read. */
static const struct script_lines *find_lines(struct v8_heap *heap, uint64_t script)
{
    uint64_t source = v8_member(heap, script, SCRIPT_SOURCE);
    uint64_t key =
        hash_mix(script, v8_member(heap, script, SCRIPT_ID) | string_length(heap, source));
    const struct script_lines *known = table_find(&heap->scripts, &key);
    if (known)
        return known;
    if (heap->script_lines > MOST_SCRIPT_LINES)
        v8_forget_scripts(heap);
    struct script_lines lines = {.key = key};
    bool is_read =
        read_string(&(struct string_reader){.heap = heap, .take = take_line_end, .result = &lines},
                    source, LONGEST_SOURCE);
    remote_catch_up(heap->memory);
    if (!is_read || v8_member(heap, script, SCRIPT_SOURCE) != source) {
        vector_deinit(&lines.starts);
        return NULL;
    }
    heap->script_lines += lines.starts.count + sizeof lines;
    struct script_lines *added = table_get(&heap->scripts, &key);
    *added = lines;
    return added;
}

/* False if the source cannot be read. One that is too long has no lines. */
static bool find_line(struct v8_heap *heap, uint64_t script, uint32_t position, uint32_t *line)
{
    uint32_t length = string_length(heap, v8_member(heap, script, SCRIPT_SOURCE));
    if (length > LONGEST_SOURCE)
        return true;
    /* From node 22, a module's own scope has something else where the others have their position.
     */
    position = position > length ? 0 : position;
    const struct script_lines *lines = find_lines(heap, script);
    if (!lines)
        return false;
    size_t low = 0;
    for (size_t high = lines->starts.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (lines->starts.items[middle] <= position)
            low = middle + 1;
        else
            high = middle;
    }
    *line = (uint32_t)low + 1 + (uint32_t)v8_number(heap, script, SCRIPT_FIRST_LINE);
    return true;
}

struct function_facts {
    struct output function, url;
    uint32_t line;
    bool is_function, is_whole;
};

static void function_facts_deinit(struct function_facts *facts)
{
    output_deinit(&facts->function);
    output_deinit(&facts->url);
}

/* Gives the function's position in its source. What a scope has after its variables depends on its
 * flags. */
static uint32_t read_scope(const struct v8_heap *heap, uint64_t scope, struct function_facts *facts)
{
    int32_t flags = v8_number(heap, scope, SCOPE_FLAGS);
    uint64_t variables = (uint32_t)v8_number(heap, scope, SCOPE_VARIABLE_COUNT);
    uint64_t words = variables + (variables < SCOPE_MOST_LISTED ? variables : 1);
    uint64_t at = SCOPE_VARIABLES + (words + !!(flags & SCOPE_HAS_CLASS)) * STACK_WORD;
    if (flags & SCOPE_HAS_NAME) {
        facts->is_whole &= read_text(heap, v8_member(heap, scope, at), &facts->function);
        at += 2 * STACK_WORD;
    }
    if (flags & SCOPE_HAS_GUESSED_NAME) {
        if (!facts->function.size)
            facts->is_whole &= read_text(heap, v8_member(heap, scope, at), &facts->function);
        at += STACK_WORD;
    }
    return (uint32_t)v8_number(heap, scope, at);
}

static struct function_facts read_function(struct v8_heap *heap, uint64_t scope, uint64_t script)
{
    remote_catch_up(heap->memory);
    struct function_facts facts = {OUTPUT_MEMORY, OUTPUT_MEMORY, .is_whole = true};
    facts.is_function = v8_is(heap, scope, V8_SCOPE) && v8_is(heap, script, V8_SCRIPT);
    if (!facts.is_function)
        return facts;
    uint32_t position = read_scope(heap, scope, &facts);
    facts.is_whole &= read_text(heap, v8_member(heap, script, SCRIPT_NAME), &facts.url);
    facts.is_whole &= find_line(heap, script, position, &facts.line);
    return facts;
}

static bool agree(struct function_facts *a, struct function_facts *b)
{
    return a->is_function && b->is_function && a->is_whole == b->is_whole && a->line == b->line &&
           !strcmp(output_as_string(&a->function), output_as_string(&b->function)) &&
           !strcmp(output_as_string(&a->url), output_as_string(&b->url));
}

/* A string may move, and the program's data take its place, between the reading of a pointer and
 * that of the characters. So a name counts only once two readings in a row have given it. */
static bool read_steadily(struct v8_heap *heap, uint64_t scope, uint64_t script,
                          struct function_facts *facts)
{
    const struct remote before = *heap->memory;
    bool is_steady = false;
    *facts = read_function(heap, scope, script);
    for (size_t count = 1; count < MOST_READINGS && facts->is_function && !is_steady; count++) {
        CLEANUP(function_facts_deinit) struct function_facts earlier = *facts;
        *facts = read_function(heap, scope, script);
        is_steady = agree(&earlier, facts);
    }
    *heap->memory = before;
    return is_steady;
}

static bool stays_unread(struct v8_heap *heap, uint64_t scope)
{
    if (heap->unread.count > MOST_UNREAD)
        table_clear(&heap->unread);
    uint64_t now = monotonic_ns(), *since = &u64_table_get(&heap->unread, scope)->value;
    *since = *since ?: now;
    return now - *since > LONGEST_MOVE;
}

static uint32_t add_function(struct v8_heap *heap, uint64_t scope, uint64_t script)
{
    /* Under a debugger, the script is one step further. */
    if (!v8_is(heap, script, V8_SCRIPT))
        script = v8_member(heap, script, 3 * STACK_WORD);
    if (!v8_is(heap, scope, V8_SCOPE) || !v8_is(heap, script, V8_SCRIPT))
        return 0;
    CLEANUP(function_facts_deinit) struct function_facts read;
    if (!read_steadily(heap, scope, script, &read) || !(read.is_whole || stays_unread(heap, scope)))
        return 0;
    const char *url = output_as_string(&read.url), *file = after_prefix(url, "file://") ?: url;
    if (!read.function.size)
        output_printf(&read.function, "<anonymous> (%s:%u)", *file ? path_base_name(file) : "eval",
                      read.line);
    return frame_names_add(heap->process->names,
                           &(struct frame_name){.function = output_as_string(&read.function),
                                                .object = v8_runtime.object,
                                                .file = file,
                                                .line = read.line,
                                                .first_line = read.line});
}

uint32_t v8_name_function(struct v8_heap *heap, uint64_t shared)
{
    if (!v8_is(heap, shared, V8_SHARED))
        return 0;
    uint64_t scope = v8_member(heap, shared, SHARED_SCOPE),
             script = v8_member(heap, shared, SHARED_SCRIPT);
    struct address_key key = {
        shared, hash_mix(hash_mix(scope, script), v8_member(heap, script, SCRIPT_ID))};
    struct inlined_names names;
    if (!code_names_find(&heap->functions, key, &names)) {
        names.numbers[0] = add_function(heap, scope, script);
        names.count = names.numbers[0] != 0;
        code_names_add(&heap->functions, key, &names);
    }
    return names.numbers[0];
}

uint32_t v8_name_pattern(const struct v8_heap *heap)
{
    return frame_names_add(
        heap->process->names,
        &(struct frame_name){.function = "[regular expression]", .object = v8_runtime.object});
}
