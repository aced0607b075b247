/* Walks the Python frames of one thread, in the way that heap_walk.h describes. */
#pragma once

#include "runtime/heap_place.h"
#include "runtime/python/layout.h"

#define PYTHON_MOST_THREADS 4096
#define PYTHON_NEXT_THREAD 8
#define PYTHON_TYPE 8
#define PYTHON_LENGTH 16
#define PYTHON_STRING_STATE 32
#define PYTHON_BYTES_TEXT 32
#define PYTHON_STRING_IS_COMPACT 0x20
#define PYTHON_STRING_IS_ASCII 0x40
/* From this owner on, a frame is only the mark that the interpreter's loop keeps on its stack. */
#define PYTHON_FIRST_NATIVE_OWNER 3
#define PYTHON_POINTER_TAGS 3

struct python_variables {
    __u64 interpreter, thread, frame;
    /* Before 3.12: the loop's record for `frame`, and the first frame of the loop around that. */
    __u64 record, outer_record, outer_frame;
    __u64 file, file_mark; /* of the last code object */
};

struct python_code_fields {
    __u64 name, qualified_name, file, line_table;
    __u32 first_line;
};

_Static_assert(sizeof(struct python_variables) <= sizeof((struct heap_walk *)0)->variables &&
                   sizeof(struct python_layout) <= sizeof((struct heap_plan *)0)->facts &&
                   sizeof(struct python_code) <= LARGEST_CODE_DESCRIPTION,
               "each fits in its place");

HEAP_FUNCTION const struct python_layout *python_layout_of(const struct heap_job *job)
{
    return (const struct python_layout *)job->walk->plan.facts;
}

HEAP_FUNCTION struct python_variables *python_variables_of(const struct heap_job *job)
{
    return (struct python_variables *)job->walk->variables;
}

/* 0 if it cannot be read. */
HEAP_FUNCTION __u64 python_word(struct heap_job *job, __u64 address)
{
    __u64 word = 0;
    return heap_read(job, &word, sizeof word, address) ? word : 0;
}

/* Reads the start of an object, for python_field. */
HEAP_FUNCTION bool python_load(struct heap_job *job, __u64 address, __u64 size)
{
    HEAP_BARRIER(size);
    return heap_read(job, job->walk->scratch, size & (HEAP_SCRATCH_SIZE - 1), address);
}

/* From this offset to the end of its word. */
HEAP_FUNCTION __u64 python_field(const struct heap_job *job, __u64 offset)
{
    HEAP_BARRIER(offset);
    return *(const __u64 *)(job->walk->scratch + (offset & (HEAP_SCRATCH_SIZE - 8))) >>
           (offset & 7) * 8;
}

/* Takes the thread's innermost frame, if it is the thread that we want and has one. A callback from
 * native code gets a new state each time, so one without a frame may be an old one. */
HEAP_FUNCTION bool python_try_thread(struct heap_job *job, __u64 thread)
{
    const struct python_layout *layout = python_layout_of(job);
    struct python_variables *variables = python_variables_of(job);
    if (!python_load(job, thread, layout->thread_id + 8u))
        return false;
    variables->thread = python_field(job, PYTHON_NEXT_THREAD);
    __u64 frame = python_field(job, layout->thread_frame);
    if (!heap_is_this_thread(job, python_field(job, layout->thread_id)))
        return false;
    variables->outer_record = frame;
    variables->frame = layout->has_record ? python_word(job, frame + layout->record_frame) : frame;
    job->walk->thread = thread;
    return variables->frame;
}

static long python_search_step(__u32 index __attribute__((unused)), struct heap_job *job)
{
    const struct python_layout *layout = python_layout_of(job);
    struct python_variables *variables = python_variables_of(job);
    __u64 thread = variables->thread;
    variables->thread = 0;
    if (thread && python_try_thread(job, thread))
        return 1;
    if (variables->thread)
        return 0;
    if (!variables->interpreter)
        return 1;
    variables->thread = python_word(job, variables->interpreter + layout->first_thread);
    variables->interpreter = python_word(job, variables->interpreter + layout->next_interpreter);
    return 0;
}

/* The address of a string's characters, whose size and width go to `text`; or 0. */
HEAP_FUNCTION __u64 python_find_text(struct heap_job *job, __u64 string, __u64 most,
                                     struct python_text *text)
{
    const struct python_layout *layout = python_layout_of(job);
    if (!python_load(job, string, PYTHON_STRING_STATE + 8))
        return 0;
    __u64 state = python_field(job, PYTHON_STRING_STATE), width = state >> 2 & 7;
    __u64 size = (__u32)python_field(job, PYTHON_LENGTH) * width;
    *text = (struct python_text){.size = (__u16)(size < most ? size : most), .width = (__u16)width};
    if (state & PYTHON_STRING_IS_COMPACT)
        return string + (state & PYTHON_STRING_IS_ASCII ? layout->ascii_text : layout->other_text);
    return python_word(job, string + layout->other_text);
}

/* A sum of a string's length and its last 32 bytes. */
HEAP_FUNCTION __u64 python_mark_string(struct heap_job *job, __u64 string)
{
    struct python_text text = {0};
    __u64 characters = python_find_text(job, string, 0xffff, &text);
    __u64 size = text.size < 32 ? text.size : 32, *words = (__u64 *)job->walk->scratch;
    words[0] = words[1] = words[2] = words[3] = 0;
    python_load(job, characters + text.size - size, size);
    return heap_mix(heap_mix(heap_mix(heap_mix(text.size, words[0]), words[1]), words[2]),
                    words[3]);
}

/* Copies up to `most` bytes to `at` in the description's texts, and gives how many. */
HEAP_FUNCTION __u16 python_copy(struct heap_job *job, __u64 at, __u64 address, __u64 size,
                                __u64 most)
{
    struct python_code *code = (struct python_code *)job->description->bytes;
    size = size < most ? size : most;
    HEAP_BARRIER(at);
    HEAP_BARRIER(size);
    if (at > PYTHON_LONGEST_NAME + PYTHON_LONGEST_PATH || size > most)
        return 0;
    return heap_read(job, code->texts + at, size, address) ? (__u16)size : 0;
}

HEAP_FUNCTION void python_describe(struct heap_job *job, __u64 id,
                                   const struct python_code_fields *fields)
{
    struct python_code *code = (struct python_code *)job->description->bytes;
    code->first_line = fields->first_line;
    code->minor = python_layout_of(job)->minor;
    __u64 text = python_find_text(job, fields->qualified_name, PYTHON_LONGEST_NAME, &code->name);
    code->name.size = python_copy(job, 0, text, code->name.size, PYTHON_LONGEST_NAME);
    text = python_find_text(job, fields->file, PYTHON_LONGEST_PATH, &code->file);
    code->file.size = python_copy(job, code->name.size, text, code->file.size, PYTHON_LONGEST_PATH);
    __u64 texts = (__u64)code->name.size + code->file.size;
    code->table_size = python_copy(job, texts, fields->line_table + PYTHON_BYTES_TEXT,
                                   python_word(job, fields->line_table + PYTHON_LENGTH),
                                   PYTHON_LONGEST_LINE_TABLE);
    job->description->code = id;
    job->description->size =
        (__u16)(__builtin_offsetof(struct python_code, texts) + texts + code->table_size);
    heap_describe_code(job);
}

/* A freed code object's memory, and that of its strings, goes to the next one that is made. So what
 * they hold is part of the id. */
HEAP_FUNCTION __u64 python_identify(struct heap_job *job, __u64 address,
                                    const struct python_code_fields *fields)
{
    struct python_variables *variables = python_variables_of(job);
    __u64 id = heap_mix(heap_mix(address, python_field(job, PYTHON_LENGTH)), fields->first_line);
    id = heap_mix(heap_mix(heap_mix(id, fields->name), fields->line_table), fields->file);
    if (fields->file != variables->file) {
        variables->file = fields->file;
        variables->file_mark = python_mark_string(job, fields->file);
    }
    id = heap_mix(id, variables->file_mark);
    return heap_mix(id, python_mark_string(job, fields->qualified_name)) | 1;
}

/* False ends the walk. */
HEAP_FUNCTION bool python_add_frame(struct heap_job *job, __u64 code, __u64 position)
{
    const struct python_layout *layout = python_layout_of(job);
    if (!python_load(job, code, layout->line_table + 8u) ||
        python_field(job, PYTHON_TYPE) != layout->code_type + job->walk->bias)
        return false;
    struct python_code_fields fields = {
        .name = python_field(job, layout->name),
        .qualified_name = python_field(job, layout->qualified_name),
        .file = python_field(job, layout->file),
        .line_table = python_field(job, layout->line_table),
        .first_line = (__u32)python_field(job, layout->first_line),
    };
    /* From 3.13, what checks the result of __init__ has a frame, but is no function. */
    if (fields.name == fields.file && !fields.first_line)
        return true;
    __u64 id = python_identify(job, code, &fields);
    if (!heap_knows_code(job, id))
        python_describe(job, id, &fields);
    return heap_add_frame(job->walk, id,
                          (__u32)(position - (layout->bytecode ? code + layout->bytecode : 0)));
}

/* In 3.11 only the records tell which loop runs which frames. */
HEAP_FUNCTION void python_enter_outer_loop(struct heap_job *job)
{
    const struct python_layout *layout = python_layout_of(job);
    struct python_variables *variables = python_variables_of(job);
    variables->record = variables->outer_record;
    variables->outer_record = python_word(job, variables->record + layout->record_previous);
    variables->outer_frame = python_word(job, variables->outer_record + layout->record_frame);
}

static long python_frame_step(__u32 index __attribute__((unused)), struct heap_job *job)
{
    const struct python_layout *layout = python_layout_of(job);
    struct python_variables *variables = python_variables_of(job);
    __u64 frame = variables->frame, place = 0;
    if (!python_load(job, frame, layout->frame_size))
        return 1;
    variables->frame = python_field(job, layout->previous);
    if (layout->owner && (__u8)python_field(job, layout->owner) >= PYTHON_FIRST_NATIVE_OWNER)
        place = frame;
    else if (!python_add_frame(job, python_field(job, layout->code) & ~(__u64)PYTHON_POINTER_TAGS,
                               python_field(job, layout->position)))
        return 1;
    if (variables->record && variables->frame == variables->outer_frame) {
        place = variables->record;
        python_enter_outer_loop(job);
    }
    if (place && !heap_add_frame(job->walk, 0, place))
        return 1;
    if (variables->frame)
        return 0;
    job->walk->outcome = HEAP_WHOLE;
    return 1;
}

HEAP_FUNCTION void python_walk(struct heap_job *job)
{
    const struct python_layout *layout = python_layout_of(job);
    struct python_variables *variables = python_variables_of(job);
    *variables = (struct python_variables){0};
    if (!job->walk->thread || !python_try_thread(job, job->walk->thread)) {
        variables->thread = 0;
        variables->interpreter =
            python_word(job, layout->runtime + job->walk->bias + layout->first_interpreter);
        heap_loop(job, PYTHON_MOST_THREADS, python_search_step);
    }
    if (!variables->frame)
        return;
    if (layout->has_record && !layout->owner)
        python_enter_outer_loop(job);
    job->walk->outcome = HEAP_BROKEN;
    heap_loop(job, 2 * MOST_HEAP_FRAMES, python_frame_step);
}
